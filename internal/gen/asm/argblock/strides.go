package argblock

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Strides addresses six evenly spaced places, from registers that hold 1, 3 and 5 times the distance.
type Strides [3]reg.GPPhysical

// SetStrides makes the distance so many times a value.
func (f *File) SetStrides(s Strides, distance operand.Op, times uint8) {
	for i, register := range s {
		f.IMUL3Q(operand.U8(times*uint8(2*i+1)), distance, register)
	}
}

// At addresses one of the places.
func (s Strides) At(base reg.Register, i int) operand.Mem {
	if i == 0 {
		return operand.Mem{Base: base}
	}
	return operand.Mem{Base: base, Index: s[[]int{0, 0, 1, 0, 2}[i-1]], Scale: []uint8{1, 2, 1, 4, 1}[i-1]}
}
