package ops_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// An operator that reads an attribute, and whose output has another type than its input.
func ExampleCustom() {
	contains := ops.Custom{Domain: "example", Name: "Contains",
		New: func(node *graph.Node, inputs []tensor.DType) (ops.Kernel, error) {
			word, ok := node.Attributes["word"].(string)
			if !ok || len(node.Attributes) != 1 || len(inputs) != 1 || inputs[0] != tensor.String {
				return ops.Kernel{}, errors.New("it takes one input of strings and the attribute word")
			}
			return ops.Kernel{
				Outputs: []tensor.DType{tensor.Bool},
				Shape: func(inputs, outputs []tensor.Shape) error {
					outputs[0] = inputs[0]
					return nil
				},
				Run: func(_ context.Context, inputs, outputs []*tensor.Tensor) error {
					texts, _ := tensor.Data[string](inputs[0])
					found, _ := tensor.Data[bool](outputs[0])
					for i, text := range texts {
						found[i] = strings.Contains(text, word)
					}
					return nil
				},
			}, nil
		}}

	model := &graph.Model{Opsets: map[string]int{"example": 1}, Graph: &graph.Graph{
		Inputs:  []graph.ValueInfo{{Name: "text", Type: graph.TensorType(tensor.String, graph.Dynamic)}},
		Outputs: []graph.ValueInfo{{Name: "found"}},
		Nodes: []*graph.Node{{
			Domain: "example", Op: "Contains", Inputs: []string{"text"}, Outputs: []string{"found"},
			Attributes: map[string]any{"word": "tide"},
		}},
	}}
	s, err := session.New(model, session.WithOperators(contains))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	text, _ := tensor.Of([]string{"high tide", "low sun"}, 2)
	out, _ := s.Run(context.Background(), session.Values{"text": text})
	fmt.Println(tensor.Data[bool](out["found"]))
	// Output: [true false] <nil>
}
