package inspect

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// A census counts the nodes and the parameters of a model, which may be damaged.
type census struct {
	parameters *Parameters
	found      *problems
	operators  map[string]*Operator
	// functions has nil for those that have been called.
	functions map[[2]string]*graph.Function
	pending   []call
	// intact is false if the file may have lost the imports and the functions that give nodes their meaning.
	intact bool
}

type call struct {
	function *graph.Function
	opsets   map[string]int
}

// A setting is what lies around a node.
type setting struct {
	opsets                 map[string]int
	inSubgraph, inFunction bool
}

// addContents leaves out the functions that nothing calls, as a load does.
func (r *Report) addContents(m *graph.Model, found *problems) {
	r.Parameters.Types = map[string]Amount{}
	c := census{parameters: &r.Parameters, found: found, intact: len(m.Opsets) > 0,
		operators: map[string]*Operator{}, functions: map[[2]string]*graph.Function{}}
	for _, f := range m.Functions {
		if f != nil {
			c.functions[[2]string{schema.Qualify(f.Domain, f.Name), f.Overload}] = f
		}
	}
	c.addGraph(m.Graph, setting{opsets: m.Opsets})
	for ; len(c.pending) > 0; c.pending = c.pending[1:] {
		f, around := c.pending[0].function, setting{opsets: maps.Clone(c.pending[0].opsets), inFunction: true}
		maps.Copy(around.opsets, f.Opsets)
		c.addAttributes(f.Attributes, false, around)
		c.addGraph(&graph.Graph{Nodes: f.Nodes}, around)
	}
	r.Operators = []Operator{}
	for _, o := range c.operators {
		r.Operators = append(r.Operators, *o)
	}
	slices.SortFunc(r.Operators, func(a, b Operator) int { return cmp.Or(b.Nodes-a.Nodes, cmp.Compare(a.Op, b.Op)) })
}

func (c *census) addGraph(g *graph.Graph, around setting) {
	if g == nil {
		return
	}
	for _, t := range g.Initializers {
		c.addTensor(t)
	}
	for _, n := range g.Nodes {
		if n != nil {
			c.addNode(n, around)
			c.addAttributes(n.Attributes, n.Op == "Constant" || n.Domain == "ai.onnx.ml", around)
		}
	}
}

func (c *census) addNode(n *graph.Node, around setting) {
	op := schema.Qualify(n.Domain, n.Op)
	if c.operators[op] == nil {
		c.operators[op] = &Operator{Op: op, Supported: true}
	}
	o := c.operators[op]
	o.Nodes++
	if around.inFunction {
		o.InFunctions++
	} else if around.inSubgraph {
		o.InSubgraphs++
	}
	key := [2]string{op, n.Overload}
	if f, defined := c.functions[key]; defined {
		o.Function = true
		if f != nil {
			c.functions[key], c.pending = nil, append(c.pending, call{f, around.opsets})
		}
	} else if c.intact {
		c.judge(n, o, around.opsets)
	}
}

func (c *census) judge(n *graph.Node, o *Operator, opsets map[string]int) {
	if reason := lower.Explain(n, opsets); reason != "" {
		o.Supported = false
		c.found.add("unsupported", o.Op, reason)
		return
	}
	for _, err := range lower.RefusedAttributes(n, opsets) {
		c.found.add("attribute", n.String(), err.Error())
	}
}

// addAttributes counts lists of numbers only where they are data, as a tree's thresholds are and strides are not.
func (c *census) addAttributes(attributes map[string]any, lists bool, around setting) {
	around.inSubgraph = true
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		switch value := attributes[name].(type) {
		case *tensor.Tensor:
			c.addTensor(value)
		case []*tensor.Tensor:
			for _, t := range value {
				c.addTensor(t)
			}
		case *graph.Graph:
			c.addGraph(value, around)
		case []*graph.Graph:
			for _, g := range value {
				c.addGraph(g, around)
			}
		case []float32:
			if lists {
				c.add(tensor.Float32, len(value), limit.Product(len(value), 4))
			}
		case []int64:
			if lists {
				c.add(tensor.Int64, len(value), limit.Product(len(value), 8))
			}
		}
	}
}

func (c *census) addTensor(t *tensor.Tensor) {
	if t == nil {
		return
	}
	count := t.Shape().Len()
	bytes := limit.Product(count, t.DType().Size())
	switch width := int64(elements.Width(t.DType())); {
	case width < 8:
		bytes = (bytes*width + 7) / 8
	case t.DType() == tensor.String:
		bytes = stringBytes(t)
	}
	c.add(t.DType(), count, bytes)
}

func stringBytes(t *tensor.Tensor) (bytes int64) {
	texts, _ := tensor.Data[string](t) // of the right type, and dense
	for _, text := range texts {
		bytes += int64(len(text))
	}
	return bytes
}

func (c *census) add(dtype tensor.DType, elements int, bytes int64) {
	ofType := c.parameters.Types[dtype.String()]
	for _, amount := range []*Amount{&ofType, &c.parameters.Amount} {
		amount.Tensors++
		amount.Elements += min(int64(elements), math.MaxInt64-amount.Elements) // a damaged file may claim anything
		amount.Bytes += min(bytes, math.MaxInt64-amount.Bytes)
	}
	c.parameters.Types[dtype.String()] = ofType
}
