// Package codebook keeps a matrix as 4-bit codes, each of which picks one of 16 levels that its block then scales.
// Package gemm multiplies by it.
package codebook

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

//go:generate go -C ../../../../../internal/gen/asm run ./codebook -pkg codebook -out ../../../providers/cpu/internal/kernels/codebook/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/codebook/avx2_amd64.go

const (
	width     = gemm.StripWidth
	wordCodes = 8
	// largestBlock keeps the rows that are expanded together few.
	largestBlock = 256
)

// line has a scale, or a word of codes, for each column of a strip.
type line [width]uint32

// Matrix is a gemm.Narrow. A strip's block is a line of scales, and then its lines of words.
type Matrix struct {
	depth, columns, block int
	levels                *[16]float32
	lines                 []line
}

// blockOf is the longest run of a column that is sure to share a scale.
func blockOf(depth, block int) int { return min(depth&-depth, block, largestBlock) }

// Bytes is the size of a packed matrix.
func Bytes(depth, columns, block int) int64 {
	return int64(columns+width) * int64(depth/2+4*(depth/blockOf(depth, block)))
}

// Pack takes codes column after column, the first in the high half of a byte, and a scale for every block of
// them, whichever columns they fall in. The depth is a multiple of 8, and block a power of two of at least 8.
func Pack(codes []byte, scales []float32, levels [16]float32, depth, columns, block int) *Matrix {
	m := &Matrix{depth: depth, columns: columns, block: blockOf(depth, block), levels: &levels}
	m.lines = aligned.Make[line](m.at((columns+width-1)/width, 0))
	for column := range columns {
		for row := 0; row < depth; row += m.block {
			first, lines := column*depth+row, m.lines[m.at(column/width, row):][:1+m.block/wordCodes]
			lines[0][column%width] = math.Float32bits(scales[first/block])
			for i := range lines[1:] {
				word := binary.LittleEndian.Uint32(codes[first/2+4*i:])
				lines[1+i][column%width] = word>>4&0x0f0f0f0f | word&0x0f0f0f0f<<4 // the first code goes lowest
			}
		}
	}
	return m
}

// at is the first line of the block that starts at a row.
func (m *Matrix) at(strip, row int) int {
	return (strip*(m.depth/m.block) + row/m.block) * (1 + m.block/wordCodes)
}

// Size is part of gemm.Narrow.
func (m *Matrix) Size() (k, n, grain int) { return m.depth, m.columns, m.block }

// Stored is part of gemm.Narrow.
func (m *Matrix) Stored(strip, first, end int) []byte {
	lines := m.lines[m.at(strip, first):m.at(strip, end)]
	return unsafe.Slice((*byte)(unsafe.Pointer(&lines[0])), len(lines)*int(unsafe.Sizeof(line{})))
}

// Expand is part of gemm.Narrow.
func (m *Matrix) Expand(target []float32, strip, first, end int) {
	job := expandJob{
		lines: &m.lines[m.at(strip, first)], levels: &m.levels[0], out: &target[:(end-first)*width][0],
		blocks: (end - first) / m.block, words: m.block / wordCodes,
	}
	best(kernelarg.OnStack(&job))
}

// expandJob writes some blocks of a strip as floats.
type expandJob struct {
	lines         *line
	levels, out   *float32
	blocks, words int
}

type kernel func(*expandJob)

var (
	kernels = withAssembly(map[isa.Set]kernel{isa.Portable: expand})
	best    = isa.Pick(kernels)
)

func expand(job *expandJob) {
	lines, levels := unsafe.Slice(job.lines, job.blocks*(1+job.words)), (*[16]float32)(unsafe.Pointer(job.levels))
	out := unsafe.Slice((*[wordCodes][width]float32)(unsafe.Pointer(job.out)), job.blocks*job.words)
	for block := range job.blocks {
		own := lines[block*(1+job.words):]
		for i := range job.words {
			rows := &out[block*job.words+i]
			for lane, word := range &own[1+i] {
				scale := math.Float32frombits(own[0][lane])
				for row := range rows {
					rows[row][lane] = levels[word>>(4*row)&15] * scale
				}
			}
		}
	}
}
