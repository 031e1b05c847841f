package session_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// oneNode stands in for a model file.
func oneNode(domain, op string) *graph.Model {
	return &graph.Model{Opsets: map[string]int{domain: 17}, Graph: &graph.Graph{
		Inputs:  []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, graph.Dynamic)}},
		Outputs: []graph.ValueInfo{{Name: "y"}},
		Nodes:   []*graph.Node{{Domain: domain, Op: op, Inputs: []string{"x"}, Outputs: []string{"y"}}},
	}}
}

func ExampleSession_Run() {
	s, err := session.New(oneNode("", "Relu"), session.WithThreads(2)) // or session.Open("model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	x, _ := tensor.Of([]float32{-1, 0, 2}, 3)
	out, err := s.Run(context.Background(), session.Values{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output: [0 0 2] <nil>
}

func ExampleRunner() {
	s, _ := session.New(oneNode("", "Neg"))
	defer s.Close()
	r, _ := s.NewRunner()
	defer r.Close()

	in, out := make([]float32, 2), make([]float32, 2)
	x, _ := tensor.Of(in, 2)
	y, _ := tensor.Of(out, 2)
	if err := errors.Join(r.Bind("x", x), r.Bind("y", y)); err != nil {
		log.Fatal(err)
	}
	for i := range 2 {
		in[0], in[1] = float32(i+1), 10 // refill the same memory
		if err := r.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
		fmt.Println(out)
	}
	// Output:
	// [-1 -10]
	// [-2 -10]
}

func ExampleWithOperators() {
	differences := ops.Custom{Domain: "example", Name: "Differences",
		New: func(node *graph.Node, inputs []tensor.DType) (ops.Kernel, error) {
			if len(node.Attributes) > 0 || len(inputs) != 1 || inputs[0] != tensor.Float32 {
				return ops.Kernel{}, errors.New("it takes one float32 input and no attributes")
			}
			return ops.Kernel{
				Outputs: inputs,
				Shape: func(inputs, outputs []tensor.Shape) (err error) {
					outputs[0], err = tensor.NewShape(inputs[0].Len() - 1)
					return err
				},
				Run: func(_ context.Context, inputs, outputs []*tensor.Tensor) error {
					x, _ := tensor.Data[float32](inputs[0])
					y, _ := tensor.Data[float32](outputs[0])
					for i := range y {
						y[i] = x[i+1] - x[i]
					}
					return nil
				},
			}, nil
		}}
	s, err := session.New(oneNode("example", "Differences"), session.WithOperators(differences))
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	x, _ := tensor.Of([]float32{1, 4, 9, 16}, 4)
	out, _ := s.Run(context.Background(), session.Values{"x": x})
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output: [3 5 7] <nil>
}
