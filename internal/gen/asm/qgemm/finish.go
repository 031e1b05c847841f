package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

// kindBytes is qgemm.Bytes. Int32 is 0.
const kindBytes = 2

var spare = argblock.Y[12:]

// eachRow visits the tile's rows in a matrix that is laid out like the output.
func (t *tile) eachRow(start Mem, do func(row int, at Mem)) {
	t.MOVQ(start, RAX)
	t.MOVQ(t.Field("outStride"), RCX)
	for row := range t.rows {
		do(row, Mem{Base: RAX})
		t.ADDQ(RCX, RAX)
	}
}

func (t *tile) finish() {
	words, bytes, done := t.NewLabel("words"), t.NewLabel("bytes"), t.NewLabel("done")
	t.CMPQ(t.Field("kind"), U8(0))
	t.JE(words)
	t.MOVQ(t.Field("bias"), RAX)
	for vector := range vectors {
		t.VMOVUPS(inFrame(frameScale, 0, vector), spare[vector])
		t.VMOVUPS(Mem{Base: RAX, Disp: vector * vectorBytes}, spare[vectors+vector])
	}
	t.eachSum(func(sum VecPhysical, _, vector int) {
		t.VCVTDQ2PS(sum, sum)
		t.VFMADD213PS(spare[vectors+vector], spare[vector], sum)
	})
	t.CMPQ(t.Field("kind"), U8(kindBytes))
	t.JE(bytes)
	t.Place(words)
	t.eachRow(t.out, func(row int, at Mem) {
		for vector := range vectors {
			t.VMOVUPS(sum(row, vector), at.Offset(vector*vectorBytes))
		}
	})
	t.JMP(done)
	t.Place(bytes)
	t.If(t.Field("addend"), t.add)
	t.storeBytes()
	t.Place(done)
}

func (t *tile) broadcast(fields ...string) {
	for i, field := range fields {
		t.VBROADCASTSS(t.Field(field), spare[i])
	}
}

func (t *tile) add() {
	t.broadcast("firstLow", "firstHigh")
	t.eachSum(func(sum VecPhysical, _, _ int) {
		t.VMAXPS(spare[0], sum, sum)
		t.VMINPS(spare[1], sum, sum)
		t.VROUNDPS(U8(0), sum, sum)
	})
	t.broadcast("firstWeight", "addendWeight", "sum")
	reading := func(widen func(Op, Op)) func() {
		return func() {
			t.eachRow(t.addend, func(row int, at Mem) {
				for vector := range vectors {
					widen(at.Offset(8*vector), spare[3])
					t.VCVTDQ2PS(spare[3], spare[3])
					t.VFMADD213PS(spare[2], spare[1], spare[3])
					t.VFMADD213PS(spare[3], spare[0], sum(row, vector))
				}
			})
		}
	}
	t.IfElse(t.Field("addendSigned"), reading(func(from, to Op) { t.VPMOVSXBD(from, to) }), reading(func(from, to Op) { t.VPMOVZXBD(from, to) }))
}

// storeBytes narrows two rows at a time, into the first one's first register.
func (t *tile) storeBytes() {
	t.broadcast("outZero")
	t.VMOVUPS(t.ceiling, spare[1])
	t.eachSum(func(sum VecPhysical, _, _ int) {
		t.VMINPS(sum, spare[1], sum) // a float that is too large would become the lowest integer
		t.VCVTPS2DQ(sum, sum)
	})
	for row := range t.rows {
		t.VPACKSSDW(sum(row, 1), sum(row, 0), sum(row, 0))
		t.VPADDSW(spare[0], sum(row, 0), sum(row, 0))
	}
	t.broadcast("outLow", "outHigh", "outFlip")
	t.VMOVDQU(t.interleaved, spare[3])
	t.eachRow(t.out, func(row int, at Mem) {
		pair := sum(row&^1, 0)
		if row%2 == 1 {
			t.VEXTRACTI128(U8(1), pair, at)
			return
		}
		t.VPACKUSWB(sum(min(row+1, t.rows-1), 0), pair, pair)
		t.VPMAXUB(spare[0], pair, pair)
		t.VPMINUB(spare[1], pair, pair)
		t.VPXOR(spare[2], pair, pair)
		t.VPERMD(pair, spare[3], pair)
		t.VMOVDQU(pair.AsX(), at)
	})
}
