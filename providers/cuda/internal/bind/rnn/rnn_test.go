package rnn_test

import (
	"math/rand/v2"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

const inputs = 6

// layer has every optional input if it is given lengths, and none otherwise.
func layer(op string, attrs mt.Attrs, steps, batch, hidden int, lengths ...int32) mt.Case {
	rng := rand.New(rand.NewPCG(1, 2))
	random := func(shape ...int) *tensor.Tensor { return cudatest.Uniform(rng, -0.4, 0.4, shape...) }
	directions, width := 1, hidden*map[string]int{"RNN": 1, "GRU": 3, "LSTM": 4}[op]
	if attrs["direction"] == "bidirectional" {
		directions = 2
	}
	x, state, outputs := []int{steps, batch, inputs}, []int{directions, batch, hidden}, "y,final_h"
	if attrs["layout"] == 1 {
		x, state = []int{batch, steps, inputs}, []int{batch, directions, hidden}
	}
	in := []*tensor.Tensor{mt.Random(rng, x...), random(directions, width, inputs), random(directions, width, hidden)}
	if lengths != nil {
		in = append(in, random(directions, 2*width), mt.Of(lengths, batch), random(state...))
	}
	if op == "LSTM" && lengths != nil {
		in, outputs = append(in, random(state...), random(directions, 3*hidden)), "y,final_h,final_c"
	}
	return cudatest.WithOutputs(cudatest.Single(op, attrs, in...), outputs)
}

func TestLayersGiveTheCPUsAnswers(t *testing.T) {
	const both = "bidirectional"
	for name, c := range map[string]mt.Case{
		"LSTM":              cudatest.Varying(layer("LSTM", nil, 3, 1, 64), "a"),
		"LSTM, both ways":   layer("LSTM", mt.Attrs{"direction": both}, 4, 3, 5, 4, 0, 2),
		"LSTM, batch first": layer("LSTM", mt.Attrs{"direction": both, "layout": 1, "clip": float32(0.5), "input_forget": 1}, 4, 3, 8, 1, 4, 3),
		"LSTM of no steps":  layer("LSTM", nil, 0, 2, 4, 0, 0),
		"GRU":               layer("GRU", mt.Attrs{"direction": both}, 4, 3, 5, 4, 1, 2),
		"GRU, linear":       layer("GRU", mt.Attrs{"direction": "reverse", "linear_before_reset": 1, "layout": 1}, 4, 2, 8, 3, 4),
		"GRU without bias":  layer("GRU", mt.Attrs{"linear_before_reset": 1}, 2, 20, 8),
		"RNN":               layer("RNN", mt.Attrs{"direction": both, "activations": []string{"Relu", "Softplus"}}, 3, 2, 7, 3, 2),
	} {
		t.Run(name, func(t *testing.T) { cudatest.Compare(t, c) })
	}
	cudatest.Setup{Precision: cuda.Float16}.Compare(t, layer("LSTM", nil, 3, 20, 8))
	cudatest.Setup{}.ExpectNoAllocation(t, layer("GRU", nil, 3, 2, 4), layer("GRU", nil, 2, 3, 4))
}

func TestALengthOutOfRangeIsAnError(t *testing.T) {
	cudatest.Refused(t, layer("GRU", nil, 2, 2, 4, 1, 3), "length 3, but there are 2 steps")
	cudatest.Refused(t, layer("LSTM", nil, 2, 2, 4, -1, 2), "length -1")
}
