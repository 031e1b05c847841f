package schema

import (
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// Builder adds checked nodes to the end of a graph. After an error it adds nothing more and returns
// placeholders, so callers need not check each step.
type Builder struct {
	Graph *ir.Graph
	// For is the node on whose behalf others are made. They take its name and its side.
	For *ir.Node
	err error
}

// Err returns the first error.
func (b *Builder) Err() error { return b.err }

// Failf records an error. It returns nil, so that a Lower function can return its result.
func (b *Builder) Failf(format string, args ...any) []*ir.Value {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
	return nil
}

// Rewrite calls visit for each node in order. What visit builds goes just before that node.
func Rewrite(g *ir.Graph, visit func(b *Builder, n *ir.Node)) error {
	nodes := g.Nodes
	g.Nodes = make([]*ir.Node, 0, len(nodes))
	b := &Builder{Graph: g}
	for _, n := range nodes {
		if n.Removed {
			continue
		}
		b.For = n
		visit(b, n)
		if b.err != nil {
			return n.Origin.Blame(b.err)
		}
		g.Nodes = append(g.Nodes, n)
	}
	g.Sweep()
	return nil
}

// Replace makes all that read old read with instead.
func (b *Builder) Replace(old, with *ir.Value) {
	if b.err == nil {
		b.Graph.Replace(old, with)
	}
}

// Add makes a node of the newest version of an operator and returns its first output.
func (b *Builder) Add(op string, attrs ir.Attrs, in ...*ir.Value) *ir.Value {
	return b.AddN(op, attrs, 1, in...)[0]
}

// AddN is Add for a node with several outputs.
func (b *Builder) AddN(op string, attrs ir.Attrs, outputs int, in ...*ir.Value) []*ir.Value {
	return b.add(math.MaxInt32, op, attrs, outputs, in)
}

// AddInOpset is Add for an operator whose meaning in a given opset must be kept.
func (b *Builder) AddInOpset(version int, op string, attrs ir.Attrs, in ...*ir.Value) *ir.Value {
	return b.add(version, op, attrs, 1, in)[0]
}

func (b *Builder) add(version int, op string, attrs ir.Attrs, outputs int, in []*ir.Value) []*ir.Value {
	n := &ir.Node{Origin: b.For.Origin, Name: b.For.Name, Op: op, Version: version, In: in, Attrs: attrs, OnDevice: b.For.OnDevice}
	for range outputs {
		n.Out = append(n.Out, ir.NewValue("", graph.Type{}))
	}
	def := Lookup(op, n.Version)
	if def == nil {
		b.Failf("it needs the operator %s, which is not supported", op)
		return n.Out
	}
	n.Def = def
	return b.Insert(n)[:outputs]
}

// Insert checks a node whose Def is set, lowers it if its operator says so, and returns the values
// that stand for its outputs.
func (b *Builder) Insert(n *ir.Node) []*ir.Value {
	given, def := n.Out, Of(n)
	if b.err != nil {
		return given
	}
	if err := def.check(n); err != nil {
		b.err = err
		if n != b.For {
			b.err = fmt.Errorf("in its %s step: %w", n.Op, err)
		}
		return given
	}
	if def.Lower != nil {
		lowered := def.Lower(b, n)
		if b.err != nil {
			return given
		}
		if lowered != nil {
			return append(lowered, make([]*ir.Value, max(len(n.Out)-len(lowered), 0))...)
		}
	}
	b.err = b.reserveConstants(n)
	if b.err != nil {
		return given
	}
	b.Graph.Append(n)
	return n.Out
}

// reserveConstants counts the constants that were made for a node, which have no name and no reader yet.
func (b *Builder) reserveConstants(n *ir.Node) error {
	if b.Graph.Budget == nil {
		return nil
	}
	var bytes int64
	for _, in := range n.In {
		if in.IsConst() && in.Name == "" && !in.Used() {
			bytes += limit.Product(in.Const.Shape().Len(), in.DType().Size())
		}
	}
	return b.Graph.Budget.Take(bytes)
}

func (d *Def) check(n *ir.Node) (err error) {
	n.Attrs, err = d.Attrs.Resolve(n.Attrs)
	if err != nil {
		return err
	}
	if err := d.signature().apply(n); err != nil {
		return err
	}
	if d.Check != nil {
		if err := d.Check(n); err != nil {
			return err
		}
	}
	for i, out := range n.Out {
		if out != nil && d.Lower == nil && bitOf(out.Type) == 0 {
			return fmt.Errorf("output %d would be of %v, which is not supported", i, out.Type)
		}
	}
	return nil
}

// Inline moves the nodes of one of n's subgraphs into the graph, with args for its own inputs, and
// returns its outputs.
func (b *Builder) Inline(n *ir.Node, body *ir.Graph, args ...*ir.Value) []*ir.Value {
	args = append(slices.Clip(args), n.In[len(n.In)-n.Captures:]...)
	if len(args) != len(body.Inputs) {
		b.Failf("its subgraph has %d inputs, but must have %d", len(body.Inputs)-n.Captures, len(args)-n.Captures)
		return body.Outputs
	}
	for i, input := range body.Inputs {
		body.Replace(input, args[i])
	}
	for _, output := range body.Outputs {
		output.Exports--
	}
	b.Graph.Nodes = append(b.Graph.Nodes, body.Nodes...)
	return body.Outputs
}

// Const returns a constant that wraps data.
func Const[T tensor.Element](data []T, dims ...int) *ir.Value {
	t, err := tensor.Of(data, dims...)
	if err != nil {
		panic(err) // the caller, not the model, pairs data with dims
	}
	return ir.NewConst("", t)
}

// Int returns a constant int64 scalar.
func (b *Builder) Int(value int) *ir.Value { return Const([]int64{int64(value)}) }

// Ints returns a constant int64 vector.
func (b *Builder) Ints(values ...int) *ir.Value {
	return Const(convertAll(values, func(n int) int64 { return int64(n) }), len(values))
}

// Scalar returns a scalar of any numeric type.
func (b *Builder) Scalar(dtype tensor.DType, value float64) *ir.Value {
	if dtype == tensor.Float32 {
		return Const([]float32{float32(value)})
	}
	return b.Cast(Const([]float64{value}), dtype)
}

// Cast returns the value in another element type.
func (b *Builder) Cast(v *ir.Value, to tensor.DType) *ir.Value {
	if v.DType() == to {
		return v
	}
	return b.Add("Cast", ir.Attrs{"to": int(to)}, v)
}
