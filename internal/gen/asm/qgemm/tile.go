package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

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

	// spare are the vector registers that the largest tile's sums leave. A step's weights go in the first.
	spare         = target.Vectors[tileRows*widestStrip*panelVectors:]
	data, product = Y14, Y15
)

// The frame holds what every tile starts and ends with, and the 32-bit sums while the registers hold 16-bit ones.
const (
	frameStart = iota
	frameScale
	frameSums
)

type tile struct {
	file
	rows, panels                   int
	starts, out, addend, tilesLeft Mem
	patched                        Mem // not 0 if any of a wide strip's panels has patches
}

// vectors is the number in a row of the tile.
func (t *tile) vectors() int { return t.panels * panelVectors }

func (t *tile) sum(row, vector int) VecPhysical { return t.partial(row, vector, 0) }

// chains is the number of partial sums in which a small tile's steps take turns, because a dot product takes several cycles.
func (t *tile) chains() int {
	switch sums := t.rows * t.vectors(); {
	case !hasDot || sums >= 10 || 2*sums > len(target.Vectors)-len(spare):
		return 1
	case sums >= 4:
		return 2
	}
	return 4
}

func (t *tile) partial(row, vector, step int) VecPhysical {
	return target.Vectors[(step%t.chains()*t.rows+row)*t.vectors()+vector]
}

// withChains leaves in the sums what the body adds to any of their parts.
func (t *tile) withChains(body func()) {
	each := func(do func(sum, part VecPhysical)) {
		for chain := 1; chain < t.chains(); chain++ {
			t.eachSum(func(sum VecPhysical, row, vector int) { do(sum, t.partial(row, vector, chain)) })
		}
	}
	each(func(_, part VecPhysical) { t.clear(part) })
	body()
	each(func(sum, part VecPhysical) { t.VPADDD(part, sum, sum) })
}

func (t *tile) inFrame(part, row, vector int) Mem {
	return Mem{Base: frame, Disp: (part+row)*t.panels*stepBytes + vector*vectorBytes}
}

func (t *tile) eachSum(do func(sum VecPhysical, row, vector int)) {
	for row := range t.rows {
		for vector := range t.vectors() {
			do(t.sum(row, vector), row, vector)
		}
	}
}

// panel addresses a field of one of the strip's panels, and leaves that panel's address in scrap.
func (t *tile) panel(index int, field string) Mem {
	t.MOVQ(t.Field("panel"), scrap)
	if index > 0 {
		t.ADDQ(U32(index*panelBytes), scrap)
	}
	return Mem{Symbol: Symbol{Name: "panel_" + field}, Base: scrap}
}

// point finds the records whose distance is in a field of a panel.
func (t *tile) point(index int, field string, to GPPhysical) {
	t.MOVQ(t.panel(index, field), to)
	t.ADDQ(scrap, to)
}

// A single row waits for memory, so it widens every step and never reads the centres. A dot product needs none.
func (t *tile) centred() bool { return t.rows > 1 && !hasDot }

func (t *tile) generate() (name string) {
	name = fmt.Sprintf("gemmU8I8Tile%dx%d%s", t.rows, t.panels*width, suffix)
	t.Kernel(name, "tileJob", fmt.Sprintf("multiplies by one strip in tiles of %d by %d.", t.rows, t.panels*width))
	t.starts, t.out, t.addend, t.tilesLeft = t.Variable("rows"), t.Variable("out"), t.Variable("addend"), t.Variable("tiles")
	frameBytes := t.inFrame(frameSums, target.Choose(t.rows, 0), 0).Disp
	t.LEAQ(t.AllocLocal(frameBytes+stepBytes).Offset(stepBytes-1), frame)
	t.ANDQ(I8(-stepBytes), frame)
	t.MOVQ(t.Field("ahead"), ahead)
	if target.Wide {
		t.setMasks()
		t.patched = t.AllocLocal(8)
		t.XORQ(RAX, RAX)
		for panel := range t.panels {
			t.ORQ(t.panel(panel, "patches"), RAX)
		}
		t.MOVQ(RAX, t.patched)
	}
	t.prepareColumns()
	t.Repeat("tiles", t.tilesLeft, func() {
		t.MOVQ(t.starts, RAX)
		for i, row := range rowStart[:t.rows] {
			t.MOVQ(t.Field("data"), row)
			t.ADDQ(Mem{Base: RAX, Disp: 8 * i}, row)
		}
		t.ADDQ(U8(8*t.rows), t.starts)
		t.eachSum(func(sum VecPhysical, row, vector int) {
			if row == 0 {
				t.VMOVAPS(t.inFrame(frameStart, 0, vector), sum)
			} else {
				t.VMOVAPS(t.sum(0, vector), sum)
			}
		})
		t.IfElse(t.Field("summed"), func() {
			t.eachSum(func(sum VecPhysical, row, vector int) {
				t.VPADDD(Mem{Base: rowStart[row], Disp: vector * vectorBytes}, sum, sum)
			})
		}, t.multiply)
		t.finish()
	})
	t.Return()
	return name
}

