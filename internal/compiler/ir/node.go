package ir

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/tensor"
)

// Attrs maps attribute names to an int, []int, int64, []int64, float32, []float32, string, []string,
// *tensor.Tensor, *Graph or graph.Type. An operator that only rewrites make may hold anything.
type Attrs map[string]any

// Node is one use of an operator.
type Node struct {
	// Origin names the node of the model that this one stands for, for messages.
	Origin Origin
	// Name is that node's name.
	Name string
	// Op has its domain in front unless that is the default, as in "com.microsoft.Gelu".
	Op string
	// Version is the model's opset for the domain, or the newest for a node that a rewrite made.
	Version int
	// In and Out are as long as the operator's signature, with nil for what is omitted.
	In  []*Value
	Out []*Value
	// Attrs has every attribute that was given or has a default.
	Attrs Attrs
	// Captures counts the last inputs, which only the node's subgraphs read.
	Captures int
	// Def is the *schema.Def that gives the node its meaning.
	Def any
	// WidenedFrom is the type that the model gave the node's result, if it is computed in a wider one.
	WidenedFrom tensor.DType
	// Precision is the error that the node's products may have. The provider sets it before it prepares the node.
	Precision precision.Level
	// OnDevice marks a node whose outputs are in an accelerator's memory.
	OnDevice bool
	// Removed marks a node that the next Sweep drops.
	Removed bool

	// uses has the node's place in the Uses of each input.
	uses []int32
	// wanted is the output that was last found to be in use.
	wanted int
}

// Attr returns an attribute, or the zero T if the node does not have it.
func Attr[T any](n *Node, name string) T {
	value, _ := n.Attrs[name].(T)
	return value
}

// Has reports whether the attribute was given or has a default.
func (n *Node) Has(name string) bool { return n.Attrs[name] != nil }

// Int returns an attribute, or 0.
func (n *Node) Int(name string) int { return Attr[int](n, name) }

// Flag reports whether an int attribute is not 0.
func (n *Node) Flag(name string) bool { return n.Int(name) != 0 }

// Ints returns an attribute, or nil.
func (n *Node) Ints(name string) []int { return Attr[[]int](n, name) }

// Float returns an attribute, or 0.
func (n *Node) Float(name string) float32 { return Attr[float32](n, name) }

// Floats returns an attribute, or nil.
func (n *Node) Floats(name string) []float32 { return Attr[[]float32](n, name) }

// Text returns a string attribute, or "".
func (n *Node) Text(name string) string { return Attr[string](n, name) }

// Texts returns an attribute, or nil.
func (n *Node) Texts(name string) []string { return Attr[[]string](n, name) }

// Tensor returns an attribute, or nil.
func (n *Node) Tensor(name string) *tensor.Tensor { return Attr[*tensor.Tensor](n, name) }

// Body returns a subgraph, or nil.
func (n *Node) Body(name string) *Graph { return Attr[*Graph](n, name) }

// Bodies returns all the node's subgraphs, in the order of their names.
func (n *Node) Bodies() []*Graph {
	var names []string
	for name, value := range n.Attrs {
		if body, _ := value.(*Graph); body != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var bodies []*Graph
	for _, name := range names {
		bodies = append(bodies, n.Body(name))
	}
	return bodies
}

// Args returns the inputs without the captured values.
func (n *Node) Args() []*Value { return n.In[:len(n.In)-n.Captures] }
