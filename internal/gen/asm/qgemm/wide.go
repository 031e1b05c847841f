package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// With AVX-512 a panel is one vector, and a tile is up to 6 rows by 4 panels: 24 sums, and 10 loads for 24 dot products.
var (
	// The columns that exist: all of them, and those of the last panel.
	stripMask, lastMask = K1, K2

	wideData = []VecPhysical{Z28, Z29}
	// postponed counts the bytes of sums that wait for their epilogue.
	postponed = RSI
)

func (t *tile) setMasks() {
	t.MOVQ(t.Field("columns"), RCX)
	t.MOVQ(I32(-1), RAX)
	t.BZHIQ(RCX, RAX, RAX)
	t.KMOVQ(RAX, stripMask)
	t.KSHIFTRQ(U8(width*(t.panels-1)), stripMask, lastMask)
}

// prefetchBelow asks for the lines that the epilogue of the next tile will touch below the row at AX.
// They are too far apart for the processor to foresee.
func (e epilogue) prefetchBelow(lines int) {
	if !target.Wide {
		return
	}
	e.IMUL3Q(U8(2*e.rows), e.Field("outStride"), scrap)
	for line := range lines {
		e.PREFETCHT0(Mem{Base: RAX, Index: scrap, Scale: 1, Disp: line * stepBytes})
	}
}

// A tile's sums wait in the frame, and their rows are finished between the groups of the next tile.
// The epilogue's conversions and shuffles then run on the pipes that dot products leave idle.
func (t *tile) postponeSums() {
	t.finishPostponed()
	t.eachSum(func(sum VecPhysical, row, vector int) { t.VMOVAPS(sum, t.inFrame(frameSums, row, vector)) })
	t.MOVQ(U32(t.rows*t.panels*stepBytes), postponed)
}

func (t *tile) finishPostponedRow() {
	values := spare[:t.panels]
	t.MOVQ(frame, RAX)
	t.SUBQ(postponed, RAX)
	for vector, value := range values {
		t.VMOVAPS(Mem{Base: RAX, Disp: t.inFrame(frameSums, t.rows, vector).Disp}, value)
	}
	epilogue{t, [][]VecPhysical{values}, spare[widestStrip:]}.generate()
	t.SUBQ(U32(t.panels*stepBytes), postponed)
}

func (t *tile) finishPostponed() {
	t.If(postponed, func() {
		top := t.NewLabel("rows")
		t.Place(top)
		t.finishPostponedRow()
		t.JNE(top)
	})
}

// widePatches takes the panels one by one, since each has its own.
func (t *tile) widePatches() {
	w, picks := spare[0], spare[1]
	for panel := range t.panels {
		t.MOVQ(t.panel(panel, "patches"), counter)
		t.If(counter, func() {
			t.point(panel, "patchWeights", weights)
			t.point(panel, "patchPlaces", places)
			t.Repeat("patches", counter, func() {
				t.nextPlace(offset)
				t.VMOVUPS(Mem{Base: weights}, w)
				t.VMOVUPS(Mem{Base: weights, Disp: stepBytes}, picks)
				for row := range t.rows {
					t.VBROADCASTI32X4(window(row), wideData[0])
					t.VPSHUFB(picks, wideData[0], wideData[0])
					t.DotBytes(w, wideData[0], t.sum(row, panel))
				}
				t.prefetch(1)
				t.ADDQ(U32(patchSteps*stepBytes), weights)
			})
		})
	}
}

// wideDiagonal transposes two windows so that unpacking within lanes leaves each column's two bytes in its own place.
func (t *tile) wideDiagonal() {
	other, first, second, pairs, words, zero, order := ahead, Z24, Z25, Z26, Z27, Z30, Z31
	t.clear(zero)
	t.VMOVUPS(t.transposition, order)
	t.nextPlace(other)
	for row := range t.rows {
		for i, bytes := range []VecPhysical{first, second} {
			t.VMOVDQU8_Z(Mem{Base: rowStart[row], Index: []Register{offset, other}[i], Scale: 1}, stripMask, bytes)
			t.VPERMD(bytes, order, bytes)
		}
		unpack := []func(...Op){t.VPUNPCKLBW, t.VPUNPCKHBW}
		for panel := range t.panels {
			if panel%2 == 0 {
				unpack[panel/2](second, first, pairs)
			}
			unpack[panel%2](zero, pairs, words)
			t.DotWords(Mem{Base: weights, Disp: panel * stepBytes}, words, t.sum(row, panel))
		}
	}
}

// storeWideBytes narrows each row into its first register.
func (e epilogue) storeWideBytes() {
	e.eachRow(e.out, func(row int, at Mem) {
		of := func(panel int) VecPhysical { return e.values[row][min(panel, e.panels-1)] }
		e.broadcast("outZero", "outLow", "outHigh")
		for panel := 0; panel < e.panels; panel += 2 {
			e.VPACKSSDW(of(panel+1), of(panel), of(panel))
			e.VPADDSW(e.spare[0], of(panel), of(panel))
		}
		bytes := of(0)
		e.VPACKUSWB(of((e.panels-1)&^1), bytes, bytes)
		e.VPMAXUB(e.spare[1], bytes, bytes)
		e.VPMINUB(e.spare[2], bytes, bytes)
		e.VPXORD_BCST(e.Field("outFlip"), bytes, bytes)
		e.VMOVUPS(e.transposition, e.spare[3])
		e.VPERMD(bytes, e.spare[3], bytes)
		e.VMOVDQU8(bytes, stripMask, at)
		e.prefetchBelow(1)
	})
}
