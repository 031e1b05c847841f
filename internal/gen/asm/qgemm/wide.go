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
)

func (t *tile) setMasks() {
	t.MOVQ(t.Field("columns"), RCX)
	t.MOVQ(I32(-1), RAX)
	t.BZHIQ(RCX, RAX, RAX)
	t.KMOVQ(RAX, stripMask)
	t.KSHIFTRQ(U8(width*(t.panels-1)), stripMask, lastMask)
}

// prefetchBelow asks for the lines that a later tile will touch below the row at AX, at the distance in scrap.
// They are too far apart for the processor to foresee.
func (t *tile) prefetchBelow(lines int) {
	for line := range target.Choose(0, lines) {
		t.PREFETCHT0(Mem{Base: RAX, Index: scrap, Scale: 1, Disp: line * stepBytes})
	}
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
	other, first, second, pairs, zero, order := centres, spare[0], spare[1], spare[2], spare[3], spare[4]
	var w []Op
	for panel := range t.panels {
		w = append(w, Mem{Base: weights, Disp: panel * stepBytes})
		if held := 5 + panel; held < len(spare) {
			t.VMOVUPS(w[panel], spare[held])
			w[panel] = spare[held]
		}
	}
	t.clear(zero)
	t.VMOVUPS(t.transposition, order)
	t.nextPlace(other)
	for row := range t.rows {
		for i, bytes := range []VecPhysical{first, second} {
			t.VMOVDQU8_Z(Mem{Base: rowStart[row], Index: []Register{offset, other}[i], Scale: 1}, stripMask, bytes)
			t.VPERMD(bytes, order, bytes)
		}
		t.VPUNPCKLBW(second, first, pairs)
		if t.panels > 2 {
			t.VPUNPCKHBW(second, first, first)
		}
		for panel := range t.panels {
			[]func(...Op){t.VPUNPCKLBW, t.VPUNPCKHBW}[panel%2](zero, []VecPhysical{pairs, first}[panel/2], second)
			t.DotWords(w[panel], second, t.sum(row, panel))
		}
	}
}

// storeWideBytes narrows each row into its first register. If it only saturates, packing is all that it takes.
func (t *tile) storeWideBytes(saturates bool) {
	zero, low, high, flip, order := spare[0], spare[1], spare[2], spare[3], spare[4]
	if !saturates {
		t.broadcast("outZero", "outLow", "outHigh", "outFlip")
	}
	t.VMOVUPS(t.transposition, order)
	t.eachRow(t.out, func(row int, at Mem) {
		of := func(panel int) VecPhysical { return t.sum(row, min(panel, t.panels-1)) }
		for panel := range t.panels {
			t.VCVTPS2DQ(of(panel), of(panel))
		}
		for panel := 0; panel < t.panels; panel += 2 {
			t.VPACKSSDW(of(panel+1), of(panel), of(panel))
			if !saturates {
				t.VPADDSW(zero, of(panel), of(panel))
			}
		}
		bytes := of(0)
		t.VPACKUSWB(of((t.panels-1)&^1), bytes, bytes)
		if !saturates {
			t.VPMAXUB(low, bytes, bytes)
			t.VPMINUB(high, bytes, bytes)
			t.VPXORD(flip, bytes, bytes)
		}
		t.VPERMD(bytes, order, bytes)
		t.VMOVDQU8(bytes, stripMask, at)
		t.prefetchBelow(1)
	})
}
