// Package qgemm multiplies and convolves bytes by packed 8-bit weights. Every sum is exact modulo 2^32.
//
// Weights are cut into panels of 16 columns. A panel is a list of records, each of which multiplies a
// window of 16 bytes in a row:
//
//   - a group has a weight for every byte and column. For a processor with no dot product of bytes they are
//     small enough for each half of a column's products to be added up in 16 bits, which spares it
//     three of every four widenings;
//   - a patch has 4 weights in every column, for bytes that the column picks. Patches hold whatever is too
//     large for a group, and the sparse weights of grouped convolutions;
//   - a diagonal, for depthwise convolution, has two windows, and int16 weights for each column's own two bytes.
//
// The panels that a kernel takes together, NR columns, are a strip. Their groups or diagonals are interleaved
// step by step, because memory delivers one stream of addresses twice as fast as four.
package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/blocking"
)

//go:generate go -C ../../../../../internal/gen/asm run ./qgemm/neon ../../../providers/cpu/internal/kernels/qgemm/neon
//go:generate go -C ../../../../../internal/gen/asm run ./qgemm -pkg qgemm -out ../../../providers/cpu/internal/kernels/qgemm/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/qgemm/avx2_amd64.go
//go:generate go -C ../../../../../internal/gen/asm run ./qgemm avxvnni -pkg qgemm -out ../../../providers/cpu/internal/kernels/qgemm/avxvnni_amd64.s -stubs ../../../providers/cpu/internal/kernels/qgemm/avxvnni_amd64.go
//go:generate go -C ../../../../../internal/gen/asm run ./qgemm avx512 -pkg qgemm -out ../../../providers/cpu/internal/kernels/qgemm/avx512_amd64.s -stubs ../../../providers/cpu/internal/kernels/qgemm/avx512_amd64.go

const (
	width      = 16 // columns in a panel
	stepDepth  = 4
	groupSteps = 4
	patchSteps = 2
	groupDepth = groupSteps * stepDepth
	stepBytes  = width * stepDepth
	tileRows   = 6
)

// step holds 4 weights, or 4 picks, for each column.
type step [width][stepDepth]int8

func (s *step) words() *[width][2]int16 { return (*[width][2]int16)(unsafe.Pointer(s)) }

type patch struct{ weights, picks step }

// place is where the window of a record starts in a row.
type place struct{ tap, offset int32 }

// panel is an entry of the table at the start of packed weights. It finds its records by their distance
// from itself, in bytes. In a strip of one panel, the patches and their places follow those of the groups.
type panel struct {
	weights, places           int64 // of the groups or the diagonals, of which a panel has only one kind
	patchWeights, patchPlaces int64
	// centres has, for each group, int16 values that bring its 16-bit sums into range.
	centres                    int64
	groups, patches, diagonals int64
	sums, centring             [width]int32 // of each column's weights, and of its centres
}

const panelSteps = int(unsafe.Sizeof(panel{})) / stepBytes

// records returns some of those that lie at a distance from a panel.
func records[T any](p *panel, distance int64, count int) []T {
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(p), distance)), count)
}

// tileJob is the argument of a tile kernel, which runs one strip down several tiles of rows.
type tileJob struct {
	panel   *panel // the strip's first
	columns int    // that exist in the strip
	data    *byte
	rows    *int // where each row starts in data
	taps    *int // where each tap starts in a row
	// runBytes is the offset from which a tap's bytes have no weights, and may be skipped.
	runBytes int
	tiles    int
	// summed is 1 if the rows hold the strip's int32 sums, so that only the epilogue is left.
	summed int

	out, addend unsafe.Pointer
	outStride   int // in bytes, for both

	kind        Kind
	offsets     *int32
	scale, bias *float32
	factor      float32
	zero        int32 // of the data

	// With an addend, the first result is clamped and rounded, and then weighted. A firstLow of 0 is -0.
	firstLow, firstHigh            float32
	firstWeight, addendWeight, sum float32
	addendSigned                   int
	// unbounded is 1 if a value might be NaN or pass an int32, or if firstLow and firstHigh do not lie on either side of 0.
	unbounded int
	// saturates is 1 if the bytes are unsigned, all in use and have no zero point, as after most ReLUs.
	saturates int
	// Each of these is a byte, repeated.
	outLow, outHigh, outFlip uint32
	outZero                  uint32 // as two int16

	// The kernel prefetches at ahead, and moves on by aheadStep each time.
	ahead     uintptr
	aheadStep int
}

// groupJob is the argument of the kernel that makes a group of raw weights.
type groupJob struct {
	raw   *[groupSteps]step
	zeros *step // with the sign bit inverted if the weights are unsigned
	flip  uint32

	weights *[groupSteps]step // raw less zeros
	centres *step
	unfit   int // a bit for each column whose weights are too large, and whose results here are rubbish
}

type kernelSet struct {
	blocking.Descriptor
	tiles     [][tileRows]func(*tileJob) // by panels-1 and rows-1
	packGroup func(*groupJob)
	// centred says that groups are summed in 16 bits.
	centred bool
	// masked says that tiles touch only the columns that exist, and skip the steps past runBytes.
	masked     bool
	prefetches int // for each record of a panel

	// amx computes the same sums as the tiles, which are its twins. It is nil without AMX.
	amx func(*amxJob)

	// For 3×3 depthwise layers, by stride-1; nil without a dot product of unsigned and signed bytes.
	depthwise      [2]func(*depthwiseJob)
	depthwiseBytes int // in a vector

	// For Winograd's method; nil where it does not pay.
	transformInput, transformOutput func(*winogradJob)
	wordTiles                       [][tileRows]func(*winogradJob)
}

func describe(set isa.Set, columns int, opsPerNano float64) blocking.Descriptor {
	return blocking.Descriptor{Format: "i8", ISA: set, MR: tileRows, NR: columns, KR: groupDepth, WeightBytes: 1, InputBytes: 1, OpsPerNano: opsPerNano}
}

var (
	kernelSets = withAssembly(map[isa.Set]*kernelSet{isa.Portable: portableKernels()})
	best       = isa.Pick(kernelSets)
)
