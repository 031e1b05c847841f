package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

var (
	rowStart = []GPPhysical{R8, R9, R10, R11, R12, R13}
	offset   = RAX // of the record's bytes in every row
	weights  = RBX
	counter  = RCX
	places   = RDX
	centres  = RSI
	ahead    = RBP
	frame    = R14 // aligned memory on the stack
	scrap    = R15

	weightVectors = argblock.Y[12:14]
	data, product = Y14, Y15
)

// The frame holds the 32-bit sums while the registers hold 16-bit ones, and then what every tile starts and ends with.
const (
	frameSums  = 0
	frameStart = tileRows * stepBytes
	frameScale = frameStart + stepBytes
	frameBytes = frameScale + stepBytes
)

type tile struct {
	file
	rows                           int
	starts, out, addend, tilesLeft Mem
}

func sum(row, vector int) VecPhysical { return argblock.Y[row*vectors+vector] }

func inFrame(part, row, vector int) Mem {
	return Mem{Base: frame, Disp: part + row*stepBytes + vector*vectorBytes}
}

func (t *tile) eachSum(do func(sum VecPhysical, row, vector int)) {
	for row := range t.rows {
		for vector := range vectors {
			do(sum(row, vector), row, vector)
		}
	}
}

// panel addresses a field of the job's panel, through scrap.
func (t *tile) panel(field string) Mem {
	t.MOVQ(t.Field("panel"), scrap)
	return Mem{Symbol: Symbol{Name: "panel_" + field}, Base: scrap}
}

// A single row waits for memory, so it widens every step and never reads the centres. VNNI needs none.
func (t *tile) centred() bool { return t.rows > 1 && !target.Wide }

func (t *tile) generate() {
	t.Kernel(fmt.Sprintf("gemmU8I8Tile%dx16%s", t.rows, suffix), "tileJob", fmt.Sprintf("multiplies by one panel in tiles of %d by 16.", t.rows))
	t.starts, t.out, t.addend, t.tilesLeft = t.Variable("rows"), t.Variable("out"), t.Variable("addend"), t.Variable("tiles")
	t.LEAQ(t.AllocLocal(frameBytes+stepBytes).Offset(stepBytes-1), frame)
	t.ANDQ(I8(-stepBytes), frame)
	t.MOVQ(t.Field("ahead"), ahead)
	t.prepareColumns()
	t.Repeat("tiles", t.tilesLeft, func() {
		t.MOVQ(t.starts, RAX)
		for i, row := range rowStart[:t.rows] {
			t.MOVQ(t.Field("data"), row)
			t.ADDQ(Mem{Base: RAX, Disp: 8 * i}, row)
		}
		t.ADDQ(U8(8*t.rows), t.starts)
		t.multiply()
		t.finish()
		t.IMUL3Q(U8(t.rows), t.Field("outStride"), RAX)
		t.ADDQ(RAX, t.out)
		t.ADDQ(RAX, t.addend)
	})
	t.Return()
}

func (t *tile) prepareColumns() {
	t.VBROADCASTSS(t.Field("zero"), Y2)
	t.VBROADCASTSS(t.Field("factor"), Y3)
	t.MOVQ(t.Field("offsets"), RAX)
	t.MOVQ(t.Field("scale"), RBX)
	for vector := range vectors {
		at := vector * vectorBytes
		t.VMOVDQU(Mem{Base: RAX, Disp: at}, Y0)
		t.VPMULLD(t.panel("sums").Offset(at), Y2, Y1)
		t.VPSUBD(Y1, Y0, Y0)
		if t.centred() {
			t.VPSUBD(t.panel("centring").Offset(at), Y0, Y0)
		}
		t.VMOVDQA(Y0, inFrame(frameStart, 0, vector))
		t.VMULPS(Mem{Base: RBX, Disp: at}, Y3, Y0)
		t.VMOVDQA(Y0, inFrame(frameScale, 0, vector))
	}
}

// nextPlace reads where a window starts in every row.
func (t *tile) nextPlace(to GPPhysical) {
	t.MOVL(Mem{Base: places}, to.As32())
	t.MOVQ(t.Field("taps"), scrap)
	t.MOVQ(Mem{Base: scrap, Index: to, Scale: 8}, scrap)
	t.MOVL(Mem{Base: places, Disp: 4}, to.As32())
	t.ADDQ(scrap, to)
	t.ADDQ(U8(8), places)
}

// records loops over those of one kind, each of which has some steps of weights.
func (t *tile) records(kind string, steps int, before, body func()) {
	t.MOVQ(t.panel(kind), counter)
	t.If(counter, func() {
		before()
		t.Repeat(kind, counter, func() {
			t.nextPlace(offset)
			body()
			t.PREFETCHT1(Mem{Base: ahead})
			t.ADDQ(t.Field("aheadStep"), ahead)
			t.ADDQ(U32(steps*stepBytes), weights)
		})
	})
}

