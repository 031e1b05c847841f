package models_test

import (
	"fmt"
	"log"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// To see a value inside a model, add it to the outputs.
func ExampleLoad() {
	model, err := models.Load("demo.onnx")
	if err != nil {
		log.Fatal(err)
	}
	softmax := model.Graph.Nodes[len(model.Graph.Nodes)-1]
	model.Graph.Outputs = append(model.Graph.Outputs, graph.ValueInfo{Name: softmax.Inputs[0]})

	s, err := session.New(model)
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for _, output := range s.Outputs() {
		fmt.Println(output.Name)
	}
	// Output:
	// probabilities
	// gemm9
}

func ExampleDecodeValue() {
	ids, _ := tensor.Of([]int64{101, 7592, 102}, 1, 3)
	file, _ := models.EncodeValue("input_ids", ids) // as in test_data_set_0/input_0.pb

	value, err := models.DecodeValue(file, graph.Type{})
	if err != nil {
		log.Fatal(err)
	}
	elements, _ := tensor.Data[int64](value)
	fmt.Println(value, elements)
	// Output: int64[1 3] [101 7592 102]
}
