package sliding_test

import (
	"maps"
	"math"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

func TestWindows(t *testing.T) {
	cudatest.Reaches(t, []string{"pool_float", "pool_half", "pool_float_packs", "pool_half_packs"}, func() {
		for name, w := range map[string]struct {
			attrs mt.Attrs
			shape []int
		}{
			"usual":       {mt.Attrs{"kernel_shape": []int{3, 3}, "strides": []int{2, 2}, "pads": []int{1, 1, 1, 1}}, []int{2, 11, 12, 16}},
			"overhangs":   {mt.Attrs{"kernel_shape": []int{2, 3}, "strides": []int{2, 3}, "pads": []int{0, 1, 0, 0}, "ceil_mode": 1}, []int{2, 7, 9, 5}},
			"dilated":     {mt.Attrs{"kernel_shape": []int{4, 5}, "dilations": []int{2, 3}, "pads": []int{3, 4, 2, 5}}, []int{1, 9, 14, 8}},
			"large":       {mt.Attrs{"kernel_shape": []int{7, 8}, "auto_pad": "SAME_LOWER"}, []int{1, 9, 9, 12}},
			"one axis":    {mt.Attrs{"kernel_shape": []int{4}, "strides": []int{3}}, []int{3, 50, 8}},
			"three axes":  {mt.Attrs{"kernel_shape": []int{2, 3, 2}, "dilations": []int{2, 1, 1}, "pads": []int{1, 0, 1, 1, 1, 0}}, []int{2, 5, 4, 6, 3}},
			"small input": {mt.Attrs{"kernel_shape": []int{3, 2}, "strides": []int{3, 2}}, []int{2, 2, 6, 4}},
			"in padding":  {mt.Attrs{"kernel_shape": []int{2}, "dilations": []int{3}, "pads": []int{2, 2}}, []int{1, 2, 4}},
		} {
			t.Run(name, func(t *testing.T) {
				padded := maps.Clone(w.attrs)
				padded["count_include_pad"] = 1
				for _, c := range []mt.Case{
					cudatest.ChannelsLast(rng, "MaxPool", w.attrs, w.shape...), cudatest.ChannelsLast(rng, "AveragePool", w.attrs, w.shape...), cudatest.ChannelsLast(rng, "AveragePool", padded, w.shape...),
				} {
					cudatest.Compare(t, c)
					cudatest.Setup{Precision: cuda.Float16}.Compare(t, cudatest.FromHalves(c, "image"))
				}
			})
		}
	})
}

func TestPlanesAndNaN(t *testing.T) {
	x := mt.Random(rng, 2, 3, 8, 9)
	ir.Data[float32](ir.OperandOf(x))[40] = float32(math.NaN())
	for _, op := range []string{"MaxPool", "AveragePool"} {
		c := mt.Case{Nodes: []*graph.Node{mt.Node(op, "x", "y", mt.Attrs{"kernel_shape": []int{3, 2}})}, Inputs: mt.Tensors{"x": x}}
		cudatest.Compare(t, c)
		c.Inputs = mt.Tensors{"x": mt.Must(x.Permute(0, 1, 3, 2))}
		cudatest.Compare(t, c)
	}
}

func TestWarmRunsDoNotAllocate(t *testing.T) {
	attrs := mt.Attrs{"kernel_shape": []int{2, 2}}
	cudatest.Setup{}.ExpectNoAllocation(t, cudatest.ChannelsLast(rng, "MaxPool", attrs, 1, 4, 4, 8), cudatest.ChannelsLast(rng, "MaxPool", attrs, 2, 5, 4, 8))
}

func TestPoolingWith64BitIndices(t *testing.T) {
	cudatest.Use64BitIndices(t)
	t.Run("windows", TestWindows)
}
