package ops_test

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func TestQuantizedLSTMIsTheLSTMOfItsWeights(t *testing.T) {
	const directions, features, hidden, gates = 2, 5, 3, 12
	random := rand.New(rand.NewPCG(1, 2))
	inputs, attrs := mt.Tensors{"x": mt.Random(random, 4, 2, features)}, mt.Attrs{"hidden_size": hidden, "direction": "bidirectional"}
	weights := mt.Tensors{"b": mt.Random(random, directions, 2*gates)}
	quantize := func(name string, depth, scaled int, scaleShape ...int) {
		scales, zeros := make([]float32, directions*scaled), make([]uint8, directions*scaled)
		for i := range scales {
			scales[i], zeros[i] = random.Float32()/100, uint8(100+random.IntN(50))
		}
		stored, restored := make([]uint8, directions*depth*gates), make([]float32, directions*depth*gates)
		for i := range stored {
			direction, row, column := i/(depth*gates), i/gates%depth, i%gates
			k := direction*scaled + column%scaled
			stored[i] = uint8(random.IntN(256))
			restored[(direction*gates+column)*depth+row] = (float32(stored[i]) - float32(zeros[k])) * scales[k]
		}
		weights[name], weights[name+"q"] = mt.Of(restored, directions, gates, depth), mt.Of(stored, directions, depth, gates)
		weights[name+"s"], weights[name+"z"] = mt.Of(scales, scaleShape...), mt.Of(zeros, scaleShape...)
	}
	quantize("w", features, 1, directions)
	quantize("r", hidden, gates, directions, gates)

	model := func(op, operands string) mt.Case {
		return mt.Case{Inputs: inputs, Weights: weights, Nodes: []*graph.Node{mt.Node(op, operands, "y", attrs)}}
	}
	want := model("LSTM", "x,w,r,b").Run(t)["y"].(*tensor.Tensor)
	model("com.microsoft.DynamicQuantizeLSTM", "x,wq,rq,b,,,,,ws,wz,rs,rz").Expect(t, want)
}
