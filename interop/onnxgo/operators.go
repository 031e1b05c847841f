package onnxgo

import (
	"errors"
	"fmt"

	gorgonia "gorgonia.org/tensor"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// addNode turns one of the decoder's operations into a node.
func addNode(g *graph.Graph, op operation) error {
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
	g.Nodes = append(g.Nodes, n)
	return nil
}

// otherOpsets has the domains besides the standard one, in the order in which a name is looked for.
var otherOpsets = []struct {
	domain  string
	version int
}{{"ai.onnx.ml", schema.NewestOpsets["ai.onnx.ml"]}, {"com.microsoft", 1}}

// domainOf finds what the decoder drops. The standard domain wins where two have the name.
func domainOf(op string) (domain string, known bool) {
	if op == "Inverse" { // gorgonnx's is the reciprocal, but com.microsoft's inverts matrices
		return "", false
	}
	if schema.Lookup(op, newestOpset) != nil {
		return "", true
	}
	for _, other := range otherOpsets {
		if schema.Lookup(other.domain+"."+op, other.version) != nil {
			return other.domain, true
		}
	}
	return "", false
}
