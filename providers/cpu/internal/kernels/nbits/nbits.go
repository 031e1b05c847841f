// Package nbits multiplies floats by weights of 2, 4 or 8 bits that have a scale and a zero point for
// each block along the summed axis. The weights stay narrow in memory.
package nbits

import (
	"encoding/binary"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../../../../internal/gen/asm run ./nbits/neon ../../../providers/cpu/internal/kernels/nbits/neon
//go:generate go -C ../../../../../internal/gen/asm run ./nbits -pkg nbits -out ../../../providers/cpu/internal/kernels/nbits/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/nbits/avx2_amd64.go

const (
	width    = 16 // columns in a panel
	wordBits = 32
	// Kernels mask a weight out of its half of a word without shifting it down. The inputs are scaled to make up for that.
	halfBits = wordBits / 2
)

// Shape describes a matrix. Block is a power of two of at least 16.
type Shape struct{ Depth, Columns, Bits, Block int }

// Blocks is the number of blocks in a column.
func (s Shape) Blocks() int { return (s.Depth + s.Block - 1) / s.Block }

func (s Shape) blockWords() int { return s.Block * s.Bits / wordBits }

func (s Shape) panels() int { return (s.Columns + width - 1) / width }

// Source is unpacked weights, column after column, with the first weight in the lowest bits of a byte.
type Source struct {
	Data   []byte
	Scales []float32
	// At most one kind of zero point is given. Each column's packed ones start on a byte. The default is mid-range.
	Zeros       []float32
	PackedZeros []byte
}

// Weights are cut into panels. A panel's block has each column's scale, perhaps its zero point, and then its words.
type Weights struct {
	Shape
	hasZeros bool
	lines    [][width]uint32
	memory   polled.Allocation
}

func (w *Weights) blockLines() int {
	if w.hasZeros {
		return 2 + w.blockWords()
	}
	return 1 + w.blockWords()
}

// Reserve sets the shape, and makes room.
func (w *Weights) Reserve(watcher *pool.Team, s Shape, hasZeros bool) {
	w.Shape, w.hasZeros = s, hasZeros
	if lines := s.panels() * s.Blocks() * w.blockLines(); len(w.lines) != lines {
		w.lines = polled.Make[[width]uint32](watcher, &w.memory, lines)
	}
}

// Field reads one of several values that are packed into bytes.
func Field(packed []byte, index, bits int) byte {
	return packed[index*bits/8] >> (index * bits % 8) & (1<<bits - 1)
}

// Pack fills weights that have been reserved.
func (w *Weights) Pack(watcher *pool.Team, s Source) {
	blocks, words, size := w.Blocks(), w.blockWords(), w.blockLines()
	zeroBytes, meter := (blocks*w.Bits+7)/8, watcher.Meter()
	for column := range w.Columns {
		panel, lane := w.lines[column/width*blocks*size:], column%width
		for block := range blocks {
			meter.Advance(4 * size)
			lines, at := panel[block*size:][:size], column*blocks+block
			floats(&lines[0])[lane] = s.Scales[at]
			if s.Zeros != nil {
				floats(&lines[1])[lane] = s.Zeros[at]
			} else if s.PackedZeros != nil {
				floats(&lines[1])[lane] = float32(Field(s.PackedZeros[column*zeroBytes:], block, w.Bits))
			}
			lines, data := lines[size-words:], s.Data[4*at*words:]
			for i := range lines {
				lines[i][lane] = binary.LittleEndian.Uint32(data[4*i:])
			}
		}
	}
}

// panelJob is the argument of a kernel, which works on some blocks of one panel.
type panelJob struct {
	lines         *[width]uint32
	blocks, words int
	hasZeros      int
	zero          float32 // for a panel that has none

	// A dot kernel adds one row's products to out. It reads the row as spread leaves it.
	row, rowSums *float32
	// An expanding kernel writes the weights to out.
	out *float32

	// A coarse kernel adds the products of a few rows to out. Its words count those of a run.
	runs                 *run
	blockRuns, runStride int
}

type kernelSet struct {
	dot, expand [3]func(*panelJob)              // for 2, 4 and 8 bits
	coarse      [coarseTileRows]func(*panelJob) // by rows-1
}

var (
	kernelSets = withAssembly(map[isa.Set]*kernelSet{isa.Portable: portableKernels()})
	best       = isa.Pick(kernelSets)
)

// job describes some blocks of a panel.
func (w *Weights) job(panel, firstBlock, blocks int) panelJob {
	job := panelJob{
		lines:  &w.lines[(panel*w.Blocks()+firstBlock)*w.blockLines()],
		blocks: blocks, words: w.blockWords(), zero: float32(int(1) << (w.Bits - 1)),
	}
	if w.hasZeros {
		job.hasZeros = 1
	}
	return job
}
