package onnxgo

import (
	"errors"
	"fmt"

	gorgonia "gorgonia.org/tensor"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// builder turns the decoder's operations into nodes.
type builder struct {
	graph.Graph
	taken map[string]*value
}

func newBuilder(taken map[string]*value) *builder {
	return &builder{graph.Graph{Initializers: map[string]*tensor.Tensor{}}, taken}
}

func (b *builder) add(op operation) error {
	if len(op.outputs) == 0 {
		return nil
	}
	n := &graph.Node{Op: op.Name, Inputs: op.inputs, Outputs: op.outputs, Attributes: map[string]any{}}
	n.Domain, _ = domainOf(n.Op)
	for name, attribute := range op.Attributes {
		var err error
		switch a := attribute.(type) {
		case gorgonia.Tensor:
			attribute, err = fromGorgonia(a)
		case struct{}:
			err = errors.New("the file does not give its type, so onnx-go drops its value")
		}
		if err != nil {
			return fmt.Errorf("%v: attribute %q: %w", n, name, err)
		}
		n.Attributes[name] = attribute
	}
	if n.Op == imageScaler {
		return b.addImageScaler(n)
	}
	b.Nodes = append(b.Nodes, n)
	return nil
}

// otherOpsets has the domains besides the standard one, in the order in which a name is looked for.
var otherOpsets = []struct {
	domain  string
	version int
}{{"ai.onnx.ml", schema.NewestOpsets["ai.onnx.ml"]}, {"com.microsoft", 1}}

// domainOf finds what the decoder drops. The standard domain wins where two have the name.
func domainOf(op string) (domain string, known bool) {
	if op == imageScaler || schema.Lookup(op, newestOpset) != nil {
		return "", true
	}
	for _, other := range otherOpsets {
		if schema.Lookup(other.domain+"."+op, other.version) != nil {
			return other.domain, true
		}
	}
	return "", false
}

// imageScaler was withdrawn from ONNX, but gorgonnx runs it and the model zoo's Tiny YOLOv2 starts with it.
const imageScaler = "ImageScaler"

func (b *builder) addImageScaler(n *graph.Node) error {
	scale, bias := []float32{1}, []float32{0}
	for name, attribute := range n.Attributes {
		var ok bool
		switch name {
		case "scale":
			scale[0], ok = attribute.(float32)
		case "bias":
			bias, ok = attribute.([]float32)
		}
		if !ok {
			return fmt.Errorf("%v: attribute %q of type %T is not supported", n, name, attribute)
		}
	}
	if len(n.Inputs) != 1 || len(n.Outputs) != 1 {
		return fmt.Errorf("%v: there must be one input and one output", n)
	}
	factor, term := b.fresh(n, "scale"), b.fresh(n, "bias")
	var scaleErr, biasErr error
	b.Initializers[factor], scaleErr = tensor.Of(scale)
	b.Initializers[term], biasErr = tensor.Of(bias, len(bias), 1, 1)
	// Mul and Add broadcast in this way from opset 7 only, so they go in a function with its own opset.
	b.Nodes = append(b.Nodes, &graph.Node{Domain: scaleAndShift.Domain, Op: scaleAndShift.Name, Inputs: []string{n.Inputs[0], factor, term}, Outputs: n.Outputs})
	return errors.Join(scaleErr, biasErr)
}

var scaleAndShift = &graph.Function{
	Domain: "onnxgo", Name: imageScaler, Opsets: map[string]int{"": assumedOpset},
	Inputs: []string{"x", "scale", "bias"}, Outputs: []string{"y"},
	Nodes: []*graph.Node{
		{Op: "Mul", Inputs: []string{"x", "scale"}, Outputs: []string{"scaled"}},
		{Op: "Add", Inputs: []string{"scaled", "bias"}, Outputs: []string{"y"}},
	},
}

// fresh returns a name that the model does not use.
func (b *builder) fresh(n *graph.Node, role string) string {
	name := n.Outputs[0] + "/" + role
	for b.taken[name] != nil {
		name += "'"
	}
	return name
}
