package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

// An interleaved tile of A holds one vector from each of its rows, then the next from each, and so on.
const fewestInterleavedRows = 4

var tileOfA, groupOfA = R8, R9

func interleavedKernels(f *argblock.File) {
	for vectors := 1; vectors <= tileVectors; vectors++ {
		for rows := fewestInterleavedRows; rows <= tileRows; rows++ {
			(&tile{File: f, format: float32Format, rows: rows, vectors: vectors, interleaved: true}).generate()
		}
	}
	interleave(f)
}

func (t *tile) multiplyInterleaved() {
	resume := func(ragged bool) {
		if ragged {
			t.SetMask("columns")
		}
		t.eachRow(t.c, "strideC", func(row int, at Mem) {
			for vector := range t.vectors {
				t.load(at, vector, ragged, t.sum(row, vector))
			}
		})
	}
	t.IfElse(t.Field("resume"), func() {
		t.IfElse(t.Field("mask"), func() { resume(true) }, func() { resume(false) })
	}, t.clearSums)
	t.MOVQ(t.panelStart, panel)
	t.MOVQ(tileOfA, groupOfA)
	t.MOVQ(t.Field("depth"), counter)
	t.SHRQ(U8(3), counter)
	t.If(counter, func() {
		t.Repeat("groups", counter, func() {
			for step := range lanes {
				t.step(step)
			}
			t.prefetchAhead(ahead, aheadGap, aheadStep)
			t.ADDQ(U32(t.rows*vectorBytes), groupOfA)
			t.ADDQ(U32(lanes*panelBytes), panel)
		})
	})
	t.MOVQ(t.Field("depth"), counter)
	t.ANDQ(U8(lanes-1), counter)
	t.If(counter, func() {
		t.Repeat("steps", counter, func() {
			t.step(0)
			t.ADDQ(U8(4), groupOfA)
			t.ADDQ(U8(panelBytes), panel)
		})
	})
}

func interleave(f *argblock.File) {
	f.Kernel("interleaveF32x8AVX2", "packJob", "copies the whole vectors of a tile's rows, one from each in turn.")
	f.MOVQ(f.Field("source"), source)
	f.MOVQ(f.Field("target"), packed)
	f.MOVQ(f.Field("stride"), stride)
	f.MOVQ(f.Field("vectors"), R8)
	f.MOVQ(f.Field("rows"), R9)
	f.IMULQ(stride, R9)
	f.Repeat("vectors", R8, func() {
		f.MOVQ(source, RAX)
		f.MOVQ(f.Field("rows"), counter)
		f.Repeat("rows", counter, func() {
			f.VMOVUPS(Mem{Base: RAX}, Y0)
			f.VMOVUPS(Y0, Mem{Base: packed})
			f.PREFETCHT1(Mem{Base: RAX, Index: R9, Scale: 1}) // the next tile
			f.PREFETCHT0(Mem{Base: packed, Disp: 1024})
			f.ADDQ(stride, RAX)
			f.ADDQ(U8(vectorBytes), packed)
		})
		f.ADDQ(U8(vectorBytes), source)
	})
	f.Return()
}
