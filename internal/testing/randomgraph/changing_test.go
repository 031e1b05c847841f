package randomgraph

import (
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// changing returns the patterns whose shapes and paths differ from one run to the next. What is not
// continuous in them, such as a mask or a rounding, reads only an input of its own.
func changing() []pattern {
	return []pattern{loop, loop, scan, choice, choice, filter, filter, fedSlice, fedReshape, ramp, halves, spelled, sequence}
}

// count is a fed integer, which each run may draw anew.
func (g *generator) count(shape ...int) string {
	return g.add(g.Inputs, mt.Of([]int64{int64(1 + g.IntN(3))}, shape...))
}

// body moves the nodes that build adds into a subgraph.
func (g *generator) body(inputs []string, build func() []string) *graph.Graph {
	before := len(g.Nodes)
	outputs := build()
	body := mt.Graph(strings.Join(inputs, ","), strings.Join(outputs, ","), slices.Clone(g.Nodes[before:])...)
	g.Nodes = g.Nodes[:before]
	return body
}

func (g *generator) anything(x value) string {
	if result := pick(g, pick(g, patterns, patterns, changing())...)(g, x); result != "" {
		return result
	}
	return x.name
}

func (g *generator) several(op string, attrs mt.Attrs, outputs int, inputs ...string) string {
	g.op(op, attrs, inputs...)
	last := g.Nodes[len(g.Nodes)-1]
	for len(last.Outputs) < outputs {
		last.Outputs = append(last.Outputs, g.name())
	}
	return pick(g, last.Outputs...)
}

func loop(g *generator, x value) string {
	index, going, a, b := g.name(), g.name(), value{g.name(), x.shape}, value{g.name(), x.shape}
	body := g.body([]string{index, going, a.name, b.name}, func() []string {
		next := g.anything(a)
		return []string{going, pick(g, next, b.name), pick(g, next, a.name, g.activate(b.name)), g.anything(x)}
	})
	return g.several("Loop", mt.Attrs{"body": body}, 3, g.count(), "", x.name, g.activate(x.name))
}

func scan(g *generator, x value) string {
	if len(x.shape) == 0 {
		return ""
	}
	axis := g.IntN(len(x.shape))
	state, row := g.name(), value{g.name(), slices.Delete(slices.Clone(x.shape), axis, axis+1)}
	body := g.body([]string{state, row.name}, func() []string {
		return []string{g.op("Tanh", nil, g.either("Add", state, row.name)), g.anything(row)}
	})
	start := g.op("ReduceMean", mt.Attrs{"keepdims": 0}, x.name, g.ints(axis))
	attrs := mt.Attrs{"body": body, "num_scan_inputs": 1, "scan_input_axes": []int{axis}, "scan_input_directions": []int{g.IntN(2)}}
	return g.several("Scan", attrs, 2, start, x.name)
}

func choice(g *generator, x value) string {
	side := func() *graph.Graph {
		return g.body(nil, func() []string { return []string{g.anything(x), g.anything(x)} })
	}
	condition := g.add(pick(g, g.Weights, g.Inputs, g.Inputs), mt.Of([]bool{g.IntN(2) == 0}))
	return g.several("If", mt.Attrs{"then_branch": side(), "else_branch": side()}, 2, condition)
}

func filter(g *generator, x value) string {
	axis, size := g.axis(x)
	mask := g.op("Greater", nil, g.input(size), g.scalar(-0.5))
	if g.IntN(2) == 0 {
		return g.op("Compress", mt.Attrs{"axis": axis}, x.name, mask)
	}
	return g.op("Gather", mt.Attrs{"axis": axis}, x.name, g.op("Squeeze", nil, g.op("NonZero", nil, mask), g.ints(0)))
}

func fedSlice(g *generator, x value) string {
	axis, _ := g.axis(x)
	start := g.count(1)
	return g.op("Slice", nil, x.name, pick(g, start, g.op("Neg", nil, start)), g.ints(100), g.ints(axis))
}

func fedReshape(g *generator, x value) string {
	return g.op("Reshape", nil, x.name, g.op("Concat", mt.Attrs{"axis": 0}, g.count(1), g.ints(-1)))
}

// ramp adds what depends only on a shape.
func ramp(g *generator, x value) string {
	length := g.op("Cast", mt.Attrs{"to": 1}, g.op("Squeeze", nil, g.op("Shape", mt.Attrs{"start": -1}, x.name)))
	return g.either("Add", x.name, pick(g, length, g.op("Range", nil, g.scalar(0), length, g.scalar(1))))
}

func halves(g *generator, x value) string {
	half := g.op("Cast", mt.Attrs{"to": int(tensor.Float16)}, g.input(x.shape...))
	turned := g.op("Transpose", nil, g.op(pick(g, "Abs", "Relu", "Neg"), nil, g.op("Transpose", nil, half)))
	return g.either("Add", x.name, g.op("Cast", mt.Attrs{"to": 1}, g.either(pick(g, "Max", "Min"), turned, half)))
}

func spelled(g *generator, x value) string {
	text := value{g.op("Cast", mt.Attrs{"to": int(tensor.String)}, x.name), x.shape}
	return g.op("Cast", mt.Attrs{"to": 1}, pick(g, transpose, slice, gather, expand, fedReshape)(g, text))
}

func sequence(g *generator, x value) string {
	axis, _ := g.axis(x)
	parts := g.op("SplitToSequence", mt.Attrs{"axis": axis}, x.name)
	if g.IntN(2) == 0 {
		return g.op("SequenceAt", nil, parts, g.count())
	}
	return g.op("ConcatFromSequence", mt.Attrs{"axis": 0}, parts)
}
