package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

// writeNEON generates the kernels for arm64, and their table.
func writeNEON(folder string) {
	f, table, generated := new(arm64.File), "", map[string]bool{}
	for _, t := range tilings {
		input, filter, output := derive(t[0], t[1])
		table += "{"
		for stage, m := range []matrix{input, filter, output} {
			name := fmt.Sprintf("winogradF32%s%dTo%dNEON", []string{"Input", "Filter", "Output"}[stage], len(m[0]), len(m))
			if !generated[name] {
				generated[name] = true
				(&neonTransform{File: f, matrix: m}).generate(name, stage == 2)
			}
			table += name + ", "
		}
		table += "},\n"
	}
	f.Declare("var transformsNEON = transformSet{\n%s}", table)
	f.Write(filepath.Join(folder, "winograd_neon"), "conv")
}

// The vector registers of a NEON transform. Each coefficient takes a lane of those from firstCoefficients on.
var neonInputs, neonResults = arm64.Vectors(0, 8), arm64.Vectors(8, 16)

const neonSpare, firstCoefficients arm64.V = 16, 17

type neonTransform struct {
	*arm64.File
	matrix       matrix
	coefficients []float32

	target, targetStride, cursor, channel arm64.R
}

func (t *neonTransform) generate(name string, final bool) {
	t.Kernel(name, "transformJob", "multiplies vectors of channels by its matrix.")
	t.target, t.targetStride, t.cursor, t.channel = t.Variable("target"), t.Variable("targetStride"), t.Register(), t.Register()
	t.loadCoefficients()
	width, keep := t.Variable("width"), t.Variable("keep")
	inputs, results := slices.Clone(neonInputs[:len(t.matrix[0])]), neonResults[:len(t.matrix)]
	sources := make([]arm64.R, len(inputs))
	for i := range sources {
		sources[i] = t.Variable(fmt.Sprint("sources+", 8*i))
	}
	t.Repeat("lines", t.Variable("lines"), func() {
		t.Get("ZR", t.channel)
		top := t.NewLabel("channels")
		t.Place(top)
		for i, input := range inputs {
			t.Do(arm64.LDRQ, input, sources[i], t.channel)
		}
		if final {
			t.gather(inputs, results)
			t.finish(results, keep)
		} else {
			t.spread(inputs, results)
		}
		t.Go("ADD", arm64.VectorBytes, t.channel)
		t.Go("CMP", width, t.channel)
		t.Go("BLT", top)
		t.Get(t.Field("sourceStep"), arm64.Temp)
		for _, source := range sources {
			t.Go("ADD", arm64.Temp, source)
		}
		t.Advance(t.target, "targetStep", 1)
	})
	t.Go("RET")
}

func (t *neonTransform) loadCoefficients() {
	for _, coefficient := range slices.Concat(t.matrix...) {
		if value := magnitude(coefficient); value != 0 && value != 1 && !slices.Contains(t.coefficients, value) {
			t.coefficients = append(t.coefficients, value)
		}
	}
	to := firstCoefficients
	for four := range slices.Chunk(t.coefficients, 4) {
		var bits [4]uint32
		for i, value := range four {
			bits[i] = math.Float32bits(value)
		}
		t.Load(t.Constants(t.cursor).At(t.Constant(bits)), to)
		to++
	}
}

