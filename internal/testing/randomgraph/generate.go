// Package randomgraph makes small seeded graphs out of the patterns that invite rewrites, views and
// reuse of memory, for comparing one way of running them with another.
package randomgraph

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// Opset is the version of the operators in the graphs.
const Opset = 20

const (
	mostElements = 20_000
	largest      = 200 // keeps rounding errors from growing without bound
)

// A value is a float32 tensor that later patterns may read.
type value struct {
	name  string
	shape []int
}

type generator struct {
	*rand.Rand
	mt.Case
	values []value
	known  mt.Tensors
	names  int
}

// Generate returns the graph for a seed. Its outputs are what nothing reads, and a few values besides,
// some from inside a pattern.
func Generate(seed uint64) mt.Case { return generate(seed, patterns) }

func generate(seed uint64, patterns []pattern) mt.Case {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), known: mt.Tensors{}}
	g.Case = mt.Case{Opset: Opset, Inputs: mt.Tensors{}, Weights: mt.Tensors{}}
	shape := make([]int, pick(g, 1, 2, 3, 3, 4, 4, 4, 5))
	for i := range shape {
		shape[i] = g.size()
	}
	g.values = append(g.values, value{g.input(shape...), shape})
	for wanted := 3 + g.IntN(10); len(g.values) < wanted; {
		g.try(pick(g, patterns...))
	}
	var outputs []string
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			read := slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return slices.Contains(n.Inputs, name) })
			if !read || g.IntN(12) == 0 && g.known[name].DType() == tensor.Float32 {
				outputs = append(outputs, name)
			}
		}
	}
	g.Outputs = strings.Join(outputs, ",")
	return g.Case
}

// try keeps a pattern only if it runs, which spares the patterns from knowing every rule of shapes.
func (g *generator) try(add pattern) {
	x, before := g.values[len(g.values)-1], len(g.Nodes)
	if g.IntN(4) == 0 {
		x = pick(g, g.values...)
	}
	result := add(g, x)
	if result == "" || !g.evaluate(g.Nodes[before:]) {
		g.Nodes = g.Nodes[:before]
		return
	}
	g.values = append(g.values, value{result, g.known[result].Shape().Dims()})
}

func (g *generator) evaluate(nodes []*graph.Node) bool {
	var made []string
	for _, n := range nodes {
		made = append(made, n.Outputs...)
	}
	trial := mt.Case{Opset: Opset, Nodes: nodes, Inputs: g.known, Outputs: strings.Join(made, ",")}
	model := trial.Model()
	for i := range model.Graph.Inputs {
		model.Graph.Inputs[i].Type.Ranked = false // so that a wrong axis fails the run, not the load
	}
	s, err := session.New(model, session.WithoutOptimization(), session.WithThreads(1))
	if err != nil {
		panic(err) // the patterns use only valid types and attributes
	}
	outputs, err := s.Run(context.Background(), trial.Values())
	if err != nil {
		return false
	}
	maps.DeleteFunc(outputs, func(_ string, out tensor.Value) bool {
		_, isSequence := out.(tensor.Sequence)
		return isSequence
	})
	for _, out := range outputs {
		data, _ := tensor.Data[float32](out) // nil for shapes and masks
		count := out.(*tensor.Tensor).Shape().Len()
		if count == 0 || count > mostElements || slices.ContainsFunc(data, func(x float32) bool { return !(math.Abs(float64(x)) < largest) }) {
			return false
		}
	}
	for name, out := range outputs {
		g.known[name] = out.(*tensor.Tensor)
	}
	return true
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) size() int { return pick(g, 1, 2, 3, 3, 4, 5, 6, 8, 9, 17) }

func (g *generator) name() string {
	g.names++
	return "v" + strconv.Itoa(g.names)
}

func (g *generator) op(op string, attrs mt.Attrs, inputs ...string) string {
	name := g.name()
	g.Nodes = append(g.Nodes, mt.Node(op, strings.Join(inputs, ","), name, attrs))
	return name
}

// either applies a commutative operator with its operands in a random order.
func (g *generator) either(op, a, b string) string {
	if g.IntN(2) == 0 {
		a, b = b, a
	}
	return g.op(op, nil, a, b)
}

func (g *generator) add(to mt.Tensors, t *tensor.Tensor) string {
	name := g.name()
	to[name], g.known[name] = t, t
	return name
}

func (g *generator) input(shape ...int) string { return g.add(g.Inputs, mt.Random(g.Rand, shape...)) }

// weights are now and then fed instead.
func (g *generator) weights(scale float64, shape ...int) string {
	t := mt.Random(g.Rand, shape...)
	for i, data := 0, mt.Must(tensor.Data[float32](t)); i < len(data); i++ {
		data[i] *= float32(scale)
	}
	return g.add(pick(g, g.Weights, g.Weights, g.Weights, g.Weights, g.Inputs), t)
}

func (g *generator) scalar(x float32) string { return g.add(g.Weights, mt.Of([]float32{x})) }

func (g *generator) ints(values ...int) string {
	data := make([]int64, len(values))
	for i, v := range values {
		data[i] = int64(v)
	}
	return g.add(g.Weights, mt.Ints(data...))
}

// axis returns an axis of x, counted from either end, and its size.
func (g *generator) axis(x value) (axis, size int) {
	if len(x.shape) == 0 {
		return 0, 1
	}
	axis = g.IntN(len(x.shape))
	return axis - g.IntN(2)*len(x.shape), x.shape[axis]
}

// partner returns something to combine with a tensor of the given shape: an earlier value, or a new one that broadcasts.
func (g *generator) partner(shape []int) string {
	if g.IntN(3) == 0 {
		return pick(g, g.values...).name
	}
	shape = slices.Clone(shape[g.IntN(len(shape)+1)*g.IntN(2):])
	for i, thin := 0, g.IntN(3); i < len(shape); i++ {
		if g.IntN(3) < thin {
			shape[i] = 1
		} else if shape[i] == 1 && g.IntN(8) == 0 {
			shape[i] = 3
		}
	}
	if g.IntN(12) == 0 {
		shape = slices.Insert(shape, 0, 1+g.IntN(2))
	}
	return g.weights(1, shape...)
}
