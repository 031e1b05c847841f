package graph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// A linear layer and a softmax, built in code and run.
func Example() {
	weights, _ := tensor.Of([]float32{1, 0, 0, 1, 1, 1}, 3, 2)
	model := &graph.Model{
		Opsets: map[string]int{"": 21},
		Graph: &graph.Graph{
			Inputs:       []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, graph.Dynamic, 3)}},
			Outputs:      []graph.ValueInfo{{Name: "y"}},
			Initializers: map[string]*tensor.Tensor{"w": weights},
			Nodes: []*graph.Node{
				{Op: "MatMul", Inputs: []string{"x", "w"}, Outputs: []string{"scores"}},
				{Op: "Softmax", Inputs: []string{"scores"}, Outputs: []string{"y"}, Attributes: map[string]any{"axis": 1}},
			},
		},
	}
	s, err := session.New(model)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	x, _ := tensor.Of([]float32{1, 2, 3}, 1, 3)
	out, err := s.Run(context.Background(), session.Values{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](out["y"])
	fmt.Printf("%.2f\n", y)
	// Output: [0.27 0.73]
}
