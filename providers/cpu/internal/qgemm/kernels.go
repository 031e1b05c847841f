// Package qgemm multiplies and convolves bytes by packed 8-bit weights. Every sum is exact modulo 2^32.
//
// Weights are cut into panels of 16 columns. A panel is a list of records, each of which names the bytes
// of a row that it multiplies:
//
//   - a step has weights for 4 bytes in every column, small enough that no pair of products overflows 16 bits;
//   - a group is 4 neighbouring steps whose products can all be added up in 16 bits, which saves
//     three of every eight multiplications on processors with no dot product of bytes;
//   - a diagonal has one weight in every column, for the column's own byte.
//
// Weights that are too large for a step are shared between several, and zeros need no record.
package qgemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/isa"
)

//go:generate go -C ../../../../internal/asmgen run ./qgemm -pkg qgemm -out ../../providers/cpu/internal/qgemm/avx2_amd64.s -stubs ../../providers/cpu/internal/qgemm/avx2_amd64.go

const (
	width      = 16 // columns in a panel
	stepDepth  = 4
	groupSteps = 4
	groupDepth = groupSteps * stepDepth
	stepBytes  = width * stepDepth
	tileRows   = 6
)

// step holds each column's weights side by side. For a diagonal, a column's first two bytes are one int16.
type step [stepBytes]byte

// place is where the bytes of a record start in a row.
type place struct{ tap, offset int32 }

type panel struct {
	// The groups come first, then the steps, then the diagonals.
	weights *step
	places  *place
	// centres has, for each group, int16 values that bring its 16-bit sums into range.
	centres                  *step
	groups, steps, diagonals int
	bytes                    int
	sums, centring           [width]int32 // of each column's weights, and of its centres
}

// tileJob is the argument of a tile kernel, which runs one panel down several tiles of rows.
type tileJob struct {
	panel *panel
	data  *byte
	rows  *int // where each row starts in data
	taps  *int // where each tap starts in a row
	tiles int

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

	// For every group and step, the kernel prefetches at ahead and moves on by aheadStep.
	ahead     uintptr
	aheadStep int
}

// surveyJob is the argument of the kernel that finds out whether four steps can be a group.
type surveyJob struct {
	raw   *[groupSteps]step
	zeros *step // with the sign bit inverted if the weights are unsigned
	flip  uint32
	skip  int // a bit for each step to leave out

	weights *[groupSteps]step // raw less zeros; 0 for steps that are left out or too large
	centres *step
	// large and used have a bit for each step that is too large for one record, and each other one that is not 0.
	large, used int
	overflows   int // not 0 if the steps that remain are no group
}

type kernelSet struct {
	tiles  [tileRows]func(*tileJob) // by rows-1
	survey func(*surveyJob)
}

var (
	kernelSets = withAssembly(map[isa.Set]*kernelSet{isa.Portable: portableKernels()})
	best       = isa.Pick(kernelSets)
)
