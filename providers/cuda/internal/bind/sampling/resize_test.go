package sampling_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

var rng = rand.New(rand.NewPCG(1, 2))

func resized(attrs mt.Attrs, shape []int, scales ...float32) mt.Case {
	c := cudatest.ChannelsLast(rng, "Resize", nil, shape...)
	c.Nodes[1], c.Weights = mt.Node("Resize", "x,,scales", "y", attrs), mt.Tensors{"scales": mt.Of(scales)}
	return c
}

func TestResizeMapsPlacesAsTheCPUDoes(t *testing.T) {
	for _, transformation := range []string{"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"} {
		for _, rounding := range []string{"floor", "ceil", "round_prefer_floor", "round_prefer_ceil", "linear"} {
			attrs := mt.Attrs{"coordinate_transformation_mode": transformation, "nearest_mode": rounding}
			if rounding == "linear" {
				attrs = mt.Attrs{"coordinate_transformation_mode": transformation, "mode": rounding}
			}
			cudatest.Compare(t, resized(attrs, []int{2, 10, 5, 3}, 1, 1, 0.6, 2))
			cudatest.Compare(t, resized(attrs, []int{1, 4, 7, 4}, 1, 1, 0.3, 1.7))
		}
	}
	old := resized(nil, []int{1, 10, 5, 3}, 1, 1, 0.7, 1.5)
	old.Opset, old.Nodes = 10, []*graph.Node{old.Nodes[0], mt.Node("Resize", "x,scales", "y", nil)}
	cudatest.Compare(t, old)
}

func TestResizeOfAnyAxes(t *testing.T) {
	cudatest.Reaches(t, []string{"resize_float", "resize_half", "resize_float_packs", "resize_half_packs"}, func() {
		for _, scales := range [][]float32{{1, 1, 1, 1}, {1, 1, 3, 1}, {1, 1, 2, 2}, {2, 1, 1, 0.5}, {1, 1.5, 2, 0.5}, {1.5, 0.5, 2, 0.7}} {
			c := resized(mt.Attrs{"mode": "linear"}, []int{2, 3, 6, 8}, scales...)
			ir.Data[float32](ir.OperandOf(c.Inputs["image"]))[70] = float32(math.Inf(1))
			cudatest.Compare(t, c)
			cudatest.Setup{Precision: cuda.Float16}.Compare(t, cudatest.FromHalves(c, "image"))
		}
	})
	cudatest.Setup{}.ExpectNoAllocation(t, resized(nil, []int{1, 3, 3, 4}, 1, 2, 2, 2), resized(nil, []int{2, 4, 3, 4}, 1, 2, 2, 2))
}

func Test64BitIndices(t *testing.T) {
	cudatest.Use64BitIndices(t)
	TestResizeOfAnyAxes(t)
}
