// Package graph describes a model as ONNX does: nodes that read and write named values.
//
// Import it to look at the types of a session's inputs and outputs ([ValueInfo]), to build a [Model] in
// code, or to change one that package models has read. session.New runs the result. A program that
// only runs a file does not need it.
package graph

import (
	"fmt"

	"github.com/ortgo/ortgo/tensor"
)

// Model is a graph with the versions of the operators that it uses.
type Model struct {
	Graph *Graph
	// Opsets maps each operator domain to its version. The default domain is "".
	Opsets    map[string]int
	Functions []*Function
	Metadata  Metadata
}

// Metadata is what a model says about itself. None of it affects a run.
type Metadata struct {
	IRVersion       int
	Producer        string
	ProducerVersion string
	Domain          string
	Version         int64
	Doc             string
	Properties      map[string]string
}

// Graph is a computation. A subgraph may also read the values of the graphs around it.
type Graph struct {
	Name         string
	Inputs       []ValueInfo
	Outputs      []ValueInfo
	Initializers map[string]*tensor.Tensor
	// Nodes may be in any order.
	Nodes []*Node
}

// Node is one use of an operator or of a Function.
type Node struct {
	Name     string
	Domain   string
	Op       string
	Overload string
	// An empty name skips an optional input or output.
	Inputs  []string
	Outputs []string
	// An attribute is an int64, float32, string, *tensor.Tensor, *Graph or Type, a slice of one of
	// those, or a Reference. Graphs built in code may also use int, float64, []int and []float64.
	Attributes map[string]any
}

// String names the node for messages, by its first output if it has no name. Very long names are cut short.
func (n *Node) String() string {
	if n == nil {
		return "nil node"
	}
	op := n.Op
	if n.Domain != "" {
		op = n.Domain + "." + op
	}
	switch {
	case n.Name != "":
		return fmt.Sprintf("node %.200q (%.200s)", n.Name, op)
	case len(n.Outputs) > 0:
		return fmt.Sprintf("node making %.200q (%.200s)", n.Outputs[0], op)
	default:
		return fmt.Sprintf("unnamed node (%.200s)", op)
	}
}

// Function is an operator that a model defines from other operators.
type Function struct {
	Domain   string
	Name     string
	Overload string
	Inputs   []string
	Outputs  []string
	// Attributes maps each attribute that a call may set to its default, or to nil if it has none.
	Attributes map[string]any
	Nodes      []*Node
	Opsets     map[string]int
}

// Reference is an attribute inside a Function that takes the value of the call's attribute of this name.
type Reference string
