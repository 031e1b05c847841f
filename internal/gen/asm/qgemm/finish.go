package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// kindBytes is qgemm.Bytes. Int32 is 0.
const kindBytes = 2

// epilogue turns some rows of sums, which are in registers, into the next rows of the output.
type epilogue struct {
	*tile
	values [][]VecPhysical // by row
	spare  []VecPhysical   // four
}

func (e epilogue) each(do func(value VecPhysical, vector int)) {
	for _, row := range e.values {
		for vector, value := range row {
			do(value, vector)
		}
	}
}

// eachRow visits the rows in a matrix that is laid out like the output.
func (e epilogue) eachRow(start Mem, do func(row int, at Mem)) {
	e.MOVQ(start, RAX)
	for row := range e.values {
		if row > 0 {
			e.ADDQ(e.Field("outStride"), RAX)
		}
		do(row, Mem{Base: RAX})
	}
}

// masked lists the operands of a move that, with AVX-512, leaves out the columns that do not exist.
func (e epilogue) masked(vector int, from, to Op) []Op {
	if target.Wide && vector == e.vectors()-1 {
		return []Op{from, lastMask, to}
	}
	return []Op{from, to}
}

func (e epilogue) generate() {
	words, bytes, done := e.NewLabel("words"), e.NewLabel("bytes"), e.NewLabel("done")
	e.CMPQ(e.Field("kind"), U8(0))
	e.JE(words)
	e.MOVQ(e.Field("bias"), RAX)
	for vector := range e.vectors() {
		e.VMOVAPS(e.inFrame(frameScale, 0, vector), e.spare[0])
		e.VMOVUPS(Mem{Base: RAX, Disp: vector * vectorBytes}, e.spare[1])
		for _, row := range e.values {
			e.VCVTDQ2PS(row[vector], row[vector])
			e.VFMADD213PS(e.spare[1], e.spare[0], row[vector])
		}
	}
	e.CMPQ(e.Field("kind"), U8(kindBytes))
	e.JE(bytes)
	e.Place(words)
	e.eachRow(e.out, func(row int, at Mem) {
		for vector, value := range e.values[row] {
			e.VMOVUPS(e.masked(vector, value, at.Offset(vector*vectorBytes))...)
		}
		e.prefetchBelow(e.panels)
	})
	e.JMP(done)
	e.Place(bytes)
	e.If(e.Field("addend"), e.add)
	e.If(e.Field("unbounded"), func() { // a float that is too large would become the lowest integer
		e.VBROADCASTSS(e.ceiling, e.spare[0])
		e.each(func(value VecPhysical, _ int) { e.VMINPS(value, e.spare[0], value) })
	})
	e.each(func(value VecPhysical, _ int) { e.VCVTPS2DQ(value, value) })
	target.Choose(e.storeBytes, e.storeWideBytes)()
	e.Place(done)
	e.IMUL3Q(U8(len(e.values)), e.Field("outStride"), RAX)
	e.ADDQ(RAX, e.out)
	e.ADDQ(RAX, e.addend)
}

func (e epilogue) broadcast(fields ...string) {
	for i, field := range fields {
		e.VBROADCASTSS(e.Field(field), e.spare[i])
	}
}

func (e epilogue) add() {
	e.broadcast("firstLow", "firstHigh")
	e.each(func(value VecPhysical, _ int) {
		e.VMAXPS(e.spare[0], value, value)
		e.VMINPS(e.spare[1], value, value)
		if target.Wide {
			e.VRNDSCALEPS(U8(0), value, value)
		} else {
			e.VROUNDPS(U8(0), value, value)
		}
	})
	e.broadcast("firstWeight", "addendWeight", "sum")
	second := e.spare[3]
	reading := func(widen func(...Op)) func() {
		return func() {
			e.eachRow(e.addend, func(row int, at Mem) {
				for vector, value := range e.values[row] {
					e.clearIfMerged(vector, second)
					widen(e.masked(vector, at.Offset(target.Lanes*vector), second)...)
					e.VCVTDQ2PS(second, second)
					e.VFMADD213PS(e.spare[2], e.spare[1], second)
					e.VFMADD213PS(second, e.spare[0], value)
				}
				e.prefetchBelow(1)
			})
		}
	}
	e.IfElse(e.Field("addendSigned"), reading(e.VPMOVSXBD), reading(e.VPMOVZXBD))
}

// clearIfMerged keeps a masked load from waiting for the register's last value.
func (e epilogue) clearIfMerged(vector int, register VecPhysical) {
	if target.Wide && vector == e.vectors()-1 {
		e.clear(register)
	}
}

// storeBytes narrows two rows at a time, into the first one's first register.
func (e epilogue) storeBytes() {
	e.broadcast("outZero")
	for _, row := range e.values {
		e.VPACKSSDW(row[1], row[0], row[0])
		e.VPADDSW(e.spare[0], row[0], row[0])
	}
	e.broadcast("outLow", "outHigh", "outFlip")
	e.VMOVDQU(e.interleaved, e.spare[3])
	e.eachRow(e.out, func(row int, at Mem) {
		pair := e.values[row&^1][0]
		if row%2 == 1 {
			e.VEXTRACTI128(U8(1), pair, at)
			return
		}
		e.VPACKUSWB(e.values[min(row+1, len(e.values)-1)][0], pair, pair)
		e.VPMAXUB(e.spare[0], pair, pair)
		e.VPMINUB(e.spare[1], pair, pair)
		e.VPXOR(e.spare[2], pair, pair)
		e.VPERMD(pair, e.spare[3], pair)
		e.VMOVDQU(pair.AsX(), at)
	})
}
