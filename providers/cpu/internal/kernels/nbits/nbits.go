// Package nbits multiplies floats by weights of 2, 4 or 8 bits that have a scale and a zero point for
// each block along the summed axis. The weights stay narrow in memory.
package nbits

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
)

const (
	width    = 16 // columns in a panel
	wordBits = 32
)

// Shape describes a matrix. Block is a power of two of at least 16.
type Shape struct{ Depth, Columns, Bits, Block int }

// Blocks is the number of blocks in a column.
func (s Shape) Blocks() int { return ceilDiv(s.Depth, s.Block) }

func (s Shape) blockWords() int { return s.Block * s.Bits / wordBits }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Source is unpacked weights, column after column, with the first weight in the lowest bits of a byte.
type Source struct {
	Data   []byte
	Scales []float32
	// At most one kind of zero point is given. Each column's packed ones start on a byte. The default is mid-range.
	Zeros       []float32
	PackedZeros []byte
}

// Weights are cut into strips of NR columns, each of which is one stream of addresses. A strip's block has
// every column's scale, perhaps its zero point, and then every column's first word, second word and so on.
type Weights struct {
	Shape
	kernels             *kernelSet
	scaleSize, zeroSize int // in bytes: 2 for float16, and 0 for no zero points
	packed              []byte
	memory              polled.Allocation
}

func (w *Weights) headerBytes() int { return (w.scaleSize + w.zeroSize) * w.kernels.NR }

func (w *Weights) blockBytes() int { return w.headerBytes() + 4*w.blockWords()*w.kernels.NR }

func (w *Weights) stripBytes() int { return w.Blocks() * w.blockBytes() }

// PackConstant packs weights once, with their scales and zero points in float16 if that changes none of them.
func PackConstant(s Shape, source Source) *Weights {
	w := &Weights{scaleSize: exactSize(source.Scales), zeroSize: exactSize(source.Zeros)}
	if source.Zeros == nil && source.PackedZeros == nil {
		w.zeroSize = 0
	}
	w.allocate(nil, s)
	w.Pack(nil, source)
	return w
}

func exactSize(values []float32) int {
	for _, value := range values {
		if minifloat.Float16.Float32(halfOf(value)) != value {
			return 4
		}
	}
	return 2
}

// Reserve sets the shape, and makes room for any weights that have it.
func (w *Weights) Reserve(watcher *pool.Team, s Shape, hasZeros bool) {
	w.scaleSize, w.zeroSize = 4, 0
	if hasZeros {
		w.zeroSize = 4
	}
	w.allocate(watcher, s)
}

func (w *Weights) allocate(watcher *pool.Team, s Shape) {
	w.Shape, w.kernels = s, best
	if bytes := ceilDiv(s.Columns, best.NR) * w.stripBytes(); len(w.packed) != bytes {
		w.packed = polled.Make[byte](watcher, &w.memory, bytes)
	}
}

// Field reads one of several values that are packed into bytes.
func Field(packed []byte, index, bits int) byte {
	return packed[index*bits/8] >> (index * bits % 8) & (1<<bits - 1)
}

// Pack fills weights that have been reserved.
func (w *Weights) Pack(watcher *pool.Team, s Source) {
	blocks, words, columns, size, header := w.Blocks(), w.blockWords(), w.kernels.NR, w.blockBytes(), w.headerBytes()
	zeroBytes, meter := ceilDiv(blocks*w.Bits, 8), watcher.Meter()
	var unpacked [width]float32
	for first := 0; first < w.Columns; first += width {
		strip, lane, count := w.packed[first/columns*blocks*size:], first%columns, min(width, w.Columns-first)
		for block := range blocks {
			meter.Advance(width * (8 + words))
			to, at := strip[block*size:][:size], first*blocks+block
			putValues(to[lane*w.scaleSize:], w.scaleSize, s.Scales[at:], blocks, count)
			zeros := to[columns*w.scaleSize+lane*w.zeroSize:]
			if s.Zeros != nil {
				putValues(zeros, w.zeroSize, s.Zeros[at:], blocks, count)
			} else if s.PackedZeros != nil {
				for i := range count {
					unpacked[i] = float32(Field(s.PackedZeros[(first+i)*zeroBytes:], block, w.Bits))
				}
				putValues(zeros, w.zeroSize, unpacked[:], 1, count)
			}
			for word := 0; word < words; word += min(words, 2) {
				putWords(to[header+4*(word*columns+lane):], 4*columns, s.Data[4*(at*words+word):], 4*blocks*words, count, words > 1)
			}
		}
	}
}

// putValues stores some values that are a stride apart.
func putValues(to []byte, size int, values []float32, stride, count int) {
	if size == 4 {
		floats := (*[width]float32)(unsafe.Pointer(&to[0]))[:count]
		for i := range floats {
			floats[i] = values[i*stride]
		}
		return
	}
	for i := range count {
		binary.NativeEndian.PutUint16(to[2*i:], halfOf(values[i*stride]))
	}
}

// halfOf returns the bits of a value that float16 holds exactly, and other bits for any other.
func halfOf(value float32) uint16 {
	const rebias, surplusBits = 0x1p-112, 13 // float16's denormals become those of float32
	bits := math.Float32bits(value * rebias)
	return uint16(bits>>16&0x8000 | bits>>surplusBits&0x7fff)
}

// putWords stores one word of some columns, or two in lines that are lineBytes apart.
func putWords(to []byte, lineBytes int, data []byte, stride, count int, two bool) {
	line := (*[width]uint32)(unsafe.Pointer(&to[0]))[:count]
	if !two {
		for i := range line {
			line[i] = binary.LittleEndian.Uint32(data[i*stride:])
		}
		return
	}
	next := (*[width]uint32)(unsafe.Pointer(&to[lineBytes]))[:count]
	for i := range line {
		pair := binary.LittleEndian.Uint64(data[i*stride:])
		line[i], next[i] = uint32(pair), uint32(pair>>wordBits)
	}
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// job describes some blocks of a strip, from a column on.
func (w *Weights) job(column, firstBlock, blocks int) stripJob {
	columns := w.kernels.NR
	block, lane := w.packed[column/columns*w.stripBytes()+firstBlock*w.blockBytes():], column%columns
	return stripJob{
		scales: &block[lane*w.scaleSize], zeros: &block[columns*w.scaleSize+lane*w.zeroSize], words: &block[w.headerBytes()+4*lane],
		blockBytes: w.blockBytes(), headerBytes: w.headerBytes(), blocks: blocks, wordCount: w.blockWords(),
		hasZeros: flag(w.zeroSize > 0), halfScales: flag(w.scaleSize == 2), halfZeros: flag(w.zeroSize == 2),
		zero: float32(int(1) << (w.Bits - 1)), ahead: uintptr(unsafe.Pointer(&block[0])),
	}
}

// prefetchAhead makes so many passes over a strip read as much again between them, and returns how far one pass gets.
// A single pass reads a little ahead of itself. Several read the next strip, since only the first would gain otherwise.
func (w *Weights) prefetchAhead(job *stripJob, passes int) (passBytes int) {
	const near = 4 << 10
	prefetches := w.Blocks() * (w.blockWords() + 2) * w.kernels.NR / width
	job.aheadStep = ceilDiv(w.stripBytes(), prefetches*passes)
	if passes == 1 {
		job.ahead += near
	} else {
		job.ahead += uintptr(w.stripBytes())
	}
	return prefetches * job.aheadStep
}
