package main

import (
	"math"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// quantize takes 16 values at a time. It compares magnitudes as integers, among which NaN is the largest.
func (f file) quantize() {
	const pieceDepth = 16
	f.Kernel("quantizeBlocksAVX2", "quantizeJob", "rounds blocks of floats to runs of signed bytes.")
	floats, runs, cursor, piecesLeft, runPieces, blockPieces := RAX, RBX, RDX, RCX, R9, R10
	low, high, scale, total, magnitude, order := Y0, Y1, Y2, Y3, Y4, X5
	f.MOVQ(f.Field("floats"), floats)
	f.MOVQ(f.Field("runs"), runs)
	f.MOVQ(f.Field("blocks"), blocksLeft)
	f.MOVQ(f.Field("runDepth"), runPieces)
	f.SHRQ(U8(4), runPieces)
	f.MOVQ(f.Field("blockRuns"), blockPieces)
	f.IMULQ(runPieces, blockPieces)
	f.VMOVDQU(f.constant(math.MaxInt32), magnitude)
	f.VMOVDQU(f.Field("order"), order)
	fold := func(value VecPhysical, combine func(...Op)) {
		f.VEXTRACTI128(U8(1), value, low.AsX())
		combine(low.AsX(), value.AsX(), value.AsX())
		for _, lanes := range []U8{0b01001110, 0b10110001} {
			f.VPSHUFD(lanes, value.AsX(), low.AsX())
			combine(low.AsX(), value.AsX(), value.AsX())
		}
	}
	f.Repeat("blocks", blocksLeft, func() {
		f.clear(scale)
		f.MOVQ(floats, cursor)
		f.MOVQ(blockPieces, piecesLeft)
		f.Repeat("largest", piecesLeft, func() {
			for i, half := range []VecPhysical{low, high} {
				f.VPAND(vectorAt(cursor, i), magnitude, half)
				f.VPMAXSD(half, scale, scale)
			}
			f.ADDQ(U8(4*pieceDepth), cursor)
		})
		fold(scale, f.VPMAXSD)
		f.VDIVSS(f.constant(math.Float32bits(math.MaxInt8)), scale.AsX(), scale.AsX())
		f.VPMAXSD(f.constant(math.Float32bits(0x1p-126)), scale.AsX(), scale.AsX())
		f.VBROADCASTSS(scale.AsX(), scale)
		f.MOVQ(f.Field("blockRuns"), runsLeft)
		f.Repeat("runs", runsLeft, func() {
			f.clear(total)
			f.MOVQ(runPieces, piecesLeft)
			f.Repeat("pieces", piecesLeft, func() {
				for i, half := range []VecPhysical{low, high} {
					f.VMOVUPS(vectorAt(floats, i), half)
					f.VDIVPS(scale, half, half)
					f.VCVTPS2DQ(half, half)
					f.VPADDD(half, total, total)
				}
				f.VPACKSSDW(high, low, low)
				f.VPERMQ(U8(0b11011000), low, low)
				f.VEXTRACTI128(U8(1), low, high.AsX())
				f.VPACKSSWB(high.AsX(), low.AsX(), low.AsX())
				f.VPSHUFB(order, low.AsX(), low.AsX())
				f.VMOVDQU(low.AsX(), Mem{Base: runs})
				f.ADDQ(U8(4*pieceDepth), floats)
				f.ADDQ(U8(pieceDepth), runs)
			})
			fold(total, f.VPADDD)
			f.VCVTDQ2PS(total.AsX(), total.AsX())
			f.VMULSS(f.Field("sumFactor"), total.AsX(), total.AsX())
			f.VMOVSS(scale.AsX(), Mem{Base: runs, Disp: tailScale})
			f.VMOVSS(total.AsX(), Mem{Base: runs, Disp: tailSum})
			f.ADDQ(U8(tailBytes), runs)
		})
	})
	f.Return()
}
