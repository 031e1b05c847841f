package main

import (
	"math"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// roundingKernels generates what turns float32 into the operands of the int16 tiles, and back.
func roundingKernels(f *argblock.File) {
	measureRows(f)
	roundRows(f)
	roundPanel(f)
	expandPanel(f)
}

// fill sets every lane to some bits, through AX.
func fill(f *argblock.File, to VecPhysical, bits uint32) {
	f.MOVL(U32(bits), EAX)
	f.VMOVD(EAX, to.AsX())
	f.VPBROADCASTD(to.AsX(), to)
}

func roundRows(f *argblock.File) {
	const name = "roundRowsI16"
	var order Mem
	if target.Wide {
		order = f.Constant(name+"Order", 0x06040200, 0x07050301)
	}
	f.Kernel(name+target.Suffix, "roundJob", "multiplies rows by the gains and by a factor each, and rounds them.")
	gains, factors, index, pairsEnd, next := R8, R9, R10, R11, R12
	v := vectorRegisters
	factor, quadOrder, zeros, terms, termsTo := v[4], v[5], v[6], v[7], R13
	f.VXORPS(zeros, zeros, zeros)
	f.MOVQ(f.Field("terms"), termsTo)
	if target.Wide {
		f.VPMOVZXBQ(order, quadOrder)
	}
	f.If(f.Field("tail"), func() { f.SetMask("tail") })
	f.MOVQ(f.Field("source"), source)
	f.MOVQ(f.Field("target"), packed)
	f.MOVQ(f.Field("gains"), gains)
	f.MOVQ(f.Field("factors"), factors)
	f.MOVQ(f.Field("ahead"), next)
	f.MOVQ(f.Field("columns"), pairsEnd)
	f.ANDQ(I8(int8(-2*lanes)), pairsEnd)
	f.MOVQ(f.Field("rows"), counter)

	rows := func(withGains bool) {
		convert := func(vector int, masked bool) {
			value, gain := v[vector], Op(Mem{Base: gains, Index: index, Scale: 4, Disp: vector * vectorBytes})
			if at := (Mem{Base: source, Index: index, Scale: 4, Disp: vector * vectorBytes}); masked {
				f.LoadMasked(at, value)
			} else {
				f.VMOVUPS(at, value)
			}
			if withGains && masked {
				f.LoadMasked(gain.(Mem), v[2])
				gain = v[2]
			}
			if withGains {
				f.VMULPS(gain, value, value)
			}
			f.VMULPS(factor, value, value)
			f.VCVTPS2DQ(value, value)
		}
		// store takes one or two vectors. Packing works within 128 bits, which leaves the quadwords out of order.
		store := func(vectors int) {
			f.VPACKSSDW([]VecPhysical{zeros, v[1]}[vectors-1], v[0], v[0])
			f.VPERMQ(target.Choose[[]Op]([]Op{U8(0xd8), v[0], v[0]}, []Op{v[0], quadOrder, v[0]})...)
			if target.Wide {
				f.VPSRLQ(U8(32), v[0], v[1])
				f.DotWords(v[1], v[0], terms)
			}
			result := Register(v[0])
			if vectors == 1 {
				result = target.Choose(v[0].AsX(), v[0].AsY())
			}
			f.VMOVUPS(result, Mem{Base: packed, Index: index, Scale: 2})
			f.ADDQ(U8(vectors*lanes), index)
		}
		f.Repeat("rows", counter, func() {
			f.VBROADCASTSS(Mem{Base: factors}, factor)
			f.XORQ(index, index)
			f.VXORPS(terms, terms, terms)
			f.If(pairsEnd, func() {
				top := f.NewLabel("pairs")
				f.Place(top)
				f.PREFETCHT1(Mem{Base: next})
				f.ADDQ(f.Field("aheadStep"), next)
				convert(0, false)
				convert(1, false)
				store(2)
				f.CMPQ(index, pairsEnd)
				f.JL(top)
			})
			f.If(f.Field("oddVector"), func() {
				convert(0, false)
				store(1)
			})
			f.If(f.Field("tail"), func() {
				convert(0, true)
				store(1)
			})
			if target.Wide {
				f.If(termsTo, func() {
					storeRowTerm(f, terms, zeros, v[0], termsTo)
					f.ADDQ(U8(4), termsTo)
				})
			}
			f.ADDQ(f.Field("sourceStride"), source)
			f.ADDQ(f.Field("targetStride"), packed)
			f.ADDQ(f.Field("factorStep"), factors)
		})
	}
	f.IfElse(gains, func() { rows(true) }, func() { rows(false) })
	f.MOVQ(next, f.Field("ahead"))
	f.Return()
}

// storeRowTerm stores the negated sum of the even lanes.
func storeRowTerm(f *argblock.File, terms, zeros, spare VecPhysical, to GPPhysical) {
	f.VEXTRACTI32X8(U8(1), terms, spare.AsY())
	f.VPADDD(spare.AsY(), terms.AsY(), terms.AsY())
	f.VEXTRACTI128(U8(1), terms.AsY(), spare.AsX())
	f.VPADDD(spare.AsX(), terms.AsX(), terms.AsX())
	f.VPSHUFD(U8(2), terms.AsX(), spare.AsX())
	f.VPADDD(spare.AsX(), terms.AsX(), terms.AsX())
	f.VPSUBD(terms.AsX(), zeros.AsX(), terms.AsX())
	f.VMOVD(terms.AsX(), Mem{Base: to})
}

// storeColumnTerms writes, in the row before a panel's integers, what its columns add to pairwise sums, negated.
func storeColumnTerms(f *argblock.File) {
	terms, word := vectorRegisters[0], vectorRegisters[1]
	f.VXORPS(terms, terms, terms)
	f.MOVQ(f.Field("integers"), packed)
	f.MOVQ(f.Field("pairs"), counter)
	f.ADDQ(f.Field("oddRow"), counter)
	f.SHRQ(U8(1), counter)
	f.If(counter, func() {
		f.Repeat("terms", counter, func() {
			f.VMOVUPS(Mem{Base: packed}, word)
			f.VPMADDWD(Mem{Base: packed, Disp: panelBytes}, word, word)
			f.VPSUBD(word, terms, terms)
			f.ADDQ(U32(2*panelBytes), packed)
		})
	})
	f.MOVQ(f.Field("integers"), packed)
	f.VMOVUPS(terms, Mem{Base: packed, Disp: -panelBytes})
}

// roundPanel measures each column, and then rounds it. The lanes are the columns.
func roundPanel(f *argblock.File) {
	f.Kernel("roundPanelI16"+target.Suffix, "panelJob", "rounds a panel of float32 to a row of scales and rows of pairs.")
	rowFactors := R8
	v := vectorRegisters
	values, squares, peaks, spare := v[0:2], v[2:4], v[4:6], v[6]
	factor, magnitude, huge, one, lowHalf := v[7], v[8], v[9], v[10], v[11]
	fill(f, magnitude, math.MaxInt32)
	fill(f, huge, math.Float32bits(0x1p100))
	fill(f, one, math.Float32bits(1))
	fill(f, lowHalf, math.MaxUint16)
	for vector := range tileVectors {
		// eachPair loads two rows at a time. An odd last row is paired with zeros.
		eachPair := func(use func()) {
			load := func(row int) {
				f.VBROADCASTSS(Mem{Base: rowFactors, Disp: 4 * row}, values[row])
				f.VMULPS(Mem{Base: source, Disp: row*panelBytes + vector*vectorBytes}, values[row], values[row])
			}
			f.MOVQ(f.Field("floats"), source)
			f.MOVQ(f.Field("rowFactors"), rowFactors)
			f.MOVQ(f.Field("pairs"), counter)
			f.If(counter, func() {
				f.Repeat("pairs", counter, func() {
					load(0)
					load(1)
					use()
					f.ADDQ(U32(2*panelBytes), source)
					f.ADDQ(f.Field("factorStep"), rowFactors)
				})
			})
			f.If(f.Field("oddRow"), func() {
				load(0)
				f.VXORPS(values[1], values[1], values[1])
				use()
			})
		}
		for _, total := range v[2:6] {
			f.VXORPS(total, total, total)
		}
		eachPair(func() {
			for row, value := range values {
				f.VFMADD231PS(value, value, squares[row])
				f.VANDPS(magnitude, value, value)
				f.VMAXPS(value, peaks[row], peaks[row])
			}
		})
		// With the sum of squares as their first operand, the maxima keep its NaN.
		scale := squares[0]
		f.VADDPS(squares[1], scale, scale)
		f.VSQRTPS(scale, scale)
		f.VBROADCASTSS(f.Field("perNorm"), spare)
		f.VMULPS(spare, scale, scale)
		f.VMAXPS(peaks[1], peaks[0], peaks[0])
		f.VBROADCASTSS(f.Field("perPeak"), spare)
		f.VMULPS(spare, peaks[0], peaks[0])
		f.VMAXPS(scale, peaks[0], scale)
		f.VBROADCASTSS(f.Field("leastScale"), spare)
		f.VMAXPS(scale, spare, scale)
		f.MOVQ(f.Field("scales"), packed)
		f.VMOVUPS(scale, Mem{Base: packed, Disp: vector * vectorBytes})
		f.VDIVPS(scale, one, factor)

		f.MOVQ(f.Field("integers"), packed)
		eachPair(func() {
			for _, value := range values {
				// A weight that is not zero becomes at least one, so that it still gives an infinity its sign.
				size, least := squares[0], squares[1]
				f.VANDPS(magnitude, value, size)
				f.VANDNPS(value, magnitude, value)
				f.VMULPS(huge, size, least)
				f.VMINPS(one, least, least)
				f.VMULPS(factor, size, size)
				f.VMAXPS(least, size, size)
				f.VORPS(size, value, value)
				f.VCVTPS2DQ(value, value)
			}
			f.VANDPS(lowHalf, values[0], values[0])
			f.VPSLLD(U8(16), values[1], values[1])
			f.VORPS(values[1], values[0], values[0])
			f.VMOVUPS(values[0], Mem{Base: packed, Disp: vector * vectorBytes})
			f.ADDQ(U8(panelBytes), packed)
		})
	}
	if target.Wide {
		storeColumnTerms(f)
	}
	f.Return()
}

func expandPanel(f *argblock.File) {
	f.Kernel("expandPanelI16"+target.Suffix, "panelJob", "turns whole pairs of a rounded panel back into float32.")
	rowFactors := R8
	v := vectorRegisters
	values, factor, scales := v[0:2], v[2], v[4:4+tileVectors]
	f.MOVQ(f.Field("scales"), source)
	for vector, scale := range scales {
		f.VMOVUPS(Mem{Base: source, Disp: vector * vectorBytes}, scale)
	}
	f.MOVQ(f.Field("integers"), packed)
	f.MOVQ(f.Field("floats"), source)
	f.MOVQ(f.Field("rowFactors"), rowFactors)
	f.MOVQ(f.Field("pairs"), counter)
	f.Repeat("pairs", counter, func() {
		for vector, scale := range scales {
			f.VMOVUPS(Mem{Base: packed, Disp: vector * vectorBytes}, values[1])
			f.VPSLLD(U8(16), values[1], values[0])
			for row, value := range values {
				f.VPSRAD(U8(16), value, value)
				f.VCVTDQ2PS(value, value)
				f.VMULPS(scale, value, value)
				f.VBROADCASTSS(Mem{Base: rowFactors, Disp: 4 * row}, factor)
				f.VMULPS(factor, value, value)
				f.VMOVUPS(value, Mem{Base: source, Disp: row*panelBytes + vector*vectorBytes})
			}
		}
		f.ADDQ(U8(panelBytes), packed)
		f.ADDQ(U32(2*panelBytes), source)
		f.ADDQ(f.Field("factorStep"), rowFactors)
	})
	f.Return()
}
