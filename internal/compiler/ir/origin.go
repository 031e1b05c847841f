package ir

import "github.com/ortgo/ortgo/graph"

// Origin names a node of the model, as a graph.NodeError does.
type Origin struct {
	Node, Op, Place string
	// Serial counts the nodes from 1 as they are lowered, since names need not differ.
	Serial int
}

func (o Origin) String() string { return o.Place }

// Blame adds the node to an error.
func (o Origin) Blame(err error) error {
	return &graph.NodeError{Node: o.Node, Op: o.Op, Place: o.Place, Err: err}
}

// A Trail is told what becomes of a model's nodes as it loads.
type Trail interface {
	// Began gives the main graph, which is still empty.
	Began(g *Graph)
	// Met gives each node of the model, once functions are inlined.
	Met(origin Origin)
	// Replaced says that the value took another's place, and which nodes went as a result.
	// It is fresh if nothing read it before.
	Replaced(with *Value, fresh bool, removed []*Node)
	// Swept ends a pass over the graph.
	Swept(g *Graph)
}
