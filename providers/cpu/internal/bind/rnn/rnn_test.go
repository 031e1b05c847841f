package rnn_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func layer(op string, attrs modeltest.Attrs, inputs, outputs string, given modeltest.Tensors) modeltest.Case {
	return modeltest.Case{Nodes: []*graph.Node{modeltest.Node(op, inputs, outputs, attrs)}, Inputs: given}
}

func floats(shape []int, values ...float32) *tensor.Tensor { return modeltest.Of(values, shape...) }

func TestActivationsTakeTheirParametersInOrder(t *testing.T) {
	pair := []int{2, 1, 1}
	layer("RNN", modeltest.Attrs{
		"direction": "bidirectional", "activations": []string{"Affine", "leakyrelu"},
		"activation_alpha": []float32{2, 0.5}, "activation_beta": []float32{1},
	}, "x,w,r", "y,h", modeltest.Tensors{"x": floats(pair, 1, -4), "w": floats(pair, 1, 1), "r": floats(pair, 1, 1)}).
		Expect(t, floats([]int{2, 2, 1, 1}, 3, -0.5, -1, -2), floats(pair, -1, -0.5))
}

func TestLSTMGatesAreInTheOrderOfTheSpecification(t *testing.T) {
	unit, gates := []int{1, 1, 1}, []int{1, 4, 1}
	layer("LSTM", modeltest.Attrs{"activations": []string{"Relu", "Relu", "Relu"}}, "x,w,r,,,,c0", ",h,c", modeltest.Tensors{
		"x": floats(unit, 1), "w": floats(gates, 2, 3, 5, 7), "r": floats(gates, 0, 0, 0, 0), "c0": floats(unit, 10),
	}).Expect(t, floats(unit, 192), floats(unit, 64))
}

func TestConstantAndFedWeightsAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for op, gates := range map[string]int{"RNN": 1, "GRU": 3, "LSTM": 4} {
		x, lengths := modeltest.Random(random, 3, 4, 5), modeltest.Of([]int32{4, 0, 2})
		w, r := modeltest.Random(random, 2, gates*6, 5), modeltest.Random(random, 2, gates*6, 6)
		c := layer(op, modeltest.Attrs{"direction": "bidirectional", "layout": 1}, "x,w,r,,n", "y,h", modeltest.Tensors{"x": x, "n": lengths, "w": w, "r": r})
		fed := c.Run(t)
		c.Inputs, c.Weights = modeltest.Tensors{"x": x, "n": lengths}, modeltest.Tensors{"w": w, "r": r}
		c.Expect(t, fed["y"].(*tensor.Tensor), fed["h"].(*tensor.Tensor))
		if got := fed["y"].(*tensor.Tensor).Shape().Dims(); !slices.Equal(got, []int{3, 4, 2, 6}) {
			t.Errorf("%s: Y has shape %v", op, got)
		}
	}
}

func TestBadInputIsRefused(t *testing.T) {
	given := modeltest.Tensors{"x": floats([]int{1, 1, 1}, 1), "n": modeltest.Of([]int32{2}, 1)}
	layer("RNN", nil, "x,x,x,,n", "y", given).Refused(t, "sequence 0 has length 2")
	layer("GRU", nil, "x,x,x", "y", given).Refused(t, "shape of R")
	layer("RNN", modeltest.Attrs{"activations": []string{"Sine"}}, "x,x,x", "y", given).Refused(t, `"Sine" is not supported`)
	layer("LSTM", modeltest.Attrs{"activations": []string{"Tanh"}}, "x,x,x", "y", given).Refused(t, "needs 3")
	layer("RNN", modeltest.Attrs{"clip": -1.0}, "x,x,x", "y", given).Refused(t, "must be positive")
}
