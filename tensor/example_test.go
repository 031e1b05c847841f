package tensor_test

import (
	"fmt"
	"log"

	"github.com/ortgo/ortgo/tensor"
)

// A tensor shares its memory with the slice that it was made of.
func Example() {
	data := []float32{1, 2, 3, 4, 5, 6}
	t, err := tensor.Of(data, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	data[0] = 10

	elements, err := tensor.Data[float32](t)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t, t.Shape().Dim(1), elements)
	// Output: float32[2 3] 3 [10 2 3 4 5 6]
}

func ExampleOf_scalar() {
	rate, _ := tensor.Of([]int64{16000})
	fmt.Println(rate, rate.Shape().Rank())
	// Output: int64[] 0
}

// A model can read the view as it is. Clone is for reading it yourself.
func ExampleTensor_Permute() {
	interleaved, _ := tensor.Of([]uint8{1, 2, 3, 11, 12, 13}, 1, 2, 3) // height, width, channels
	planar, _ := interleaved.Permute(2, 0, 1)
	dense, _ := planar.Clone()
	pixels, _ := tensor.Data[uint8](dense)
	fmt.Printf("%v %t %d\n", planar, planar.IsDense(), pixels)
	// Output: uint8[3 1 2] false [1 11 2 12 3 13]
}

func ExampleTensor_Slice() {
	logits, _ := tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 1, 3, 2) // batch, tokens, vocabulary
	last, _ := logits.Slice(1, 2, 3, 1)
	scores, _ := tensor.Data[float32](last)
	fmt.Println(last, scores)
	// Output: float32[1 1 2] [5 6]
}

func ExampleStack() {
	first, _ := tensor.Of([]int64{1, 2, 3}, 3)
	second, _ := tensor.Of([]int64{4, 5, 6}, 3)
	batch, _ := tensor.Stack(first, second)
	ids, _ := tensor.Data[int64](batch)
	fmt.Println(batch, ids)
	// Output: int64[2 3] [1 2 3 4 5 6]
}

func ExampleF16() {
	t, _ := tensor.Of([]tensor.F16{tensor.NewF16(0.1), tensor.NewF16(2)}, 2)
	halves, _ := tensor.Data[tensor.F16](t)
	fmt.Println(t, halves[0].Float32(), halves[1].Float32())
	// Output: float16[2] 0.099975586 2
}

func ExampleMap() {
	// This is what a scikit-learn classifier returns for its probabilities.
	var output tensor.Value = tensor.Sequence{tensor.Map[string, float32]{"ham": 0.25, "spam": 0.75}}

	for _, row := range output.(tensor.Sequence) {
		fmt.Println(row.(tensor.Map[string, float32])["spam"])
	}
	// Output: 0.75
}
