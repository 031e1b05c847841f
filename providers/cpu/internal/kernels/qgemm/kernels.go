// Package qgemm multiplies and convolves bytes by packed 8-bit weights. Every sum is exact modulo 2^32.
//
// Weights are cut into panels of 16 columns. A panel is a list of records, each of which multiplies a
// window of 16 bytes in a row:
//
//   - a group has a weight for every byte and column. They are small enough for each half of a column's
//     products to be added up in 16 bits, which spares a processor with no dot product of bytes
//     three of every four widenings;
//   - a patch has 4 weights in every column, for bytes that the column picks. Patches hold whatever is too
//     large for a group, and the sparse weights of grouped convolutions;
//   - a diagonal, for depthwise convolution, has two windows, and int16 weights for each column's own two bytes.
package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

//go:generate go -C ../../../../../internal/gen/asm run ./qgemm/neon ../../../providers/cpu/internal/kernels/qgemm/neon
//go:generate go -C ../../../../../internal/gen/asm run ./qgemm -pkg qgemm -out ../../../providers/cpu/internal/kernels/qgemm/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/qgemm/avx2_amd64.go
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

type panel struct {
	// The groups come first, and then the patches. A panel with diagonals has neither.
	weights *step
	places  *place
	// centres has, for each group, int16 values that bring its 16-bit sums into range.
	centres                    *step
	groups, patches, diagonals int
	bytes                      int
	sums, centring             [width]int32 // of each column's weights, and of its centres
}

// tileJob is the argument of a tile kernel, which runs one panel down several tiles of rows.
type tileJob struct {
	panel *panel
	data  *byte
	rows  *int // where each row starts in data
	taps  *int // where each tap starts in a row
	tiles int
	// summed is 1 if the panel has no records, and the rows hold its int32 sums instead.
	summed int

	out, addend unsafe.Pointer
	outStride   int // in bytes, for both

	kind        Kind
	offsets     *int32
	scale, bias *float32
	factor      float32
	zero        int32 // of the data

	// With an addend, the first result is clamped and rounded, and then weighted.
	firstLow, firstHigh            float32
	firstWeight, addendWeight, sum float32
	addendSigned                   int
	// Each of these is a byte, repeated.
	outLow, outHigh, outFlip uint32
	outZero                  uint32 // as two int16

	// For every record, the kernel prefetches at ahead and moves on by aheadStep.
	ahead     uintptr
	aheadStep int
}

// surveyJob is the argument of the kernel that makes a group of raw weights.
type surveyJob struct {
	raw   *[groupSteps]step
	zeros *step // with the sign bit inverted if the weights are unsigned
	flip  uint32

	weights *[groupSteps]step // raw less zeros
	centres *step
	unfit   int // a bit for each column whose weights are too large, and whose results here are rubbish
}

type kernelSet struct {
	tiles  [tileRows]func(*tileJob) // by rows-1
	survey func(*surveyJob)

	// For Winograd's method; nil where it does not pay.
	spread, collect func(*squareJob)
	wordTiles       [tileRows]func(*squareJob)
}

var (
	kernelSets = withAssembly(map[isa.Set]*kernelSet{isa.Portable: portableKernels()})
	best       = isa.Pick(kernelSets)
)
