package cudatest

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// Single makes a case of one node, whose inputs are named a, b and so on. A nil input is omitted.
func Single(op string, attrs mt.Attrs, inputs ...*tensor.Tensor) mt.Case {
	c, names := mt.Case{Inputs: mt.Tensors{}}, make([]string, len(inputs))
	for i, input := range inputs {
		if input != nil {
			names[i] = string(rune('a' + i))
			c.Inputs[names[i]] = input
		}
	}
	c.Nodes = []*graph.Node{mt.Node(op, strings.Join(names, ","), "y", attrs)}
	return c
}

// WithOutputs names the outputs of a case's last node.
func WithOutputs(c mt.Case, outputs string) mt.Case {
	c.Nodes[len(c.Nodes)-1].Outputs = strings.Split(outputs, ",")
	return c
}

// Varying makes constants of all a case's inputs but those named.
func Varying(c mt.Case, names ...string) mt.Case {
	inputs := c.Inputs
	c.Inputs, c.Weights = mt.Tensors{}, mt.Tensors{}
	for name, t := range inputs {
		if slices.Contains(names, name) {
			c.Inputs[name] = t
		} else {
			c.Weights[name] = t
		}
	}
	return c
}

// Integers returns random ones from low to high.
func Integers[T int8 | uint8 | int16 | uint16 | int32 | int64](rng *rand.Rand, low, high int, shape ...int) *tensor.Tensor {
	data := make([]T, dims.Count(shape))
	for i := range data {
		data[i] = T(low + rng.IntN(high-low+1))
	}
	return mt.Of(data, shape...)
}

// Uniform returns random floats from low to high.
func Uniform(rng *rand.Rand, low, high float32, shape ...int) *tensor.Tensor {
	data := make([]float32, dims.Count(shape))
	for i := range data {
		data[i] = low + (high-low)*rng.Float32()
	}
	return mt.Of(data, shape...)
}
