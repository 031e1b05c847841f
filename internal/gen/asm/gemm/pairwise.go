package main

import (
	"fmt"
	"strings"

	. "github.com/mmcloughlin/avo/operand"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

// Winograd's inner product takes two steps along K with one multiplication and two additions:
//
//	(a₀ + b₁)·(a₁ + b₀) = a₀·b₀ + a₁·b₁ + a₀·a₁ + b₀·b₁
//
// The last two terms belong to a row or a column alone, so they are summed once, when those are rounded. In integers
// this is exact. With two rows in three taken so, multiplications and additions are equally many.
var pairwiseFormat = &format{
	name: "I16Pairwise", elementBytes: 2, scaled: true, pairwise: true, multiplyAdd: int16Format.multiplyAdd,
}

// pairwiseTiles generates the tall and wide tiles, and returns the Go declaration that lists them by rows-1 and panels-2.
func pairwiseTiles(f *argblock.File) string {
	var list strings.Builder
	fmt.Fprintf(&list, "var pairwise%s = [][]func(*blockJob){\n", suffix)
	for rows := streamedRows + 1; rows <= tileRows; rows++ {
		fmt.Fprintf(&list, "%d: {", rows-1)
		for panels := 2; panels <= mostVectors && (rows+2)*panels+4 <= len(vectorRegisters); panels++ {
			list.WriteString(newTile(f, pairwiseFormat, rows, panels).generate() + ", ")
		}
		list.WriteString("},\n")
	}
	return list.String() + "}\n"
}

// isPlain says which rows of a pairwise tile are multiplied in the usual way.
func (t *tile) isPlain(row int) bool { return row%3 == 1 }

// startPairwise starts the sums from what the rows and columns would otherwise add, negated.
func (t *tile) startPairwise() {
	columnTerms := vectorRegisters[t.rows*t.vectors:][:t.vectors]
	t.MOVQ(t.panelStart, panel)
	for vector, terms := range columnTerms {
		t.VMOVUPS(inB(-1, vector), terms)
	}
	t.MOVQ(t.rowScales, counter)
	t.ADDQ(t.Field("rowTermsAt"), counter)
	for row := range t.rows {
		for vector, terms := range columnTerms {
			if sum := t.sum(row, vector); t.isPlain(row) {
				t.VXORPS(sum.AsX(), sum.AsX(), sum.AsX())
			} else {
				t.VPADDD_BCST(Mem{Base: counter, Disp: 4 * row}, terms, sum)
			}
		}
	}
}

// twoSteps takes a step and the next.
func (t *tile) twoSteps(step int) {
	free := vectorRegisters[t.rows*t.vectors:]
	a, factors, b := free[0:2], free[2:4], free[4:]
	for i := range 2 * t.vectors {
		t.VMOVUPS(inB(step+i/t.vectors, i%t.vectors), b[i])
	}
	for row := range t.rows {
		t.VBROADCASTSS(t.inA(step, row), a[0])
		t.VBROADCASTSS(t.inA(step+1, row), a[1])
		if t.isPlain(row) {
			for i := range 2 * t.vectors {
				t.DotWords(b[i], a[i/t.vectors], t.sum(row, i%t.vectors))
			}
			continue
		}
		for vector := range t.vectors {
			t.VPADDW(b[t.vectors+vector], a[0], factors[0])
			t.VPADDW(b[vector], a[1], factors[1])
			t.DotWords(factors[0], factors[1], t.sum(row, vector))
		}
	}
}
