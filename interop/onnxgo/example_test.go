package onnxgo_test

import (
	"fmt"
	"log"

	"github.com/owulveryck/onnx-go"
	"gorgonia.org/tensor"

	"github.com/ortgo/ortgo/interop/onnxgo"
	"github.com/ortgo/ortgo/models"
)

func Example() {
	backend := onnxgo.NewGraph() // in place of gorgonnx.NewGraph()
	model := onnx.NewModel(backend)
	if err := model.UnmarshalBinary(models.Demo()); err != nil {
		log.Fatal(err)
	}

	one := make([]float32, 8*8)
	for row := range 8 {
		one[row*8+3], one[row*8+4] = 1, 1
	}
	if err := model.SetInput(0, tensor.New(tensor.WithShape(1, 1, 8, 8), tensor.WithBacking(one))); err != nil {
		log.Fatal(err)
	}
	if err := backend.Run(); err != nil {
		log.Fatal(err)
	}
	outputs, err := model.GetOutputTensors()
	if err != nil {
		log.Fatal(err)
	}
	digit, err := tensor.Argmax(outputs[0], 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outputs[0].Shape(), digit.Data())
	// Output: (1, 10) 1
}
