package classical_test

import (
	"math"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestIntegerKeysNearAndFarApart(t *testing.T) {
	for _, last := range []int64{2, 1000, math.MaxInt64} {
		attrs := mt.Attrs{"keys_int64s": []int64{-2, 0, last}, "values_int64s": []int64{10, 20, 30}, "default_int64": 7}
		mt.Case{
			Nodes:  []*graph.Node{mt.Node("ai.onnx.ml.LabelEncoder", "x", "y", attrs)},
			Inputs: mt.Tensors{"x": mt.Ints(last, -3, -2, -1, 0, 3, math.MinInt64)},
		}.Expect(t, mt.Ints(30, 7, 10, 7, 20, 7, 7))
	}
}
