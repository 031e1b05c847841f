// Package ir is the typed, linked form of a graph that rewrites and providers work on, and the
// operands that shape rules and kernels see when it runs.
package ir

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

// Graph is a list of nodes in an order in which they can run.
type Graph struct {
	// The last inputs of a subgraph are the values that its node captures.
	Inputs  []*Value
	Outputs []*Value
	Nodes   []*Node
	// Declared has what the model says of each output, which is all there is to know of a body that never runs.
	Declared []graph.Type
	// DeclaredInputs is the like for a subgraph's own inputs.
	DeclaredInputs []graph.Type
}

// CloneType returns a copy that shares no memory with t.
func CloneType(t graph.Type) graph.Type {
	if t.Dims = slices.Clone(t.Dims); t.Elem != nil {
		t.Elem = new(CloneType(*t.Elem))
	}
	return t
}

// UnknownRank is the Rank of a value whose rank is not known at load.
const UnknownRank = -1

// Value is the result of a node, an input or a constant.
type Value struct {
	Name string
	// Type has dimensions only for an input of the model.
	Type graph.Type
	Rank int
	// Single is set if the value is known to have one element.
	Single bool
	// Const is dense, and may lie in a mapped file: it must be neither written nor kept after loading.
	Const    *tensor.Tensor
	Producer *Node
	// Uses has an entry for each input that reads the value.
	Uses []*Node
	// Exports counts the graph outputs that are this value.
	Exports int

	forms map[any]any // see Form
}

// NewValue returns a value that nothing produces yet.
func NewValue(name string, t graph.Type) *Value {
	return &Value{Name: name, Type: graph.Type{Kind: t.Kind, DType: t.DType, Elem: t.Elem}, Rank: UnknownRank}
}

// NewConst returns a constant.
func NewConst(name string, t *tensor.Tensor) *Value {
	return &Value{Name: name, Type: graph.Type{DType: t.DType()}, Rank: t.Shape().Rank(), Const: t}
}

// DType is the element type of a tensor, and Undefined for a container or an omitted value.
func (v *Value) DType() tensor.DType {
	if v == nil || v.Type.Kind != graph.TensorKind {
		return tensor.Undefined
	}
	return v.Type.DType
}

// Used reports whether anything reads the value.
func (v *Value) Used() bool { return v != nil && (len(v.Uses) > 0 || v.Exports > 0) }

// SoleUse returns the node that reads the value, if just one input does and it is not an output.
func (v *Value) SoleUse() *Node {
	if v == nil || len(v.Uses) != 1 || v.Exports > 0 {
		return nil
	}
	return v.Uses[0]
}

// From returns the value's producer if it is one of the given operators.
func (v *Value) From(ops ...string) *Node {
	if v == nil || v.Producer == nil || !slices.Contains(ops, v.Producer.Op) {
		return nil
	}
	return v.Producer
}

// SolelyFrom is From for a value that has a sole use, which a rewrite may therefore absorb.
func (v *Value) SolelyFrom(ops ...string) *Node {
	if v.SoleUse() == nil {
		return nil
	}
	return v.From(ops...)
}

// Append adds a node at the end and links it to its values.
func (g *Graph) Append(n *Node) {
	for _, in := range n.In {
		if in != nil {
			in.Uses = append(in.Uses, n)
		}
	}
	for _, out := range n.Out {
		if out != nil {
			out.Producer = n
		}
	}
	g.Nodes = append(g.Nodes, n)
}

// Export adds an output.
func (g *Graph) Export(v *Value) {
	v.Exports++
	g.Outputs = append(g.Outputs, v)
}

// Replace makes all that read old read with instead, and removes the nodes that this leaves unused.
// The producer of with must come before those readers, and must not be one of them.
func (g *Graph) Replace(old, with *Value) {
	if old == with {
		return
	}
	for _, user := range old.Uses {
		user.In[slices.Index(user.In, old)] = with
	}
	for i := 0; old.Exports > 0; i++ {
		if g.Outputs[i] == old {
			g.Outputs[i] = with
			old.Exports--
			with.Exports++
		}
	}
	with.Uses, old.Uses = append(with.Uses, old.Uses...), nil
	if with.Rank == UnknownRank {
		with.Rank = old.Rank
	}
	removeIfUnused(old.Producer)
}

// SetInput changes one input, which may become nil, and removes the nodes that this leaves unused.
func (n *Node) SetInput(i int, v *Value) {
	old := n.In[i]
	if n.In[i] = v; v != nil {
		v.Uses = append(v.Uses, n)
	}
	if old != nil {
		old.forget(n)
		removeIfUnused(old.Producer)
	}
}

func (v *Value) forget(user *Node) {
	last := len(v.Uses) - 1
	v.Uses[slices.Index(v.Uses, user)] = v.Uses[last]
	v.Uses = v.Uses[:last]
}

func removeIfUnused(start *Node) {
	for pending := []*Node{start}; len(pending) > 0; {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if n == nil || n.Removed || slices.ContainsFunc(n.Out, (*Value).Used) {
			continue
		}
		n.Removed = true
		for _, in := range n.In {
			if in != nil {
				in.forget(n)
				pending = append(pending, in.Producer)
			}
		}
	}
}

// Sweep drops the nodes on which no output depends.
func (g *Graph) Sweep() {
	for _, n := range slices.Backward(g.Nodes) {
		removeIfUnused(n)
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return n.Removed })
}
