// Command quant generates the kernels that convert between floats and bytes.
package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

const step = 32 // elements

var (
	floats, bytes, source, index = RAX, RBX, RDX, RCX

	all                          = target.Vectors
	values                       = all[:step/target.Lanes]
	scale, zero, flip, low, high = all[8], all[9], all[10], all[11], all[12]
)

type file struct{ *argblock.File }

func floatsAt(vector int) Mem {
	return Mem{Base: floats, Index: index, Scale: 4, Disp: target.VectorBytes * vector}
}

func bytesAt(base Register) Mem { return Mem{Base: base, Index: index, Scale: 1} }

func (f file) start(name, doc string) {
	f.Kernel(name+target.Suffix, "runJob", doc)
	f.MOVQ(f.Field("floats"), floats)
	f.MOVQ(f.Field("bytes"), bytes)
	f.MOVQ(f.Field("source"), source)
	f.VPBROADCASTB(f.Field("flip"), flip)
	for i, field := range []string{"scale", "zero", "low", "high"} {
		f.VBROADCASTSS(f.Field(field), []VecPhysical{scale, zero, low, high}[i])
	}
}

func (f file) loop(body func()) {
	top := f.NewLabel("loop")
	f.XORQ(index, index)
	f.Place(top)
	body()
	f.ADDQ(U8(step), index)
	f.CMPQ(index, f.Field("count"))
	f.JL(top)
}

func main() {
	f := file{argblock.NewFile()}
	f.quantize()
	f.dequantize()
	f.span()
	if !target.Wide {
		f.byteKernels()
	}
	f.Write()
}

// byteKernels wait for memory, so 256 bits are enough.
func (f file) byteKernels() {
	f.start("flipU8", "copies bytes with some bits inverted.")
	f.loop(func() {
		f.VPXOR(bytesAt(source), flip, Y0)
		f.VMOVDQU(Y0, bytesAt(bytes))
	})
	f.Return()

	f.start("maxU8", "keeps the larger of each two bytes.")
	f.loop(func() {
		f.VPXOR(bytesAt(source), flip, Y0)
		f.VPXOR(bytesAt(bytes), flip, Y1)
		f.VPMAXUB(Y0, Y1, Y0)
		f.VPXOR(Y0, flip, Y0)
		f.VMOVDQU(Y0, bytesAt(bytes))
	})
	f.Return()
}

func (f file) quantize() {
	order := all[13]
	f.start("quantizeF32U8", "rounds floats to bytes.")
	f.VPBROADCASTW(f.Field("zero"), zero)
	f.VMOVUPS(f.Constant("interleaved", target.Choose([]uint32{0, 4, 1, 5, 2, 6, 3, 7}, []uint32{0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0})...), order)
	f.loop(func() {
		for i, value := range values {
			f.VMOVUPS(floatsAt(i), value)
			f.VDIVPS(scale, value, value)
			f.VMINPS(value, high, value) // keeps NaN, which becomes the lowest integer
			f.VCVTPS2DQ(value, value)
		}
		for i := 0; i < len(values); i += 2 {
			f.VPACKSSDW(values[i+1], values[i], values[i])
			f.VPADDSW(zero, values[i], values[i])
		}
		f.VPACKUSWB(values[len(values)-2], values[0], values[0])
		f.VPERMD(values[0], order, values[0])
		f.VPXOR(flip.AsY(), Y0, Y0)
		f.VMOVDQU(Y0, bytesAt(bytes))
	})
	f.Return()
}

func (f file) dequantize() {
	f.start("dequantizeU8F32", "turns bytes into floats.")
	f.VBROADCASTSS(f.Field("flip"), flip)
	f.loop(func() {
		for i, value := range values {
			f.VPMOVZXBD(bytesAt(bytes).Offset(target.Lanes*i), value)
			f.VXORPS(flip, value, value)
			f.VPSUBD(zero, value, value)
			f.VCVTDQ2PS(value, value)
			f.VMULPS(scale, value, value)
			f.VMOVUPS(value, floatsAt(i))
		}
	})
	f.Return()
}

// span compares bits. As signed integers the largest is that of the highest float, and as unsigned ones, with
// a sign, that of the lowest. NaN passes all numbers in one of the two.
func (f file) span() {
	f.start("spanF32", "widens low and high to hold some floats.")
	f.VBROADCASTSS(f.Constant("sign", 1<<31), values[0])
	f.VORPS(values[0], low, low)
	f.loop(func() {
		for i, value := range values {
			f.VMOVUPS(floatsAt(i), value)
		}
		for i := 0; i < len(values); i += 2 {
			f.VPMAXUD(values[i], values[i+1], all[4])
			f.VPMAXUD(all[4], low, low)
			f.VPMAXSD(values[i], values[i+1], all[4])
			f.VPMAXSD(all[4], high, high)
		}
	})
	reduce := func(value VecPhysical, combine func(...Op), field string) {
		if target.Wide {
			f.VEXTRACTI64X4(U8(1), value, Y0)
			combine(Y0, value.AsY(), value.AsY())
		}
		f.VEXTRACTI128(U8(1), value.AsY(), X0)
		combine(X0, value.AsX(), value.AsX())
		for _, order := range []U8{0b01001110, 0b10110001} {
			f.VPSHUFD(order, value.AsX(), X0)
			combine(X0, value.AsX(), value.AsX())
		}
		f.VMOVSS(value.AsX(), f.Field(field))
	}
	reduce(low, f.VPMAXUD, "low")
	reduce(high, f.VPMAXSD, "high")
	f.Return()
}