func (t *tile) multiply() {
	t.MOVQ(t.panel("weights"), weights)
	t.MOVQ(t.panel("places"), places)
	t.MOVQ(t.panel("centres"), centres)
	t.eachSum(func(sum VecPhysical, _, vector int) { t.VMOVDQA(inFrame(frameStart, 0, vector), sum) })
	t.If(t.Field("summed"), func() {
		t.eachSum(func(sum VecPhysical, row, vector int) {
			t.VPADDD(Mem{Base: rowStart[row], Disp: vector * vectorBytes}, sum, sum)
		})
	})
	if target.Wide {
		t.MOVQ(t.panel("groups"), counter)
		t.ORQ(t.panel("patches"), counter)
		t.If(counter, func() { t.withPartials(t.dotRecords) })
	} else {
		t.pairRecords()
	}
	t.records("diagonals", 1, func() { t.VMOVDQU(t.widenHalves, product) }, t.diagonal)
}

// pairRecords multiplies groups and patches where bytes can only be summed in pairs.
func (t *tile) pairRecords() {
	nothing := func() {}
	if t.centred() {
		t.records("groups", groupSteps, func() {
			t.eachSum(func(sum VecPhysical, row, vector int) { t.VMOVDQA(sum, inFrame(frameSums, row, vector)) })
		}, t.group)
	} else {
		t.records("groups", groupSteps, nothing, func() {
			for step := range groupSteps {
				t.step(step)
			}
		})
	}
	t.records("patches", patchSteps, nothing, t.patch)
}

func (t *tile) loadWeights(step int) {
	for vector, w := range weightVectors {
		t.VMOVDQU(Mem{Base: weights, Disp: step*stepBytes + vector*vectorBytes}, w)
	}
}

func (t *tile) products(step int, use func(sum, weights VecPhysical)) {
	t.loadWeights(step)
	for row := range t.rows {
		t.VBROADCASTSS(Mem{Base: rowStart[row], Index: offset, Scale: 1, Disp: step * stepDepth}, data)
		for vector, w := range weightVectors {
			use(sum(row, vector), w)
		}
	}
}

// group adds its steps up in 16 bits. They may wrap around on the way, but the centre brings them back.
func (t *tile) group() {
	t.products(0, func(sum, w VecPhysical) { t.VPMADDUBSW(w, data, sum) })
	for step := 1; step < groupSteps; step++ {
		t.products(step, func(sum, w VecPhysical) {
			t.VPMADDUBSW(w, data, product)
			t.VPADDW(product, sum, sum)
		})
	}
	for vector, centre := range weightVectors {
		t.VMOVDQU(Mem{Base: centres, Disp: vector * vectorBytes}, centre)
	}
	t.VMOVDQU(t.oneWords, data)
	t.eachSum(func(sum VecPhysical, row, vector int) {
		t.VPADDW(weightVectors[vector], sum, sum)
		t.VPMADDWD(data, sum, sum)
		t.VPADDD(inFrame(frameSums, row, vector), sum, sum)
		t.VMOVDQA(sum, inFrame(frameSums, row, vector))
	})
	t.ADDQ(U8(stepBytes), centres)
}

func (t *tile) step(step int) {
	t.products(step, func(sum, w VecPhysical) {
		t.VPMADDUBSW(w, data, product)
		t.VPMADDWD(t.oneWords, product, product)
		t.VPADDD(product, sum, sum)
	})
}

func (t *tile) patch() {
	w, picks, ones := weightVectors[0], weightVectors[1], data
	t.VMOVDQU(t.oneWords, ones)
	for vector := range vectors {
		t.VMOVDQU(Mem{Base: weights, Disp: vector * vectorBytes}, w)
		t.VMOVDQU(Mem{Base: weights, Disp: stepBytes + vector*vectorBytes}, picks)
		for row := range t.rows {
			t.VBROADCASTI128(Mem{Base: rowStart[row], Index: offset, Scale: 1}, product)
			t.VPSHUFB(picks, product, product)
			t.VPMADDUBSW(w, product, product)
			t.VPMADDWD(ones, product, product)
			t.VPADDD(product, sum(row, vector), sum(row, vector))
		}
	}
}

// diagonal interleaves two windows, and widens each column's two bytes to meet its weights.
func (t *tile) diagonal() {
	other, low, high, second := centres, Y12, Y13, Y14
	t.nextPlace(other)
	for row := range t.rows {
		t.VBROADCASTI128(Mem{Base: rowStart[row], Index: offset, Scale: 1}, high)
		t.VBROADCASTI128(Mem{Base: rowStart[row], Index: other, Scale: 1}, second)
		t.VPUNPCKLBW(second, high, low)
		t.VPUNPCKHBW(second, high, high)
		for vector, pairs := range []VecPhysical{low, high} {
			t.VPSHUFB(product, pairs, pairs)
			t.VPMADDWD(Mem{Base: weights, Disp: vector * vectorBytes}, pairs, pairs)
			t.VPADDD(pairs, sum(row, vector), sum(row, vector))
		}
	}
}
