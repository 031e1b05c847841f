// Package nbits multiplies floats by weights of 2, 4 or 8 bits that have a scale and a zero point for
// each block along the summed axis. The weights stay narrow in memory.
package nbits

import (
	"encoding/binary"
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
		if minifloat.Float16.Float32(minifloat.Float16.FromFloat32(value, false)) != value {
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
	for first := 0; first < w.Columns; first += width { // a panel's lines are written while they are in the cache
		strip := w.packed[first/columns*blocks*size:]
		for block := range blocks {
			meter.Advance(width * (8 + words))
			to := strip[block*size:][:size]
			for column := first; column < min(first+width, w.Columns); column++ {
				lane, at := first%columns+column-first, column*blocks+block
				putValue(to, lane, w.scaleSize, s.Scales[at])
				if s.Zeros != nil {
					putValue(to[w.scaleSize*columns:], lane, w.zeroSize, s.Zeros[at])
				} else if s.PackedZeros != nil {
					putValue(to[w.scaleSize*columns:], lane, w.zeroSize, float32(Field(s.PackedZeros[column*zeroBytes:], block, w.Bits)))
				}
				data := s.Data[4*at*words:][:4*words]
				for i := range words {
					binary.NativeEndian.PutUint32(to[header+4*(i*columns+lane):], binary.LittleEndian.Uint32(data[4*i:]))
				}
			}
		}
	}
}

func putValue(values []byte, index, size int, value float32) {
	if size == 2 {
		binary.NativeEndian.PutUint16(values[2*index:], minifloat.Float16.FromFloat32(value, false))
	} else {
		*(*float32)(unsafe.Pointer(&values[4*index])) = value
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
