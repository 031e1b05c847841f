package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// bytesOf loads a vector whose lanes both start with these bytes.
func bytesOf(values ...uint32) VecVirtual {
	values = append(values, make([]uint32, 16)...)
	return table(func(i uint32) uint32 {
		b := values[i%4*4:]
		return b[0] | b[1]<<8 | b[2]<<16 | b[3]<<24
	})
}

// pack writes a kernel that keeps so many bytes of each pixel. The shuffle is the one for sample 0,
// and the argument sample flips its bits in the places that a mask names.
func pack(twin string, kept uint32, shuffle, mask []uint32, store func(packed VecVirtual, dst, at Register)) {
	kernel(twin, "dst, src *uint8, n, sample int")
	dst, src, sample := argument("dst"), argument("src"), XMM()
	VMOVQ(argument("sample"), sample)
	order := result(VPXOR, bytesOf(shuffle...), result(VPAND, bytesOf(mask...), result(VPBROADCASTB, sample)))
	join := table(func(i uint32) uint32 { return (i/kept*4 + i%kept) % 8 })
	each(8, func(at Register) {
		store(result(VPERMD, result(VPSHUFB, order, result(VMOVDQU, Mem{Base: src}.Idx(at, 4))), join), dst, at)
	})
}

func packOne() {
	pack("packOne", 1, []uint32{0, 4, 8, 12}, []uint32{3, 3, 3, 3}, func(packed VecVirtual, dst, at Register) {
		VMOVQ(packed.AsX(), Mem{Base: dst}.Idx(at, 1))
	})
}

func packThree() {
	shuffle, mask := []uint32{0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14}, []uint32{2, 0, 2, 2, 0, 2, 2, 0, 2, 2, 0, 2}
	pack("packThree", 3, shuffle, mask, func(packed VecVirtual, dst, at Register) {
		offset := GP64()
		LEAQ(Mem{Base: at}.Idx(at, 2), offset)
		VMOVDQU(packed.AsX(), Mem{Base: dst}.Idx(offset, 1))
		VEXTRACTI128(Imm(1), packed, packed.AsX())
		VMOVQ(packed.AsX(), Mem{Base: dst, Disp: 16}.Idx(offset, 1))
	})
}

func normalize() {
	const period = 24
	kernel("normalize", "dst *float32, src *uint8, n int, z *[50]float32")
	dst, src, z := argument("dst"), argument("src"), argument("z")
	factor := func(index int) Mem { return Mem{Base: z, Disp: 4 * index} }
	scale, scaleError := result(VBROADCASTSS, factor(2*period)), result(VBROADCASTSS, factor(2*period+1))
	each(period, func(at Register) {
		for i := 0; i < period; i += 8 {
			samples := result(VCVTDQ2PS, result(VPMOVZXBD, Mem{Base: src, Disp: i}.Idx(at, 1)))
			scaled := result(VMULPS, scaleError, samples)
			VFMADD231PS(scale, samples, scaled)
			VMOVUPS(result(VDIVPS, factor(period+i), result(VSUBPS, factor(i), scaled)), Mem{Base: dst, Disp: 4 * i}.Idx(at, 4))
		}
	})
}
