package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

var (
	sources      = []GPPhysical{R8, R9, R10, R11, R12, R13, R14, R15}
	cursor       = RAX
	destination  = RBX
	targetStride = RCX
	channel      = RDX // in bytes
	keep         = RSI
)

type generator struct {
	*argblock.File
	constants map[float32]Mem
	held      map[float32]VecPhysical // the constants that the current kernel keeps in registers
}

func magnitude(x float32) float32 { return float32(math.Abs(float64(x))) }

func (g *generator) constant(value float32) Op {
	if register, ok := g.held[value]; ok {
		return register
	}
	return g.constants[value]
}

// declare makes a vector of every coefficient. It must run outside a function.
func (g *generator) declare(m matrix) (values []float32) {
	for _, coefficient := range slices.Concat(m...) {
		value := magnitude(coefficient)
		if value == 0 || value == 1 || slices.Contains(values, value) {
			continue
		}
		values = append(values, value)
		if _, ok := g.constants[value]; !ok {
			bits := uint64(math.Float32bits(value))
			g.constants[value] = g.StaticGlobal(fmt.Sprintf("x%08x", bits))
			g.DataAttributes(attr.RODATA | attr.NOPTR)
			for range target.VectorBytes / 8 {
				g.AppendDatum(U64(bits<<32 | bits))
			}
		}
	}
	return values
}

// combine sets sum to the inputs weighted by row.
func (g *generator) combine(sum VecPhysical, row []float32, inputs []VecPhysical) {
	first := slices.Index(row, 1)
	if first >= 0 {
		g.VMOVAPS(inputs[first], sum)
	} else if positive := slices.IndexFunc(row, func(c float32) bool { return c > 0 }); positive >= 0 {
		first = positive
		g.VMULPS(g.constant(row[first]), inputs[first], sum)
	} else {
		g.VXORPS(sum, sum, sum)
	}
	for i, coefficient := range row {
		switch {
		case i == first || coefficient == 0:
		case coefficient == 1:
			g.VADDPS(inputs[i], sum, sum)
		case coefficient == -1:
			g.VSUBPS(inputs[i], sum, sum)
		case coefficient > 0:
			g.VFMADD231PS(g.constant(coefficient), inputs[i], sum)
		default:
			g.VFNMADD231PS(g.constant(-coefficient), inputs[i], sum)
		}
	}
}

// halves splits the coefficients for two opposite points into what they share and what changes sign.
func halves(plus, minus float32) (even, odd float32) { return (plus + minus) / 2, (plus - minus) / 2 }

func (g *generator) transform(name string, m matrix, final bool) {
	values := g.declare(m)
	g.Kernel(name, "transformJob", "multiplies vectors of channels by its matrix.")
	inputs, free := target.Vectors[:len(m[0])], target.Vectors[len(m[0]):]
	working := 3
	if final {
		working = len(m) + 1
	}
	g.held = map[float32]VecPhysical{}
	for i, register := range free[working:min(working+len(values), len(free))] {
		g.VMOVUPS(g.constants[values[i]], register)
		g.held[values[i]] = register
	}
	for i := range inputs {
		g.MOVQ(g.Field("sources").Offset(8*i), sources[i])
	}
	g.MOVQ(g.Field("target"), destination)
	g.MOVQ(g.Field("targetStride"), targetStride)
	g.MOVQ(g.Field("keep"), keep)
	g.Repeat("lines", g.Variable("lines"), func() {
		g.XORQ(channel, channel)
		top := g.NewLabel("channels")
		g.Place(top)
		for i, input := range inputs {
			g.VMOVUPS(Mem{Base: sources[i], Index: channel, Scale: 1}, input)
		}
		if final {
			g.gather(m, inputs, free[:len(m)], free[len(m)])
		} else {
			g.spread(m, inputs, free[0], free[1], free[2])
		}
		g.ADDQ(U8(target.VectorBytes), channel)
		g.CMPQ(channel, g.Field("width"))
		g.JL(top)
		for i := range inputs {
			g.ADDQ(g.Field("sourceStep"), sources[i])
		}
		g.ADDQ(g.Field("targetStep"), destination)
	})
	g.Return()
}

// spread applies a matrix whose inner rows come in pairs, for opposite points.
func (g *generator) spread(m matrix, inputs []VecPhysical, even, odd, result VecPhysical) {
	g.LEAQ(Mem{Base: destination, Index: channel, Scale: 1}, cursor)
	store := func() {
		g.VMOVUPS(result, Mem{Base: cursor})
		g.ADDQ(targetStride, cursor)
	}
	for i := 0; i < len(m); i++ {
		if i == 0 || i == len(m)-1 {
			g.combine(result, m[i], inputs)
			store()
			continue
		}
		evenRow, oddRow := slices.Clone(m[i]), slices.Clone(m[i])
		for j := range evenRow {
			evenRow[j], oddRow[j] = halves(m[i][j], m[i+1][j])
		}
		g.combine(even, evenRow, inputs)
		g.combine(odd, oddRow, inputs)
		g.VADDPS(odd, even, result)
		store()
		g.VSUBPS(odd, even, result)
		store()
		i++
	}
}

// gather applies a matrix whose inner columns come in pairs, and finishes the results that are kept.
func (g *generator) gather(m matrix, inputs, results []VecPhysical, spare VecPhysical) {
	for j := 1; j < len(inputs)-1; j += 2 {
		g.VSUBPS(inputs[j+1], inputs[j], spare)
		g.VADDPS(inputs[j+1], inputs[j], inputs[j])
		g.VMOVAPS(spare, inputs[j+1])
	}
	for i, result := range results {
		row := slices.Clone(m[i])
		for j := 1; j < len(row)-1; j += 2 {
			row[j], row[j+1] = halves(row[j], row[j+1])
		}
		g.combine(result, row, inputs)
	}
	eachKept := func(do func(result VecPhysical)) {
		done := g.NewLabel("kept")
		for i, result := range results {
			if i > 0 {
				g.CMPQ(keep, U8(i))
				g.JE(done)
				g.ADDQ(targetStride, cursor)
			}
			do(result)
		}
		g.Place(done)
	}
	g.If(g.Finish("Bias"), func() {
		g.MOVQ(g.Finish("Bias"), cursor)
		g.VMOVUPS(Mem{Base: cursor, Index: channel, Scale: 1}, spare)
		for _, result := range results {
			g.VADDPS(spare, result, result)
		}
	})
	g.If(g.Finish("Residual"), func() {
		g.LEAQ(Mem{Base: destination, Index: channel, Scale: 1}, cursor)
		g.SUBQ(g.Field("target"), cursor)
		g.ADDQ(g.Finish("Residual"), cursor)
		eachKept(func(result VecPhysical) { g.VADDPS(Mem{Base: cursor}, result, result) })
	})
	g.Clamp(results, spare)
	g.LEAQ(Mem{Base: destination, Index: channel, Scale: 1}, cursor)
	eachKept(func(result VecPhysical) { g.VMOVUPS(result, Mem{Base: cursor}) })
}
