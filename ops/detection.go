package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// densestSampling bounds RoiAlign's work for each output, which nothing else does.
const densestSampling = 1 << 10

func init() {
	align := schema.Attrs{"mode": schema.OneOf("avg", "max"), "output_height": 1, "output_width": 1, "sampling_ratio": 0, "spatial_scale": 1.0}
	schema.Register(
		schema.Def{Op: "RoiAlign", Since: 10, Sig: "T:float T int64 -> T", Attrs: align,
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				n.Attrs["coordinate_transformation_mode"] = "output_half_pixel"
				return results(b.Add("RoiAlign", n.Attrs, n.In...))
			}},
		schema.Def{Op: "RoiAlign", Since: 16, Sig: "T:float T int64 -> T", Check: checkRoiAlign, Shape: roiAlignShape,
			Attrs: align.With(schema.Attrs{"coordinate_transformation_mode": schema.OneOf("half_pixel", "output_half_pixel")})},
		schema.Def{Op: "MaxRoiPool", Since: 1, Sig: "T:float T -> T", Check: checkMaxRoiPool, Shape: maxRoiPoolShape,
			Attrs: schema.Attrs{"pooled_shape": schema.Required[[]int](), "spatial_scale": 1.0}},
		schema.Def{Op: "NonMaxSuppression", Since: 10, Sig: "float32 float32 int64? float32? float32? -> int64",
			Attrs: schema.Attrs{"center_point_box": schema.OneOf(0, 1)}},
	)
}

func checkRoiAlign(n *ir.Node) error {
	if n.Int("output_height") < 1 || n.Int("output_width") < 1 {
		return errors.New("output_height and output_width must be positive")
	}
	if ratio := n.Int("sampling_ratio"); ratio < 0 || ratio > densestSampling {
		return fmt.Errorf("sampling_ratio is %d, but must be from 0 to %d", ratio, densestSampling)
	}
	return nil
}

func checkMaxRoiPool(n *ir.Node) error {
	if shape := n.Ints("pooled_shape"); len(shape) != 2 || slices.Min(shape) < 1 {
		return fmt.Errorf("pooled_shape is %v, but must be two positive sizes", shape)
	}
	return nil
}

// regionsShape is the shape rule of pooling over regions that are each described by some numbers.
func regionsShape(c *ir.Call, numbers, height, width int) error {
	x, rois := c.In[0], c.In[1]
	if x.Rank() != 4 || rois.Rank() != 2 || rois.Dims[1] != numbers {
		return fmt.Errorf("the input must have rank 4, and the regions shape [count %d]", numbers)
	}
	c.Out[0].SetDims(rois.Dims[0], x.Dims[1], height, width)
	return checkSampledImage(x)
}

func roiAlignShape(c *ir.Call) error {
	if err := regionsShape(c, 4, c.Int("output_height"), c.Int("output_width")); err != nil {
		return err
	}
	if !slices.Equal(c.In[2].Dims, c.In[1].Dims[:1]) {
		return fmt.Errorf("batch_indices has shape %v for %d regions", c.In[2].Dims, c.In[1].Dims[0])
	}
	return nil
}

func maxRoiPoolShape(c *ir.Call) error {
	return regionsShape(c, 5, c.Ints("pooled_shape")[0], c.Ints("pooled_shape")[1])
}
