package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// With VNNI a row of a tile is one vector. Its partial sums stay in the registers that AVX2 lacks, and
// are added to AVX2's sums at the end, so that both start and finish a tile with the same code.
var (
	suffix = target.Choose("AVX2", "AVX512VNNI")

	partials                         = []VecPhysical{Z16, Z17, Z18, Z19, Z20, Z21, Z22, Z23, Z24, Z25, Z26, Z27}
	wideWeights, widePicks, wideData = Z28, Z29, Z30
)

// chains is the number of partial sums in a row. Steps take turns, because a dot product takes several cycles.
func (t *tile) chains() int {
	if t.rows*groupSteps <= len(partials) {
		return groupSteps
	}
	return 2
}

func (t *tile) partial(row, step int) VecPhysical { return partials[row*t.chains()+step%t.chains()] }

// withPartials adds what the body accumulates to the tile's sums, where AVX2 has it already.
func (t *tile) withPartials(body func()) {
	if !target.Wide {
		body()
		return
	}
	for _, partial := range partials[:t.rows*t.chains()] {
		t.VPXORD(partial.AsX(), partial.AsX(), partial.AsX())
	}
	body()
	for row := range t.rows {
		total := t.partial(row, 0)
		for chain := 1; chain < t.chains(); chain++ {
			t.VPADDD(t.partial(row, chain), total, total)
		}
		t.VPADDD(total.AsY(), sum(row, 0), sum(row, 0))
		t.VEXTRACTI64X4(U8(1), total, total.AsY())
		t.VPADDD(total.AsY(), sum(row, 1), sum(row, 1))
	}
}

// dotStep multiplies one step of weights by four bytes of each row.
func (t *tile) dotStep(step int, dot func(...Op), start func(row int) Mem) {
	t.VMOVDQU32(Mem{Base: weights, Disp: step * stepBytes}, wideWeights)
	for row := range t.rows {
		t.VBROADCASTSS(start(row).Offset(step*stepDepth), wideData)
		dot(wideWeights, wideData, t.partial(row, step))
	}
}

func (t *tile) dotRecords() {
	window := func(row int) Mem { return Mem{Base: rowStart[row], Index: offset, Scale: 1} }
	nothing := func() {}
	t.records("groups", groupSteps, nothing, func() {
		for step := range groupSteps {
			t.dotStep(step, t.VPDPBUSD, window)
		}
	})
	t.records("patches", patchSteps, nothing, func() {
		t.VMOVDQU32(Mem{Base: weights}, wideWeights)
		t.VMOVDQU32(Mem{Base: weights, Disp: stepBytes}, widePicks)
		for row := range t.rows {
			t.VBROADCASTI32X4(window(row), wideData)
			t.VPSHUFB(widePicks, wideData, wideData)
			t.VPDPBUSD(wideWeights, wideData, t.partial(row, 0))
		}
	})
}
