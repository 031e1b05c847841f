package matrix_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func TestLayersThatShareWeightsPackThemOnce(t *testing.T) {
	const side, layers = 1024, 8
	rng := rand.New(rand.NewPCG(1, 1))
	c := mt.Case{Inputs: mt.Tensors{"v0": mt.Random(rng, 2, side)}, Weights: mt.Tensors{"w": mt.Random(rng, side, side)}}
	for i := range layers {
		c.Nodes = append(c.Nodes, mt.Node("Gemm", fmt.Sprintf("v%d,w", i), fmt.Sprint("v", i+1), mt.Attrs{"transB": i % 2, "alpha": 0.03}))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	mt.Must(session.New(c.Model()))
	runtime.ReadMemStats(&after)
	if copies := (after.TotalAlloc - before.TotalAlloc) / (4 * side * side); copies != 2 {
		t.Errorf("loading made %d copies of the weights, want one for each orientation", copies)
	}
	want := c.Run(t)
	c.Inputs["w"], c.Weights = c.Weights["w"], nil
	mt.Close(t, "shared", want["v8"], c.Run(t)["v8"].(*tensor.Tensor))
}
