package ops

import (
	"context"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

// Custom is an operator that a program implements in Go; see session.WithOperators.
type Custom struct {
	// Domain and Name are what the model's nodes call it.
	Domain, Name string
	// New is called at load for each such node, with the element types of its inputs (Undefined for an
	// omitted one). It should refuse attributes that it does not know. It must copy any tensor
	// attribute that it keeps.
	New func(node *graph.Node, inputs []tensor.DType) (Kernel, error)
}

// Kernel computes one node of a Custom operator. Concurrent runs call its functions concurrently.
type Kernel struct {
	// Outputs are the element types of the node's outputs.
	Outputs []tensor.DType
	// Shape sets the shapes of the outputs from those of the inputs. It is called when they change.
	Shape func(inputs, outputs []tensor.Shape) error
	// Run writes every element of the outputs, and does not change the inputs. The tensors are dense,
	// nil where omitted, and valid only during the call. It is not called if all outputs are empty.
	Run func(ctx context.Context, inputs, outputs []*tensor.Tensor) error
}
