package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// kindBytes is qgemm.Bytes. Int32 is 0.
const kindBytes = 2

var outStride = RCX

// eachRow visits the tile's rows in a matrix that is laid out like the output.
func (t *tile) eachRow(start Mem, do func(row int, at Mem)) {
	t.MOVQ(start, RAX)
	for row := range t.rows {
		if row > 0 {
			t.ADDQ(outStride, RAX)
		}
		do(row, Mem{Base: RAX})
	}
}

// masked lists the operands of a move that, with AVX-512, leaves out the columns that do not exist.
func (t *tile) masked(vector int, from, to Op) []Op {
	if target.Wide && vector == t.vectors()-1 {
		return []Op{from, lastMask, to}
	}
	return []Op{from, to}
}

// finish is the epilogue. Conversions, shuffles and multiplications run on different pipes, so they take turns where registers allow.
func (t *tile) finish() {
	words, bytes, done := t.NewLabel("words"), t.NewLabel("bytes"), t.NewLabel("done")
	t.MOVQ(t.Field("outStride"), outStride)
	if target.Wide {
		t.IMUL3Q(U8(2*t.rows), outStride, scrap)
	}
	t.CMPQ(t.Field("kind"), U8(0))
	t.JE(words)
	t.MOVQ(t.Field("bias"), RAX)
	scale, bias := spare[:t.vectors()], spare[t.vectors():]
	for vector := range t.vectors() {
		t.VMOVAPS(t.inFrame(frameScale, 0, vector), scale[vector])
		t.VMOVUPS(Mem{Base: RAX, Disp: vector * vectorBytes}, bias[vector])
	}
	t.eachSum(func(sum VecPhysical, _, vector int) {
		t.VCVTDQ2PS(sum, sum)
		t.VFMADD213PS(bias[vector], scale[vector], sum)
	})
	t.CMPQ(t.Field("kind"), U8(kindBytes))
	t.JE(bytes)
	t.Place(words)
	t.eachRow(t.out, func(row int, at Mem) {
		for vector := range t.vectors() {
			t.VMOVUPS(t.masked(vector, t.sum(row, vector), at.Offset(vector*vectorBytes))...)
		}
		t.prefetchBelow(t.panels)
	})
	t.JMP(done)
	t.Place(bytes)
	t.If(t.Field("addend"), t.add)
	t.If(t.Field("unbounded"), func() { // a float that is too large would become the lowest integer
		t.VBROADCASTSS(t.ceiling, spare[0])
		t.eachSum(func(sum VecPhysical, _, _ int) { t.VMINPS(sum, spare[0], sum) })
	})
	if target.Wide {
		t.IfElse(t.Field("saturates"), func() { t.storeWideBytes(true) }, func() { t.storeWideBytes(false) })
	} else {
		t.storeBytes()
	}
	t.Place(done)
	t.IMUL3Q(U8(t.rows), outStride, RAX)
	t.ADDQ(RAX, t.out)
	t.ADDQ(RAX, t.addend)
}

// broadcast loads fields into the first spare registers.
func (t *tile) broadcast(fields ...string) {
	for i, field := range fields {
		t.VBROADCASTSS(t.Field(field), spare[i])
	}
}

func (t *tile) add() {
	low, high := spare[len(spare)-2], spare[len(spare)-1]
	t.VBROADCASTSS(t.Field("firstLow"), low)
	t.VBROADCASTSS(t.Field("firstHigh"), high)
	clamp := func() {
		t.eachSum(func(sum VecPhysical, _, _ int) {
			t.VMAXPS(low, sum, sum)
			t.VMINPS(high, sum, sum)
		})
	}
	// Between bounds on either side of 0, numbers can be clamped by their bits, which any pipe compares.
	round := func(row, vector int) {
		if target.Wide && row < t.rows {
			sum := t.sum(row, vector)
			t.VPMINUD(low, sum, sum)
			t.VPMINSD(high, sum, sum)
			t.VRNDSCALEPS(U8(0), sum, sum)
		}
	}
	if target.Wide {
		t.If(t.Field("unbounded"), func() {
			clamp()
			t.VPTERNLOGD(U8(0xff), low, low, low) // the largest bits, which clamp nothing more
			t.VPSRLD(U8(1), low, high)
		})
	} else {
		clamp()
		t.eachSum(func(sum VecPhysical, _, _ int) { t.VROUNDPS(U8(0), sum, sum) })
	}
	for vector := range t.vectors() {
		round(0, vector)
	}
	t.broadcast("firstWeight", "addendWeight", "sum")
	second := spare[3]
	reading := func(widen func(...Op), widenMasked func(from, mask, to Op)) func() {
		return func() {
			t.eachRow(t.addend, func(row int, at Mem) {
				for vector := range t.vectors() {
					round(row+1, vector)
					if operands := t.masked(vector, at.Offset(target.Lanes*vector), second); len(operands) > 2 {
						widenMasked(operands[0], operands[1], operands[2])
					} else {
						widen(operands...)
					}
					t.VCVTDQ2PS(second, second)
					t.VFMADD213PS(spare[2], spare[1], second)
					t.VFMADD213PS(second, spare[0], t.sum(row, vector))
				}
				t.prefetchBelow(1)
			})
		}
	}
	t.IfElse(t.Field("addendSigned"), reading(t.VPMOVSXBD, t.VPMOVSXBD_Z), reading(t.VPMOVZXBD, t.VPMOVZXBD_Z))
}

// storeBytes narrows two rows at a time, into the first one's first register.
func (t *tile) storeBytes() {
	t.broadcast("outZero")
	t.eachSum(func(sum VecPhysical, _, _ int) { t.VCVTPS2DQ(sum, sum) })
	for row := range t.rows {
		t.VPACKSSDW(t.sum(row, 1), t.sum(row, 0), t.sum(row, 0))
		t.VPADDSW(spare[0], t.sum(row, 0), t.sum(row, 0))
	}
	t.broadcast("outLow", "outHigh", "outFlip")
	t.VMOVDQU(t.interleaved, spare[3])
	t.eachRow(t.out, func(row int, at Mem) {
		pair := t.sum(row&^1, 0)
		if row%2 == 1 {
			t.VEXTRACTI128(U8(1), pair, at)
			return
		}
		t.VPACKUSWB(t.sum(min(row+1, t.rows-1), 0), pair, pair)
		t.VPMAXUB(spare[0], pair, pair)
		t.VPMINUB(spare[1], pair, pair)
		t.VPXOR(spare[2], pair, pair)
		t.VPERMD(pair, spare[3], pair)
		t.VMOVDQU(pair.AsX(), at)
	})
}
