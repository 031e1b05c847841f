package sampling_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// single is one node, all of whose inputs are fed. A nil input is omitted.
func single(op string, attrs mt.Attrs, inputs ...*tensor.Tensor) mt.Case {
	c := mt.Case{Nodes: []*graph.Node{mt.Node(op, "", "y", attrs)}, Inputs: mt.Tensors{}}
	for i, in := range inputs {
		name := ""
		if in != nil {
			name = fmt.Sprint("x", i)
			c.Inputs[name] = in
		}
		c.Nodes[0].Inputs = append(c.Nodes[0].Inputs, name)
	}
	return c
}

func as(t *testing.T, dtype tensor.DType, values []float64, shape ...int) *tensor.Tensor {
	t.Helper()
	return single("Cast", mt.Attrs{"to": int(dtype)}, mt.Of(values, shape...)).Run(t)["y"].(*tensor.Tensor)
}

var floatTypes = []tensor.DType{tensor.Float32, tensor.Float64}

func TestCropFillsWhatLiesOutsideInEveryType(t *testing.T) {
	attrs := mt.Attrs{"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
	for _, dtype := range []tensor.DType{
		tensor.Bool, tensor.Uint8, tensor.Int16, tensor.Int32, tensor.Uint64, tensor.Float16, tensor.Float32, tensor.Float64,
	} {
		// The rows stay, and the columns are read at -2, -1, 0, 1 and 2.
		c := single("Resize", attrs, as(t, dtype, []float64{0, 1, 2, 0}, 2, 2), mt.Of([]float32{0, -2, 1, 2}), nil, mt.Ints(2, 5))
		c.Expect(t, as(t, dtype, []float64{7, 7, 0, 1, 7, 7, 7, 2, 0, 7}, 2, 5))
	}
}

func TestResizingStringsInSeveralPasses(t *testing.T) {
	c := single("Resize", nil, mt.Of([]string{"a", "b"}, 1, 2, 1), nil, nil, mt.Ints(2, 4, 2))
	c.Expect(t, mt.Of([]string{"a", "a", "a", "a", "b", "b", "b", "b", "a", "a", "a", "a", "b", "b", "b", "b"}, 2, 4, 2))
}

func TestGridSampleWithAlignedCorners(t *testing.T) {
	for padding, want := range map[string][]float64{
		"zeros": {1, 3, 0, 16, 6, 0}, "border": {1, 3, 4, 16, 8, 8}, "reflection": {1, 3, 2, 16, 10, 16},
	} {
		for _, dtype := range floatTypes {
			// The places are 0, 1.5 and 3 in the first image, and 1, -0.25 and -1 in the second.
			x, grid := as(t, dtype, []float64{1, 2, 4, 8, 16, 32}, 2, 1, 3), as(t, dtype, []float64{-1, 0.5, 2, 0, -1.25, -2}, 2, 3, 1)
			single("GridSample", mt.Attrs{"align_corners": 1, "padding_mode": padding}, x, grid).Expect(t, as(t, dtype, want, 2, 1, 3))
		}
	}
}

func TestGridSampleCopiesIntegersExactly(t *testing.T) {
	const big = 1<<60 + 1
	x, grid := mt.Of([]int64{1, big, 3, 4}, 1, 2, 2), mt.Of([]float32{0.5, 9, -0.5}, 1, 3, 1)
	single("GridSample", mt.Attrs{"mode": "nearest"}, x, grid).Expect(t, mt.Of([]int64{big, 0, 1, 4, 0, 3}, 1, 2, 3))
}

func TestAffineGridWithAlignedCorners(t *testing.T) {
	c := single("AffineGrid", mt.Attrs{"align_corners": 1}, mt.Of([]float32{2, 0, 1, 0, 3, 0}, 1, 2, 3), mt.Ints(1, 1, 2, 3))
	c.Expect(t, mt.Of([]float32{-1, -3, 1, -3, 3, -3, -1, 3, 1, 3, 3, 3}, 1, 2, 3, 2))
}

func TestCol2ImAddsOverlappingBlocks(t *testing.T) {
	// Four blocks of 2×2 on an image of 2×3 with a row of padding above, each of whose taps holds one value.
	var blocks []float32
	for _, tap := range []float32{1, 10, 100, 1000} {
		blocks = append(blocks, tap, 2*tap, 3*tap, 4*tap)
	}
	c := single("Col2Im", mt.Attrs{"pads": []int{1, 0, 0, 0}}, mt.Of(blocks, 1, 4, 4), mt.Ints(2, 3), mt.Ints(2, 2))
	c.Expect(t, mt.Of([]float32{103, 1234, 2040, 300, 3400, 4000}, 1, 1, 2, 3))
}

func TestRoiAlign(t *testing.T) {
	// Bilinear sampling is exact on this ramp, which is x + 4y in the second image.
	ramp := make([]float64, 32)
	for i := range 16 {
		ramp[16+i] = float64(i)
	}
	for _, dtype := range floatTypes {
		// The first region's bins are centred on (1, 1.5) and (2, 1.5). The second has no area.
		x, roiPool := as(t, dtype, ramp, 2, 1, 4, 4), as(t, dtype, []float64{1, 1, 3, 3, 2, 2, 2, 2}, 2, 4)
		single("RoiAlign", mt.Attrs{"output_width": 2}, x, roiPool, mt.Ints(1, 1)).Expect(t, as(t, dtype, []float64{7, 8, 0, 0}, 2, 1, 1, 2))
		outside := as(t, dtype, []float64{2, 0, 0, 1, 1}, 1, 5)
		single("MaxRoiPool", mt.Attrs{"pooled_shape": []int{1, 1}}, x, outside).Refused(t, "the batch has 2")
	}
}

func TestNonMaxSuppression(t *testing.T) {
	// As centres and sizes, the first two boxes have an intersection over union of 1/3.
	boxes := mt.Of([]float32{1, 1, 2, 2, 2, 1, 2, 2, 9, 9, 2, 2}, 1, 3, 4)
	scores := mt.Of([]float32{0.9, 0.8, 0.5, 0.1, 0.6, 0.7}, 1, 2, 3)
	suppress := func(limit *tensor.Tensor, overlap float32, score *tensor.Tensor) mt.Case {
		return single("NonMaxSuppression", mt.Attrs{"center_point_box": 1}, boxes, scores, limit, mt.Of([]float32{overlap}), score)
	}
	suppress(mt.Ints(3), 0.3, mt.Of([]float32{0.5})).Expect(t, mt.Of([]int64{0, 0, 0, 0, 1, 2, 0, 1, 1}, 3, 3))
	suppress(mt.Ints(2), 0.4, nil).Expect(t, mt.Of([]int64{0, 0, 0, 0, 0, 1, 0, 1, 2, 0, 1, 1}, 4, 3))
	suppress(nil, 0.4, nil).Expect(t, mt.Of([]int64{}, 0, 3))
	suppress(mt.Ints(1, 2), 0.4, nil).Refused(t, "must be a single number")
	suppress(mt.Ints(1), float32(math.NaN()), nil).Refused(t, "must be from 0 to 1")
}

func TestImageDecoderNeedsAVector(t *testing.T) {
	single("ImageDecoder", nil, mt.Of([]byte{1, 2}, 1, 2)).Refused(t, "must be a vector")
}
