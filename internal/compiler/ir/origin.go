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

// A Listener is told what becomes of a model's nodes as it loads.
type Listener interface {
	// GraphStarted gives the main graph, which is still empty.
	GraphStarted(g *Graph)
	// NodeLowered gives each node of the model, once functions are inlined.
	NodeLowered(origin Origin)
	// ValueReplaced says that the value took another's place, and which nodes went as a result.
	// It is fresh if nothing read it before.
	ValueReplaced(with *Value, fresh bool, removed []*Node)
	// PassEnded ends a pass over the graph.
	PassEnded(g *Graph)
}