// weigh sets sum to the inputs weighted by row, and returns it, or an input that needs no arithmetic.
func (t *neonTransform) weigh(sum arm64.V, row []float32, inputs []arm64.V) arm64.V {
	scaled := func(form *arm64.Form, i int) {
		at := slices.Index(t.coefficients, magnitude(row[i]))
		t.Do(form, sum, inputs[i], firstCoefficients+arm64.V(at/4), at%4)
	}
	total, first := sum, slices.IndexFunc(row, func(c float32) bool { return c > 0 && c != 1 })
	if first >= 0 && !slices.Contains(row, 1) {
		scaled(arm64.FMULLane, first)
	} else if one := slices.Index(row, 1); one >= 0 {
		total, first = inputs[one], one
	} else {
		t.Clear(sum)
	}
	for i, coefficient := range row {
		switch {
		case i == first || coefficient == 0:
			continue
		case magnitude(coefficient) == 1:
			t.Do(map[bool]*arm64.Form{true: arm64.FADD, false: arm64.FSUB}[coefficient > 0], sum, total, inputs[i])
		default:
			t.Move(sum, total)
			scaled(map[bool]*arm64.Form{true: arm64.FMLALane, false: arm64.FMLSLane}[coefficient > 0], i)
		}
		total = sum
	}
	return total
}

// spread applies a matrix whose inner rows come in pairs, for opposite points.
func (t *neonTransform) spread(inputs, results []arm64.V) {
	t.Go("ADD", t.channel, t.target, t.cursor)
	store := func(value arm64.V) {
		t.Store(t.cursor.At(0), value)
		t.Go("ADD", t.targetStride, t.cursor)
	}
	m := t.matrix
	store(t.weigh(results[0], m[0], inputs))
	for i := 1; i < len(m)-1; i += 2 {
		evenRow, oddRow := make([]float32, len(inputs)), make([]float32, len(inputs))
		for j := range inputs {
			evenRow[j], oddRow[j] = halves(m[i][j], m[i+1][j])
		}
		even, odd := t.weigh(results[i], evenRow, inputs), t.weigh(results[i+1], oddRow, inputs)
		for _, form := range []*arm64.Form{arm64.FADD, arm64.FSUB} {
			t.Do(form, neonSpare, even, odd)
			store(neonSpare)
		}
	}
	if last := len(m) - 1; last > 0 {
		store(t.weigh(results[last], m[last], inputs))
	}
}

// gather applies a matrix whose inner columns come in pairs.
func (t *neonTransform) gather(inputs, results []arm64.V) {
	spare := neonSpare
	for j := 1; j < len(inputs)-1; j += 2 {
		t.Do(arm64.FSUB, spare, inputs[j], inputs[j+1])
		t.Do(arm64.FADD, inputs[j], inputs[j], inputs[j+1])
		inputs[j+1], spare = spare, inputs[j+1]
	}
	for i, result := range results {
		row := slices.Clone(t.matrix[i])
		for j := 1; j < len(row)-1; j += 2 {
			row[j], row[j+1] = halves(row[j], row[j+1])
		}
		t.Move(result, t.weigh(result, row, inputs))
	}
}

// finish applies the job's last steps, and stores the results that are kept.
func (t *neonTransform) finish(results []arm64.V, keep arm64.R) {
	eachKept := func(do func(result arm64.V)) {
		done := t.NewLabel("kept")
		for i, result := range results {
			if i > 0 {
				t.Go("CMP", i, keep)
				t.Go("BEQ", done)
				t.Go("ADD", t.targetStride, t.cursor)
			}
			do(result)
		}
		t.Place(done)
	}
	t.If(t.Finish("Bias"), func() {
		t.Do(arm64.LDRQ, neonSpare, arm64.Temp, t.channel)
		t.Apply(arm64.FADD, results, neonSpare)
	})
	t.If(t.Finish("Residual"), func() {
		t.Go("ADD", t.target, arm64.Temp, t.cursor)
		t.Go("SUB", t.Get(t.Field("target"), arm64.Temp), t.cursor)
		eachKept(func(result arm64.V) {
			t.Do(arm64.LDRQ, neonSpare, t.cursor, t.channel)
			t.Do(arm64.FADD, result, result, neonSpare)
		})
	})
	t.Clamp(results, neonSpare)
	t.Go("ADD", t.channel, t.target, t.cursor)
	eachKept(func(result arm64.V) { t.Store(t.cursor.At(0), result) })
}
