package argblock

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// The registers that say which lanes of a ragged vector exist, on AVX2 and on AVX-512.
var vectorMask, bitMask = reg.Y15, reg.K1

// SetMask prepares for LoadMasked and StoreMasked, through AX and CX. AVX2 reads the lanes that the
// field mask points to. AVX-512 takes their number from the field count.
func (f *File) SetMask(count string) {
	if !target.Wide {
		f.MOVQ(f.Field("mask"), reg.RAX)
		f.VMOVUPS(operand.Mem{Base: reg.RAX}, vectorMask)
		return
	}
	f.MOVQ(f.Field(count), reg.RCX)
	f.MOVQ(operand.I32(-1), reg.RAX)
	f.BZHIQ(reg.RCX, reg.RAX, reg.RAX)
	f.KMOVW(reg.EAX, bitMask)
}

// LoadMasked reads the lanes that exist, and clears the others.
func (f *File) LoadMasked(from operand.Mem, to reg.VecPhysical) {
	if target.Wide {
		f.VMOVUPS_Z(from, bitMask, to)
	} else {
		f.VMASKMOVPS(from, vectorMask, to)
	}
}

// StoreMasked writes the lanes that exist.
func (f *File) StoreMasked(from reg.VecPhysical, to operand.Mem) {
	if target.Wide {
		f.VMOVUPS(from, bitMask, to)
	} else {
		f.VMASKMOVPS(from, vectorMask, to)
	}
}
