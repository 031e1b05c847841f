package ops

import (
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/resizing"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	oldMode := schema.Attrs{"mode": schema.OneOf("nearest", "linear", "bilinear")}
	schema.Register(
		schema.Def{Op: "Upsample", Since: 1, Sig: "T:any -> T",
			Attrs: oldMode.With(schema.Attrs{"height_scale": schema.Required[float32](), "width_scale": schema.Required[float32]()}),
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				return lowerOldResize(b, n, schema.Const([]float32{1, 1, n.Float("height_scale"), n.Float("width_scale")}, 4))
			}},
		schema.Def{Op: "Upsample", Since: 7, Batch: schema.FirstAxis, Sig: "T:any -> T",
			Attrs: oldMode.With(schema.Attrs{"scales": schema.Required[[]float32]()}),
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				return lowerOldResize(b, n, schema.Const(slices.Clone(n.Floats("scales")), len(n.Floats("scales"))))
			}},
		schema.Def{Op: "Resize", Since: 11, Batch: &schema.Batching{First: true, SizeInput: 3},
			Sig: "T:any float?! float32?! int64?! -> T", Lower: lowerResize, Shape: resizeShape, Grows: true,
			Attrs: schema.Attrs{
				"mode": schema.OneOf("nearest", "linear", "cubic"),
				"coordinate_transformation_mode": schema.OneOf("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
					"align_corners", "asymmetric", "tf_half_pixel_for_nn", resizing.Crop),
				// The empty mode is the rule of opset 10: up where an axis shrinks, and down elsewhere.
				"nearest_mode":             schema.OneOf("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", ""),
				"keep_aspect_ratio_policy": schema.OneOf("stretch", "not_larger", "not_smaller"),
				"antialias":                schema.OneOf(0, 1), "exclude_outside": schema.OneOf(0, 1),
				"axes": schema.Optional[[]int](), "cubic_coeff_a": -0.75, "extrapolation_value": 0.0,
			}},
	)
	for op, since := range map[string]int{"Upsample": 9, "Resize": 10} {
		schema.Register(schema.Def{Op: op, Since: since, Batch: schema.FirstAxis, Sig: "T:any float32 -> T", Attrs: oldMode,
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value { return lowerOldResize(b, n, n.In[1]) }})
	}
}

func lowerOldResize(b *schema.Builder, n *ir.Node, scales *ir.Value) []*ir.Value {
	attrs := ir.Attrs{"mode": strings.TrimPrefix(n.Text("mode"), "bi"), "coordinate_transformation_mode": "asymmetric", "nearest_mode": ""}
	return results(b.Add("Resize", attrs, n.In[0], nil, scales))
}

func lowerResize(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.Text("mode") == "nearest" && n.Flag("antialias") {
		return b.Failf("antialias needs the mode linear or cubic")
	}
	return interpolateAsFloat(b, n)
}

// interpolateAsFloat lowers an interpolation of integers to one of floats, rounded and saturated.
func interpolateAsFloat(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.Text("mode") == "nearest" {
		return nil
	}
	dtype, wide := n.In[0].DType(), tensor.Float32
	low, high := 0.0, math.Ldexp(1, 8*dtype.Size())
	switch dtype {
	case tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64:
		return nil
	case tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		low, high = -high/2, high/2
	case tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64:
	case tensor.Bool:
		high = 2
	default:
		return b.Failf("elements of %v cannot be interpolated: the mode must be nearest", dtype)
	}
	if dtype.Size() > 2 {
		wide = tensor.Float64
	}
	y := b.Add(n.Op, n.Attrs, append(results(b.Cast(n.In[0], wide)), n.In[1:]...)...)
	y = b.Add("Clip", nil, b.Add("Round", nil, y), b.Scalar(wide, low), b.Scalar(wide, math.Floor(math.Nextafter(high, 0))))
	return results(b.Cast(y, dtype))
}

func resizeShape(c *ir.Call) error {
	y := c.Out[0]
	y.SetDims()
	return resizing.Each(c, func(a resizing.Axis) { y.Dims = append(y.Dims, a.Out) })
}
