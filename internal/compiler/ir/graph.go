// Package ir is the typed, linked form of a graph that rewrites and providers work on, and the
// operands that shape rules and kernels see when it runs.
package ir

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/packcache"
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
	// DeclaredInputs is the same for a subgraph's own inputs.
	DeclaredInputs []graph.Type
	// Budget is that of the load, or nil.
	Budget *limit.Budget
	// Listener is nil unless the load is being inspected.
	Listener Listener

	// places has where each value is among the outputs, once Replace has needed that.
	places map[*Value][]int
}

// CloneType returns a copy that shares no memory with t.
func CloneType(t graph.Type) graph.Type {
	t.Dims = slices.Clone(t.Dims)
	if t.Elem != nil {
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
	// inputs says which input of the node each of those is.
	inputs []int32
	// Exports counts the graph outputs that are this value.
	Exports int

	// Budget is set on a constant while its readers are prepared; see ReservePacked.
	Budget *limit.Budget
	// Cache is set likewise, if the load has one.
	Cache *packcache.Cache
	// Owned says that the load made the constant, and that no other value has its memory.
	Owned bool

	derived map[any]any // see Memoize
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

// SolelyFrom is From for a value that has a sole use, on the same side as its producer, which a rewrite may therefore absorb.
func (v *Value) SolelyFrom(ops ...string) *Node {
	user, producer := v.SoleUse(), v.From(ops...)
	if user == nil || producer == nil || user.OnDevice != producer.OnDevice {
		return nil
	}
	return producer
}

// Append adds a node at the end and links it to its values.
func (g *Graph) Append(n *Node) {
	n.Link()
	g.Nodes = append(g.Nodes, n)
}

// Link makes a new node a reader of its inputs and the producer of its outputs.
func (n *Node) Link() {
	n.uses, n.wanted = make([]int32, len(n.In)), 0
	for i := range n.In {
		n.read(i)
	}
	for _, out := range n.Out {
		if out != nil {
			out.Producer = n
		}
	}
}

// Export adds an output.
func (g *Graph) Export(v *Value) {
	v.Exports++
	g.Outputs, g.places = append(g.Outputs, v), nil
}

// Replace makes all that read old read with instead, and removes the nodes that this leaves unused.
// The producer of with must come before those readers, and must not be one of them.
func (g *Graph) Replace(old, with *Value) {
	if old == with {
		return
	}
	fresh := !with.Used()
	for user, input := range old.Readers {
		user.In[input] = with
		user.read(input)
	}
	old.Uses, old.inputs = nil, nil
	if old.Exports > 0 {
		g.replaceOutput(old, with)
	}
	if with.Rank == UnknownRank {
		with.Rank = old.Rank
	}
	if g.Listener == nil {
		removeIfUnused(old.Producer, nil)
		return
	}
	var removed []*Node
	removeIfUnused(old.Producer, &removed)
	g.Listener.ValueReplaced(with, fresh, removed)
}

func (g *Graph) replaceOutput(old, with *Value) {
	if g.places == nil {
		g.places = make(map[*Value][]int, len(g.Outputs))
		for i, v := range g.Outputs {
			g.places[v] = append(g.places[v], i)
		}
	}
	for _, i := range g.places[old] {
		g.Outputs[i] = with
		old.Exports--
		with.Exports++
	}
	g.places[with] = append(g.places[with], g.places[old]...)
	delete(g.places, old)
}

// Readers yields each node that reads the value, with the input by which it does.
func (v *Value) Readers(yield func(user *Node, input int) bool) {
	for i, user := range v.Uses {
		if !yield(user, int(v.inputs[i])) {
			return
		}
	}
}

// SetInput changes one input, which may become nil, and removes the nodes that this leaves unused.
func (n *Node) SetInput(i int, v *Value) {
	old := n.In[i]
	n.forget(i)
	n.In[i] = v
	n.read(i)
	if old != nil {
		removeIfUnused(old.Producer, nil)
	}
}

// DropCaptures takes out the captured values that SetInput has made nil.
func (n *Node) DropCaptures() {
	kept := len(n.Args())
	for i := kept; i < len(n.In); i++ {
		if v := n.In[i]; v != nil {
			n.In[kept], n.uses[kept], v.inputs[n.uses[i]] = v, n.uses[i], int32(kept)
			kept++
		}
	}
	n.In, n.Captures = n.In[:kept], kept-len(n.Args())
}

// read and forget take constant time, however many readers the value has.
func (n *Node) read(input int) {
	if v := n.In[input]; v != nil {
		n.uses[input] = int32(len(v.Uses))
		v.Uses, v.inputs = append(v.Uses, n), append(v.inputs, int32(input))
	}
}

func (n *Node) forget(input int) {
	v := n.In[input]
	if v == nil {
		return
	}
	at, last := n.uses[input], len(v.Uses)-1
	v.Uses[at], v.inputs[at] = v.Uses[last], v.inputs[last]
	v.Uses[at].uses[v.inputs[at]] = at
	v.Uses, v.inputs = v.Uses[:last], v.inputs[:last]
}

// used starts at the output that was in use last time, so that replacing many in turn is not quadratic.
func (n *Node) used() bool {
	for range n.Out {
		if n.Out[n.wanted].Used() {
			return true
		}
		n.wanted = (n.wanted + 1) % len(n.Out)
	}
	return false
}

// removeIfUnused adds the nodes that it removes to the list, unless that is nil.
func removeIfUnused(start *Node, list *[]*Node) {
	for pending := []*Node{start}; len(pending) > 0; {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if n == nil || n.Removed || n.used() {
			continue
		}
		n.Removed = true
		if list != nil {
			*list = append(*list, n)
		}
		for i, in := range n.In {
			if in != nil {
				n.forget(i)
				pending = append(pending, in.Producer)
			}
		}
	}
}

// Sweep drops the nodes on which no output depends.
func (g *Graph) Sweep() {
	for _, n := range slices.Backward(g.Nodes) {
		removeIfUnused(n, nil)
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return n.Removed })
	if g.Listener != nil {
		g.Listener.PassEnded(g)
	}
}
