package schema

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
)

// Batching says what an operator does with the rows of a batch, so that a server can tell whether joining
// requests would change their answers. An operator that has none is taken to mix rows.
//
// The zero value is for an operator that cannot work along an axis without changing its size, which the shapes then show.
type Batching struct {
	// First marks an operator that is defined for a batch along the first axis. Most take a vector for a single sample.
	First bool
	// Mixes, if set, reports whether the node may move or combine elements along the axis that has the rows.
	Mixes func(r RowAxis) bool
	// Settings are the inputs whose elements Mixes reads.
	Settings []int
	// SizeInput, unless it is 0, is the input that says how large the result is, and so may count the rows.
	SizeInput int
	// Reshapes marks an operator that keeps the elements in order under a new shape.
	Reshapes bool
	// Selects marks an operator that only moves elements about, so that a list of dimensions stays one.
	Selects bool
	// Measures marks an operator whose result has no element from its input.
	Measures bool
	// Container marks an operator whose result is not a tensor.
	Container bool
	// SharedScale marks an operator that quantises a whole tensor with one scale, which it takes from the tensor.
	SharedScale bool
}

// The commonest rules. An Elementwise operator has AnyAxis without saying so.
var (
	AnyAxis   = &Batching{}
	FirstAxis = &Batching{First: true}
)

// RowAxis is where one input of a node has the rows of a batch.
type RowAxis struct {
	Node *graph.Node
	// Input has Rank dimensions, and the rows along Axis.
	Input, Axis, Rank int
	// FirstHasRows says that the first input has rows, and AllAlike that all inputs have them just as it does.
	FirstHasRows, AllAlike bool
	// Setting returns the elements of one of Batching.Settings, or nil if it is omitted.
	Setting func(input int) []int
}

// Int returns an attribute of the node.
func (r RowAxis) Int(name string, fallback int) int {
	if value, ok := r.Node.Attributes[name].(int64); ok {
		return int(value)
	}
	return fallback
}

// AxisAttr returns the attribute "axis", counted from the start.
func (r RowAxis) AxisAttr(fallback int) int {
	return (r.Int("axis", fallback) + r.Rank) % max(r.Rank, 1)
}

// Is reports whether an axis, which may count from the end, has the rows.
func (r RowAxis) Is(axis int) bool { return axis == r.Axis || axis+r.Rank == r.Axis }

// BatchingOf returns the rule for a node of a model, or nil. A version with no rule of its own has that of the next, to which it lowers.
func BatchingOf(n *graph.Node, opsets map[string]int) *Batching {
	op := Qualify(n.Domain, n.Op)
	version, _ := OpsetOf(opsets, n.Domain)
	own := slices.Index(registry[op], Lookup(op, version))
	if own < 0 {
		return nil
	}
	for _, def := range registry[op][own:] {
		switch {
		case def.Batch != nil:
			return def.Batch
		case def.Elementwise:
			return AnyAxis
		}
	}
	return nil
}
