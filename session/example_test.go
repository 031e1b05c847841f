package session_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// A small trained model reads a digit.
func Example() {
	s, err := session.Load(models.Demo()) // or session.Open("model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	image, err := tensor.Of([]float32{
		0, 0, 1, 1, 1, 1, 0, 0,
		0, 0, 0, 0, 0, 1, 0, 0,
		0, 0, 0, 0, 0, 1, 0, 0,
		0, 0, 1, 1, 1, 1, 1, 0,
		0, 0, 0, 0, 1, 0, 0, 0,
		0, 0, 0, 1, 1, 0, 0, 0,
		0, 0, 0, 1, 0, 0, 0, 0,
		0, 0, 0, 1, 0, 0, 0, 0,
	}, 1, 1, 8, 8)
	if err != nil {
		log.Fatal(err)
	}
	out, err := s.Run(context.Background(), session.Values{"image": image})
	if err != nil {
		log.Fatal(err)
	}
	probabilities, err := tensor.Data[float32](out["probabilities"])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(slices.Index(probabilities, slices.Max(probabilities)))
	// Output: 7
}

func ExampleOpenFS() {
	files := os.DirFS("../models") // or an embed.FS
	s, err := session.OpenFS(files, "demo.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Println(s.Metadata().Doc)
	// Output: Reads a handwritten digit from 8 by 8 pixels, where 0 is paper and 1 is ink.
}

func ExampleSession_Inputs() {
	s, _ := session.Load(models.Demo())
	defer s.Close()
	for _, value := range slices.Concat(s.Inputs(), s.Outputs()) {
		fmt.Println(value.Name, value.Type)
	}
	// Output:
	// image float32[batch 1 8 8]
	// probabilities float32[batch 10]
}

// A server tells its caller's mistakes from its own.
func Example_errors() {
	s, _ := session.Load(models.Demo())
	defer s.Close()

	tooWide, _ := tensor.New(tensor.Float32, 1, 1, 8, 9)
	_, err := s.Run(context.Background(), session.Values{"image": tooWide})
	fmt.Println(errors.Is(err, session.ErrInvalidInput))

	_, err = session.New(oneNode("example", "Unheard"))
	fmt.Println(errors.Is(err, errors.ErrUnsupported))
	// Output:
	// true
	// true
}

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

// The model appends to its past, as a decoder does to its cache.
func ExampleWithState() {
	list := graph.TensorType(tensor.Int64, graph.Dynamic)
	s, _ := session.New(&graph.Model{Opsets: map[string]int{"": 17}, Graph: &graph.Graph{
		Inputs:  []graph.ValueInfo{{Name: "past", Type: list}, {Name: "token", Type: list}},
		Outputs: []graph.ValueInfo{{Name: "present"}},
		Nodes: []*graph.Node{{
			Op: "Concat", Inputs: []string{"past", "token"}, Outputs: []string{"present"}, Attributes: map[string]any{"axis": 0},
		}},
	}})
	defer s.Close()
	r, _ := s.NewRunner(session.WithState("present", "past"))
	defer r.Close()

	next := make([]int64, 1)
	token, _ := tensor.Of(next, 1)
	empty, _ := tensor.New(tensor.Int64, 0)
	if err := errors.Join(r.Bind("past", empty), r.Bind("token", token)); err != nil {
		log.Fatal(err)
	}
	for _, id := range []int64{7, 8, 9} {
		next[0] = id
		if err := r.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	present, _ := r.Output("present")
	dense, _ := present.(*tensor.Tensor).Clone()
	fmt.Println(tensor.Data[int64](dense))
	// Output: [7 8 9] <nil>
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
