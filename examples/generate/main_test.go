package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// adder is a decoder that predicts, at each token, the sum of its cache, its mask and the token's position.
func adder() *graph.Model {
	row := graph.TensorType(tensor.Int64, 1, graph.Dynamic)
	node := func(op, inputs, output string, attributes map[string]any) *graph.Node {
		return &graph.Node{Op: op, Inputs: strings.Fields(inputs), Outputs: []string{output}, Attributes: attributes}
	}
	return &graph.Model{Opsets: map[string]int{"": 17}, Graph: &graph.Graph{
		Inputs: []graph.ValueInfo{
			{Name: "input_ids", Type: row}, {Name: "attention_mask", Type: row}, {Name: "position_ids", Type: row},
			{Name: "past_key_values.0.key", Type: graph.TensorType(tensor.Int64, 1, 1, graph.Dynamic, 1)},
		},
		Outputs: []graph.ValueInfo{{Name: "logits"}, {Name: "present.0.key"}},
		Initializers: map[string]*tensor.Tensor{
			"axes":       must(tensor.Of([]int64{1, 3}, 2)),
			"vocabulary": must(tensor.Of([]int64{100})),
			"off_on":     must(tensor.Of([]float32{0, 1}, 2)),
		},
		Nodes: []*graph.Node{
			node("Unsqueeze", "input_ids axes", "keys", nil),
			node("Concat", "past_key_values.0.key keys", "present.0.key", map[string]any{"axis": 2}),
			node("ReduceSum", "present.0.key", "cached", map[string]any{"keepdims": 0}),
			node("ReduceSum", "attention_mask", "length", map[string]any{"keepdims": 0}),
			node("Add", "cached length", "both", nil),
			node("Add", "both position_ids", "next", nil),
			node("OneHot", "next vocabulary off_on", "logits", nil),
		},
	}}
}

func TestDecoderCarriesItsCache(t *testing.T) {
	s := must(session.New(adder()))
	defer s.Close()
	d := must(newDecoder(s))
	got := []int64{must(d.next(t.Context(), []int64{1, 2}))}
	for i := range 2 {
		got = append(got, must(d.next(t.Context(), got[i:])))
	}
	if want := []int64{3 + 2 + 1, 9 + 3 + 2, 23 + 4 + 3}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Python's text is that of transformers' generate, without sampling.
func TestAgreesWithPython(t *testing.T) {
	for _, model := range []string{"distilgpt2", "smollm2"} {
		t.Run(model, func(t *testing.T) {
			var want struct {
				Prompt, Continuation string
				Limit                int
			}
			folder := testmodels.Folder(t, model, &want)
			var out strings.Builder
			if err := run(t.Context(), folder, want.Prompt, want.Limit, &out); err != nil || out.String() != want.Continuation {
				t.Errorf("got %q, %v; want %q", &out, err, want.Continuation)
			}
		})
	}
}
