// Command quant generates the kernels that convert between floats and bytes.
package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

const step = 32 // elements

var (
	floats, bytes, source, index = RAX, RBX, RDX, RCX

	values                       = argblock.Y[:4]
	scale, zero, flip, low, high = Y8, Y9, Y10, Y11, Y12
)

type file struct{ *argblock.File }

func floatsAt(vector int) Mem { return Mem{Base: floats, Index: index, Scale: 4, Disp: 32 * vector} }

func bytesAt(base Register) Mem { return Mem{Base: base, Index: index, Scale: 1} }

func (f file) start(name, doc string) {
	f.Kernel(name, "runJob", doc)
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
	f.quantize(f.Constant("interleaved", 0, 4, 1, 5, 2, 6, 3, 7))
	f.dequantize()
	f.span()

	f.start("flipU8AVX2", "copies bytes with some bits inverted.")
	f.loop(func() {
		f.VPXOR(bytesAt(source), flip, Y0)
		f.VMOVDQU(Y0, bytesAt(bytes))
	})
	f.Return()

	f.start("maxU8AVX2", "keeps the larger of each two bytes.")
	f.loop(func() {
		f.VPXOR(bytesAt(source), flip, Y0)
		f.VPXOR(bytesAt(bytes), flip, Y1)
		f.VPMAXUB(Y0, Y1, Y0)
		f.VPXOR(Y0, flip, Y0)
		f.VMOVDQU(Y0, bytesAt(bytes))
	})
	f.Return()
	f.Write()
}

func (f file) quantize(interleaved Mem) {
	f.start("quantizeF32U8AVX2", "rounds floats to bytes.")
	f.VPBROADCASTW(f.Field("zero"), zero)
	f.VMOVDQU(interleaved, Y13)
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
		f.VPACKUSWB(Y2, Y0, Y0)
		f.VPERMD(Y0, Y13, Y0)
		f.VPXOR(flip, Y0, Y0)
		f.VMOVDQU(Y0, bytesAt(bytes))
	})
	f.Return()
}

func (f file) dequantize() {
	f.start("dequantizeU8F32AVX2", "turns bytes into floats.")
	f.VBROADCASTSS(f.Field("flip"), flip)
	f.loop(func() {
		for i, value := range values {
			f.VPMOVZXBD(bytesAt(bytes).Offset(8*i), value)
			f.VPXOR(flip, value, value)
			f.VPSUBD(zero, value, value)
			f.VCVTDQ2PS(value, value)
			f.VMULPS(scale, value, value)
			f.VMOVUPS(value, floatsAt(i))
		}
	})
	f.Return()
}

func (f file) span() {
	f.start("spanF32AVX2", "widens low and high to hold some floats.")
	unordered := Y13
	f.VXORPS(unordered, unordered, unordered)
	f.loop(func() {
		for i, value := range values {
			f.VMOVUPS(floatsAt(i), value)
		}
		for i := 0; i < len(values); i += 2 {
			f.VCMPPS(U8(3), values[i], values[i+1], Y4)
			f.VORPS(Y4, unordered, unordered)
			f.VMINPS(values[i], values[i+1], Y4)
			f.VMINPS(Y4, low, low)
			f.VMAXPS(values[i], values[i+1], Y4)
			f.VMAXPS(Y4, high, high)
		}
	})
	reduce := func(value VecPhysical, combine func(from, to Op)) {
		f.VEXTRACTF128(U8(1), value, X0)
		combine(X0, value.AsX())
		for _, order := range []U8{0b01001110, 0b10110001} {
			f.VPERMILPS(order, value.AsX(), X0)
			combine(X0, value.AsX())
		}
	}
	reduce(unordered, func(from, to Op) { f.VORPS(from, to, to) })
	reduce(low, func(from, to Op) { f.VMINPS(from, to, to) })
	reduce(high, func(from, to Op) { f.VMAXPS(from, to, to) })
	for i, bound := range []VecPhysical{low, high} {
		f.VORPS(unordered.AsX(), bound.AsX(), bound.AsX())
		f.VMOVSS(bound.AsX(), f.Field([]string{"low", "high"}[i]))
	}
	f.Return()
}
