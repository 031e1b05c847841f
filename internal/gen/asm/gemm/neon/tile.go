package main

import (
	"fmt"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

// The tallest tile fills the registers: 24 sums, four steps of each of its 6 rows of A, and a pair
// from B. That pair is overwritten at once, which costs nothing on a core that renames registers.
var (
	valuesOfA = Vectors(24, 30)
	pairOfB   = Vectors(30, 32)
	spare     = Vectors(24, 32) // in the epilogue
)

// format is an element type, with the instruction that multiplies a vector of it by one lane and adds.
type format struct {
	name        string
	multiplyAdd *Form
}

// tile generates the kernel for one tile size. The kernel walks down the rows of a block of C and,
// for each tile of rows, across its panels.
type tile struct {
	*File
	format        format
	rows, vectors int

	a, c, residual, rowOffsets, panelStart R

	rowOfA, panel   []R
	depth           R // byte offset into every row of A
	column          R // byte offset of the tile in a row of C
	lastLanes       R // of a row's last vector
	counter, cursor R
	tap             R

	ahead, aheadStep, aheadGap R // a tile that spans several panels prefetches nothing
}

func (t *tile) wide() bool { return t.vectors > tileVectors }

func (t *tile) sums() []V { return Vectors(0, t.rows*t.vectors) }

func (t *tile) rowOfSums(row int) []V { return t.sums()[row*t.vectors:][:t.vectors] }

func (t *tile) generate() {
	t.Kernel(fmt.Sprintf("gemm%sTile%dx%dNEON", t.format.name, t.rows, t.vectors*lanes), "blockJob",
		fmt.Sprintf("multiplies a block in tiles of %d by %d.", t.rows, t.vectors*lanes))
	t.a, t.c, t.residual, t.rowOffsets = t.Variable("a"), t.Variable("c"), t.Variable("residual"), t.Variable("rowOffsets")
	t.rowOfA, t.panel = t.Registers(t.rows), t.Registers(max(t.vectors/tileVectors, 1))
	t.panelStart, t.depth, t.column, t.counter, t.tap = t.Register(), t.Register(), t.Register(), t.Register(), t.Register()
	t.cursor = t.depth
	if !t.wide() {
		t.ahead, t.aheadStep, t.aheadGap = t.Variable("ahead"), t.Variable("aheadStep"), t.Variable("aheadGap")
		t.lastLanes = t.Variable("columns")
		t.Go("SUB", (t.vectors-1)*lanes, t.lastLanes)
	}
	panelsLeft := t.Register()
	t.Repeat("rows", t.Variable("tiles"), func() {
		t.findRows()
		t.Get(t.Field("b"), t.panelStart)
		t.Get("ZR", t.column)
		t.Repeat("panels", t.Get(t.Field("panels"), panelsLeft), func() {
			t.prefetchOutput()
			t.multiply()
			t.finish()
			t.Go("ADD", len(t.panel)*panelBytes, t.column)
		})
		t.Advance(t.c, "strideC", uint(t.rows))
		t.If(t.residual, func() { t.Advance(t.residual, "strideResidual", uint(t.rows)) })
	})
	t.Go("RET")
}

func (t *tile) findRows() {
	t.IfElse(t.rowOffsets, func() {
		for i, row := range t.rowOfA {
			t.Go("ADD", t.Get(t.rowOffsets.At(8*i), row).Times(4), t.a, row)
		}
		t.Go("ADD", 8*t.rows, t.rowOffsets)
	}, func() {
		t.Get(t.Field("strideA"), Temp)
		for _, row := range t.rowOfA {
			t.Get(t.a, row)
			t.Go("ADD", Temp, t.a)
		}
	})
}

// eachRow points the cursor to the tile's rows in a matrix shaped like C.
func (t *tile) eachRow(start R, stride string, do func(sums []V)) {
	t.Go("ADD", t.column, start, t.cursor)
	t.Get(t.Field(stride), t.counter)
	for row := range t.rows {
		if row > 0 {
			t.Go("ADD", t.counter, t.cursor)
		}
		do(t.rowOfSums(row))
	}
}

func (t *tile) prefetchOutput() {
	last := t.cursor.At(t.vectors*VectorBytes - 8)
	t.eachRow(t.c, "strideC", func([]V) { t.Go("PRFM", last, "PSTL1KEEP") })
	t.If(t.residual, func() { t.eachRow(t.residual, "strideResidual", func([]V) { t.Go("PRFM", last, "PLDL1KEEP") }) })
}

// multiply sums in the order of K, with one rounding a step, whatever the tile's size.
func (t *tile) multiply() {
	t.Clear(t.sums()...)
	t.Get(t.Field("panelStride"), Temp)
	for _, panel := range t.panel {
		t.Get(t.panelStart, panel)
		t.Go("ADD", Temp, t.panelStart)
	}
	t.Get("ZR", t.tap)
	taps := t.NewLabel("taps")
	t.Place(taps)
	t.Get(fmt.Sprintf("(%v)(%s)", t.Get(t.Field("tapOffsets"), Temp), t.tap.Times(8)), t.depth)
	t.Go("LSL", 2, t.depth)
	t.Go("LSR", 2, t.Get(t.Field("depth"), t.counter))
	t.Times("steps", t.counter, func() { t.steps(lanes, LDRQ) })
	t.Go("AND", lanes-1, t.Get(t.Field("depth"), t.counter))
	t.Times("step", t.counter, func() { t.steps(1, LDRS) })
	t.Go("ADD", 1, t.tap)
	t.Go("CMP", t.Get(t.Field("taps"), Temp), t.tap)
	t.Go("BLT", taps)
}

func (t *tile) steps(count int, loadA *Form) {
	for row, start := range t.rowOfA {
		t.Do(loadA, valuesOfA[row], start, t.depth)
	}
	for step := range count {
		for first := 0; first < t.vectors; first += len(pairOfB) {
			b := pairOfB[:min(len(pairOfB), t.vectors-first)]
			t.Load(t.panel[first/tileVectors].At(step*panelBytes+first%tileVectors*VectorBytes), b...)
			for i, weights := range b {
				for row := range t.rows {
					t.Do(t.format.multiplyAdd, t.rowOfSums(row)[first+i], weights, valuesOfA[row], step)
				}
			}
		}
	}
	if count == lanes && !t.wide() {
		t.Go("ADD", t.aheadGap, t.ahead, Temp)
		t.Go("PRFM", t.ahead.At(0), "PLDL2KEEP")
		t.Go("PRFM", Temp.At(0), "PLDL2KEEP")
		t.Go("ADD", t.aheadStep, t.ahead)
	}
	t.Go("ADD", 4*count, t.depth)
	for _, panel := range t.panel {
		t.Go("ADD", count*panelBytes, panel)
	}
}

// add adds the row at the cursor to some rows of sums.
func (t *tile) add(sums []V) {
	for first := 0; first < t.vectors; first += tileVectors {
		addends := spare[:min(tileVectors, t.vectors)]
		if t.wide() {
			t.Load(t.cursor.At(first*VectorBytes), addends...)
		} else {
			t.LoadPart(t.cursor.At(0), t.lastLanes, addends...)
		}
		for row := 0; row < len(sums); row += t.vectors {
			for i, addend := range addends {
				t.Do(FADD, sums[row+first+i], sums[row+first+i], addend)
			}
		}
	}
}

func (t *tile) finish() {
	t.If(t.Field("bias"), func() {
		t.Go("ADD", t.column, Temp, t.cursor)
		t.add(t.sums())
	})
	t.If(t.residual, func() { t.eachRow(t.residual, "strideResidual", t.add) })
	clamp := func(enabled, bound string, form *Form) {
		t.If(t.Field(enabled), func() {
			t.Broadcast(t.Field(bound), spare[0])
			t.Apply(form, t.sums(), spare[0])
		})
	}
	clamp("hasMin", "min", FMAX)
	clamp("hasMax", "max", FMIN)
	t.eachRow(t.c, "strideC", func(sums []V) {
		if t.wide() {
			t.Store(t.cursor.At(0), sums...)
		} else {
			t.StorePart(t.cursor.At(0), t.lastLanes, sums...)
		}
	})
}
