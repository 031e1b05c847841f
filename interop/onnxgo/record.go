package onnxgo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/owulveryck/onnx-go"
	gonum "gonum.org/v1/gonum/graph"
	gorgonia "gorgonia.org/tensor"
)

// The decoder says neither what a value is for nor when it has finished. That is read from the order of its calls:
//
//	an input or an output   AddNode, SetTensor with zeros, ID
//	a value_info            AddNode, SetTensor with zeros
//	an initializer          AddNode if it is new, ID, SetTensor
//	then each operator      SetWeightedEdge from each output to each input, ApplyOperation

// topology answers a program's questions about the graph. It cannot hold the two edges of Mul(a, a).
type topology interface{ gonum.DirectedWeightedBuilder }

// firstID keeps the IDs of nodes apart from the positions of inputs; see Node.
const firstID = 1 << 32

// value is what a name stands for. The decoder makes another node each time a name is declared.
type value struct {
	name     string
	id       int64 // of its first node
	tensor   gorgonia.Tensor
	dtype    gorgonia.Dtype // as the model declares it, if it does
	kind     kind           // of a variable, as the session has it
	listed   bool           // among the model's inputs or outputs, unless it is a weight
	weight   bool
	replaced bool // by the program
	read     bool
	computed bool
}

func (v *value) input() bool { return v.listed && !v.weight && !v.computed }

// variable reports whether the tensor is read anew by each run.
func (v *value) variable() bool { return v.input() || v.replaced }

type operation struct {
	onnx.Operation
	inputs, outputs []string
}

// node is an onnx.Namer and an onnx.DataCarrier.
type node struct {
	*value
	graph    *Graph
	id       int64
	asked    bool // for its ID, by the decoder
	operands []string
}

func (n *node) ID() int64 {
	if !n.graph.declared {
		n.asked, n.listed = true, true
	}
	return n.id
}

func (n *node) GetName() string { return n.name }

func (n *node) SetName(name string) {
	if n.graph.topology.Node(n.id) == nil {
		n.name = name
	}
}

func (n *node) GetTensor() gorgonia.Tensor { return n.tensor }

func (n *node) SetTensor(t gorgonia.Tensor) error {
	if n.graph.declared {
		n.replaced = true
	} else if t != nil {
		n.dtype, n.weight = t.Dtype(), n.weight || n.asked
	}
	n.tensor = t
	return nil
}

// NewNode returns a node for AddNode.
func (g *Graph) NewNode() gonum.Node {
	g.nodes++
	return &node{value: &value{}, graph: g, id: firstID + g.nodes}
}

// AddNode adds a node from NewNode. Nodes with the same name share their tensor.
func (g *Graph) AddNode(added gonum.Node) {
	g.topology.AddNode(added)
	n, ok := added.(*node)
	if !ok {
		return
	}
	n.asked, n.listed = false, false
	if g.byName[n.name] == nil {
		g.byName[n.name], n.value.id = n.value, n.id
		if n.name != "" {
			g.values = append(g.values, n.value)
		}
	}
	n.value = g.byName[n.name]
}

// Node returns the node with an ID, or nil. A small number is the position of an input, since
// Model.SetInput passes that for an ID, though initializers may come first in the file.
func (g *Graph) Node(id int64) gonum.Node {
	if id >= firstID {
		return g.topology.Node(id)
	}
	for _, v := range g.values {
		if v.input() {
			if id == 0 {
				return &node{value: v, graph: g, id: v.id}
			}
			id--
		}
	}
	return nil
}

// SetWeightedEdge joins an operator's output to the input whose position is the weight.
func (g *Graph) SetWeightedEdge(edge gonum.WeightedEdge) {
	g.declared = true
	from, isFrom := edge.From().(*node)
	to, isTo := edge.To().(*node)
	if isFrom && isTo && edge.Weight() == float64(len(from.operands)) {
		from.operands = append(from.operands, to.name)
	}
	if edge.From().ID() != edge.To().ID() {
		g.topology.SetWeightedEdge(edge)
	}
}

// withoutInputs are the operators for which the decoder makes an input up.
var withoutInputs = []string{"Constant", "RandomNormal", "RandomUniform", "SequenceEmpty"}

// ApplyOperation adds an operator, whose inputs are the ends of the edges from its outputs.
func (g *Graph) ApplyOperation(applied onnx.Operation, outputs ...gonum.Node) error {
	g.declared = true
	g.unload()
	op := operation{Operation: applied}
	for i, output := range outputs {
		n, ok := output.(*node)
		if !ok || n.graph != g {
			return errors.New("onnxgo: a node is not from this graph's NewNode")
		}
		if n.computed && n.name != "" {
			return fmt.Errorf("onnxgo: two operators compute %q: each model needs a graph of its own", n.name)
		}
		if i == 0 && !slices.Contains(withoutInputs, op.Name) {
			op.inputs = n.operands
		}
		n.operands, n.computed = nil, true
		op.outputs = append(op.outputs, n.name)
	}
	for _, name := range op.inputs {
		if v := g.byName[name]; v != nil {
			v.read = true
		}
	}
	g.operations = append(g.operations, op)
	return nil
}
