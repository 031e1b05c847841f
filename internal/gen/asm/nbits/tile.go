package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// The layout of the kernel package's runTail.
const tailScale, tailSum, tailBytes = 0, 4, 8

var (
	hasDot = target.Wide || target.AVXVNNI

	input, totals, runsLeft = RBX, RDX, R11
	inputRows               = argblock.Strides{R12, R13, R14}

	// The vector registers that the tallest tile's sums leave.
	weights        = target.Vectors[tileRows*vectors:][:vectors]
	value, product = target.Vectors[(tileRows+1)*vectors], target.Vectors[(tileRows+1)*vectors+1]
)

// tile multiplies a strip by a few rows of signed bytes. The registers hold the sums of one run, and the totals stay in memory.
// Weights are unpacked anew for every tile, on the pipes that dot products leave idle.
type tile struct {
	file
	rows int
}

func sum(row, vector int) VecPhysical { return target.Vectors[row*vectors+vector] }

func (t tile) eachSum(do func(sum VecPhysical, row, vector int)) {
	for row := range t.rows {
		for vector := range vectors {
			do(sum(row, vector), row, vector)
		}
	}
}

// signed says that 128 is taken from the weights, since two products of a whole byte would saturate VPMADDUBSW.
func (t tile) signed() bool { return !hasDot && t.bits == 8 }

func (t tile) generate() (name string) {
	name = fmt.Sprintf("gemmI8U%dTile%dx%d%s", t.bits, t.rows, panels*width, target.DotSuffix())
	t.Kernel(name, "stripJob", "multiplies quantised rows by a strip.")
	t.MOVQ(t.Field("input"), input)
	t.MOVQ(t.Field("totals"), totals)
	t.SetStrides(inputRows, t.Field("inputStride"), 1)
	t.MOVQ(t.Field("bias"), out)
	t.eachSum(func(sum VecPhysical, row, vector int) {
		t.VMOVUPS(vectorAt(out, vector), sum)
		t.VMOVUPS(sum, vectorAt(totals, row*vectors+vector))
	})
	t.eachBlock(panels, func() {
		t.MOVQ(t.Field("blockRuns"), runsLeft)
		t.Repeat("runs", runsLeft, func() {
			t.eachSum(func(sum VecPhysical, _, _ int) { t.clear(sum) })
			if t.signed() {
				t.eachWord(panels, t.signedWord)
			} else {
				t.eachWord(panels, t.word)
			}
			t.addRun()
		})
	})
	t.MOVQ(t.Field("out"), out)
	t.eachSum(func(sum VecPhysical, row, vector int) { // which hold the totals by now
		if row > 0 && vector == 0 {
			t.ADDQ(t.Field("outStride"), out)
		}
		t.VMOVUPS(sum, vectorAt(out, vector))
	})
	t.Return()
	return name
}

// word takes the same bits from every byte of the weights at once.
func (t tile) word() {
	for bit := 0; bit < 8; bit += t.bits {
		if t.bits < 8 {
			t.VMOVUPS(t.constant((1<<t.bits-1)*0x01010101), product)
		}
		for vector, w := range weights {
			t.VMOVUPS(vectorAt(words, vector), w)
			if bit > 0 {
				t.VPSRLW(U8(bit), w, w)
			}
			if t.bits < 8 {
				t.and(product, w, w)
			}
		}
		for row := range t.rows {
			t.VBROADCASTSS(inputRows.At(input, row).Offset(4*bit/t.bits), value)
			for vector, w := range weights {
				if hasDot {
					t.DotBytes(value, w, sum(row, vector))
					continue
				}
				t.VPMADDUBSW(value, w, product)
				t.VPADDW(product, sum(row, vector), sum(row, vector))
			}
		}
	}
	t.ADDQ(U8(4*8/t.bits), input)
}

// signedWord moves the weights' signs to the input, whose bytes are at most 127 in size.
func (t tile) signedWord() {
	w, size := weights[0], weights[1]
	t.VMOVUPS(t.constant(0x00010001), value)
	for vector := range vectors {
		t.VMOVUPS(vectorAt(words, vector), w)
		t.VPXOR(t.constant(0x80808080), w, w)
		t.VPABSB(w, size)
		for row := range t.rows {
			t.VBROADCASTSS(inputRows.At(input, row), product)
			t.VPSIGNB(w, product, product)
			t.VPMADDUBSW(product, size, product)
			t.VPMADDWD(value, product, product)
			t.VPADDD(product, sum(row, vector), sum(row, vector))
		}
	}
	t.ADDQ(U8(4), input)
}

// byRow visits the sums with a field of their row's tail in value.
func (t tile) byRow(field int, do func(sum VecPhysical, row, vector int)) {
	t.eachSum(func(sum VecPhysical, row, vector int) {
		if vector == 0 {
			t.VBROADCASTSS(inputRows.At(input, row).Offset(field), value)
		}
		do(sum, row, vector)
	})
}

// addRun takes the zero points from a run's sums, scales them, and adds them to the totals.
func (t tile) addRun() {
	toFloat := func(sum VecPhysical) {
		if !hasDot && !t.signed() {
			t.VPMADDWD(t.constant(0x00010001), sum, sum)
		}
		t.VCVTDQ2PS(sum, sum)
	}
	accumulate := func(sum VecPhysical, row, vector int) {
		t.VMULPS(value, sum, sum)
		t.VFMADD213PS(vectorAt(totals, row*vectors+vector), weights[vector], sum)
		t.VMOVUPS(sum, vectorAt(totals, row*vectors+vector))
	}
	t.IfElse(t.Field("hasZeros"), func() {
		t.load(zeros, "halfZeros", weights)
		for i := 0; t.signed() && i < len(weights); i++ {
			t.VSUBPS(t.constant(math.Float32bits(128)), weights[i], weights[i])
		}
		t.byRow(tailSum, func(sum VecPhysical, _, vector int) {
			toFloat(sum)
			t.VFNMADD231PS(value, weights[vector], sum)
		})
		t.load(scales, "halfScales", weights)
		t.byRow(tailScale, accumulate)
	}, func() {
		t.load(scales, "halfScales", weights)
		t.byRow(tailScale, func(sum VecPhysical, row, vector int) {
			toFloat(sum)
			if !t.signed() {
				if vector == 0 {
					t.VBROADCASTSS(inputRows.At(input, row).Offset(tailSum), product)
				}
				t.VSUBPS(product, sum, sum)
			}
			accumulate(sum, row, vector)
		})
	})
	t.ADDQ(U8(tailBytes), input)
}