func (t *tile) prepareColumns() {
	start, term, zero, factor := target.Vectors[0], target.Vectors[1], target.Vectors[2], target.Vectors[3]
	t.VBROADCASTSS(t.Field("zero"), zero)
	t.VBROADCASTSS(t.Field("factor"), factor)
	t.MOVQ(t.Field("offsets"), RAX)
	t.MOVQ(t.Field("scale"), RBX)
	for vector := range t.vectors() {
		at, panel, within := vector*vectorBytes, vector/panelVectors, vector%panelVectors*vectorBytes
		t.VMOVUPS(Mem{Base: RAX, Disp: at}, start)
		t.VPMULLD(t.panel(panel, "sums").Offset(within), zero, term)
		t.VPSUBD(term, start, start)
		if t.centred() {
			t.IfElse(t.Field("summed"), func() {}, func() { t.VPSUBD(t.panel(panel, "centring").Offset(within), start, start) })
		}
		t.VMOVAPS(start, t.inFrame(frameStart, 0, vector))
		t.VMULPS(Mem{Base: RBX, Disp: at}, factor, term)
		t.VMOVAPS(term, t.inFrame(frameScale, 0, vector))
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

func window(row int) Mem { return Mem{Base: rowStart[row], Index: offset, Scale: 1} }

// prefetch does its share for one record of each of some panels.
func (t *tile) prefetch(panels int) {
	for range panels * target.Choose(1, 2) {
		t.PREFETCHT1(Mem{Base: ahead})
		t.ADDQ(t.Field("aheadStep"), ahead)
	}
}

// records loops over those of one kind, each of which has some steps of weights.
func (t *tile) records(kind string, steps int, before, body func()) {
	t.MOVQ(t.panel(0, kind), counter)
	t.If(counter, func() {
		before()
		t.Repeat(kind, counter, func() {
			t.nextPlace(offset)
			body()
			if kind != "diagonals" { // whose weights are few
				t.prefetch(t.panels)
			}
			t.ADDQ(U32(steps*t.panels*stepBytes), weights)
		})
	})
}

func (t *tile) multiply() {
	nothing := func() {}
	t.point(0, "weights", weights)
	t.point(0, "places", places)
	if t.centred() {
		t.records("groups", groupSteps, func() {
			t.point(0, "centres", centres)
			t.eachSum(func(sum VecPhysical, row, vector int) { t.VMOVAPS(sum, t.inFrame(frameSums, row, vector)) })
		}, t.centredGroup)
	} else {
		t.withChains(func() { t.records("groups", groupSteps, nothing, t.group) })
	}
	if target.Wide {
		t.records("diagonals", 1, nothing, t.wideDiagonal)
		t.If(t.patched, t.widePatches)
		return
	}
	t.records("patches", patchSteps, nothing, t.patch)
	t.records("diagonals", 1, func() { t.VMOVDQU(t.widenHalves, product) }, t.diagonal)
}

// products brings one step of weights together with four bytes of each row.
func (t *tile) products(step int, start func(row int) Mem, use func(weights, data, sum VecPhysical)) {
	for vector, w := range spare[:t.vectors()] {
		t.VMOVUPS(Mem{Base: weights, Disp: step*t.panels*stepBytes + vector*vectorBytes}, w)
	}
	for row := range t.rows {
		bytes := target.Choose[VecPhysical](data, wideData[row%2])
		t.VBROADCASTSS(start(row).Offset(step*stepDepth), bytes)
		for vector, w := range spare[:t.vectors()] {
			use(w, bytes, t.partial(row, vector, step))
		}
	}
}

// dotBytes may overwrite product.
func (t *tile) dotBytes(ones Op) func(weights, data, sum VecPhysical) {
	return func(weights, data, sum VecPhysical) {
		if hasDot {
			t.DotBytes(weights, data, sum)
			return
		}
		t.VPMADDUBSW(weights, data, product)
		t.VPMADDWD(ones, product, product)
		t.VPADDD(product, sum, sum)
	}
}

// dotWords may overwrite product.
func (t *tile) dotWords(weights Op, data, sum, product VecPhysical) {
	if hasDot {
		t.DotWords(weights, data, sum)
		return
	}
	t.VPMADDWD(weights, data, product)
	t.VPADDD(product, sum, sum)
}

// group sums in 32 bits. AVX-512 skips the steps that have no weights, of which a first layer has many.
func (t *tile) group() {
	done, left := t.NewLabel("grouped"), scrap.As32()
	if target.Wide {
		t.MOVL(t.Field("runBytes"), left)
		t.SUBL(Mem{Base: places, Disp: -4}, left)
	}
	for step := range groupSteps {
		if target.Wide && step > 0 {
			t.CMPL(left, U8(step*stepDepth))
			t.JLE(done)
		}
		t.products(step, window, t.dotBytes(t.oneWords))
	}
	t.Place(done)
}

// centredGroup adds its steps up in 16 bits. They may wrap around on the way, but the centre brings them back.
func (t *tile) centredGroup() {
	t.products(0, window, func(w, data, sum VecPhysical) { t.VPMADDUBSW(w, data, sum) })
	for step := 1; step < groupSteps; step++ {
		t.products(step, window, func(w, data, sum VecPhysical) {
			t.VPMADDUBSW(w, data, product)
			t.VPADDW(product, sum, sum)
		})
	}
	for vector, centre := range spare[:panelVectors] {
		t.VMOVDQU(Mem{Base: centres, Disp: vector * vectorBytes}, centre)
	}
	t.VMOVDQU(t.oneWords, data)
	t.eachSum(func(sum VecPhysical, row, vector int) {
		t.VPADDW(spare[vector], sum, sum)
		t.VPMADDWD(data, sum, sum)
		t.VPADDD(t.inFrame(frameSums, row, vector), sum, sum)
		t.VMOVDQA(sum, t.inFrame(frameSums, row, vector))
	})
	t.ADDQ(U8(stepBytes), centres)
}

func (t *tile) patch() {
	w, picks, ones := spare[0], spare[1], data
	t.VMOVDQU(t.oneWords, ones)
	for vector := range panelVectors {
		t.VMOVDQU(Mem{Base: weights, Disp: vector * vectorBytes}, w)
		t.VMOVDQU(Mem{Base: weights, Disp: stepBytes + vector*vectorBytes}, picks)
		for row := range t.rows {
			t.VBROADCASTI128(window(row), product)
			t.VPSHUFB(picks, product, product)
			t.dotBytes(ones)(w, product, t.sum(row, vector))
		}
	}
}

// diagonal interleaves two windows, and widens each column's two bytes to meet its weights.
func (t *tile) diagonal() {
	other, low, high, second := centres, Y12, Y13, Y14
	t.nextPlace(other)
	for row := range t.rows {
		t.VBROADCASTI128(window(row), high)
		t.VBROADCASTI128(Mem{Base: rowStart[row], Index: other, Scale: 1}, second)
		t.VPUNPCKLBW(second, high, low)
		t.VPUNPCKHBW(second, high, high)
		for vector, pairs := range []VecPhysical{low, high} {
			t.VPSHUFB(product, pairs, pairs)
			t.dotWords(Mem{Base: weights, Disp: vector * vectorBytes}, pairs, t.sum(row, vector), pairs)
		}
	}
}
