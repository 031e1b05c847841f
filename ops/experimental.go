package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// ONNX dropped its experimental operators after opset 9, but published models have them.
// Each means what it does in ONNX Runtime.
func init() {
	const floats = "T:float -> T"
	coefficients := schema.Attrs{"alpha": schema.Required[float32](), "beta": schema.Required[float32]()}
	schema.Register(
		schema.Def{Op: "Affine", Since: 1, Batch: schema.AnyAxis, Sig: floats, Attrs: schema.Attrs{"alpha": 1.0, "beta": 0.0},
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				return results(withAttribute(b, n, "Add", withAttribute(b, n, "Mul", n.In[0], "alpha"), "beta"))
			}},
		schema.Def{Op: "Scale", Since: 1, Batch: schema.AnyAxis, Sig: floats, Attrs: schema.Attrs{"scale": 1.0}, Lower: lowerImageScaler},
		schema.Def{Op: "ImageScaler", Since: 1, Batch: schema.FirstAxis, Sig: floats, Lower: lowerImageScaler,
			Attrs: schema.Attrs{"scale": 1.0, "bias": schema.Optional[[]float32]()}},
		schema.Def{Op: "ScaledTanh", Since: 1, Batch: schema.AnyAxis, Sig: floats, Attrs: coefficients, Lower: lowerScaledActivation("Tanh")},
		schema.Def{Op: "ParametricSoftplus", Since: 1, Batch: schema.AnyAxis, Sig: floats, Attrs: coefficients, Lower: lowerScaledActivation("Softplus")},
		schema.Def{Op: "Crop", Since: 1, Batch: schema.FirstAxis, Sig: "T:any -> T", Check: checkCrop, Lower: lowerCrop,
			Attrs: schema.Attrs{"border": schema.Required[[]int](), "scale": schema.Optional[[]int]()}},
		schema.Def{Op: "DynamicSlice", Since: 1, Sig: "T:any index index index? -> T",
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value { return results(b.Add("Slice", nil, n.In...)) }},
		schema.Def{Op: "MeanVarianceNormalization", Since: 1, Sig: floats, Lower: lowerEarlyStandardising,
			Attrs: schema.Attrs{"across_channels": schema.OneOf(0, 1), "normalize_variance": schema.OneOf(1, 0)}},
	)
	// ONNX Runtime leaves these in a model that it has optimised for a GPU.
	for _, op := range []string{"MemcpyFromHost", "MemcpyToHost"} {
		schema.Register(schema.Def{Op: op, Since: 1, Sig: "V:value -> V",
			Lower: func(_ *schema.Builder, n *ir.Node) []*ir.Value { return results(n.In[0]) }})
	}
}

// lowerScaledActivation builds alpha·f(beta·x).
func lowerScaledActivation(f string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		return results(withAttribute(b, n, "Mul", b.Add(f, nil, withAttribute(b, n, "Mul", n.In[0], "beta")), "alpha"))
	}
}

// lowerImageScaler uses a normalisation, which checks that there is a bias for each channel.
func lowerImageScaler(b *schema.Builder, n *ir.Node) []*ir.Value {
	x, bias := n.In[0], n.Floats("bias")
	if len(bias) == 0 {
		return results(withAttribute(b, n, "Mul", x, "scale"))
	}
	each := func(values ...float32) *ir.Value {
		return b.Cast(schema.Const(slices.Repeat(values, len(bias)/len(values)), len(bias)), x.DType())
	}
	return results(b.Add("BatchNormalization", ir.Attrs{"epsilon": 0.0}, x, each(n.Float("scale")), each(bias...), each(0), each(1)))
}

func checkCrop(n *ir.Node) error {
	border, size := n.Ints("border"), n.Ints("scale")
	switch {
	case len(border) != 4 || slices.Min(border) < 0:
		return fmt.Errorf("border is %v, but must be the left, top, right and bottom, none of them negative", border)
	case len(size) > 0 && (len(size) != 2 || slices.Min(size) < 1):
		return fmt.Errorf("scale is %v, but must be a positive height and width", size)
	case slices.Max(slices.Concat(border, size)) > math.MaxInt32/2:
		return errors.New("border or scale is out of range")
	}
	return nil
}

// lowerCrop takes a region of the size "scale" from the top left border, or else all that is within the borders.
func lowerCrop(b *schema.Builder, n *ir.Node) []*ir.Value {
	border, size := n.Ints("border"), n.Ints("scale")
	left, top := border[0], border[1]
	if len(size) == 0 {
		return results(b.Add("Pad", nil, n.In[0], b.Ints(0, 0, -top, -left, 0, 0, -border[3], -border[2])))
	}
	region := b.Add("Slice", nil, n.In[0], b.Ints(top, left), b.Ints(top+size[0], left+size[1]), b.Ints(2, 3))
	// Slice would cut short a region that leaves the image, which this refuses.
	return results(b.Add("Reshape", nil, region, b.Ints(0, 0, size[0], size[1])))
}

// lowerEarlyStandardising takes its statistics over the whole batch, for each channel or for all.
func lowerEarlyStandardising(b *schema.Builder, n *ir.Node) []*ir.Value {
	axes := []int{0, 2}
	if n.Flag("across_channels") {
		axes = []int{0, 1, 2}
	}
	y := b.Add("Reshape", nil, n.In[0], b.Ints(0, 0, -1))
	if n.Flag("normalize_variance") {
		// There was no epsilon. This one only keeps a constant input from giving NaN.
		y = b.Add(n.Op, ir.Attrs{"axes": axes, "epsilon": 1e-30}, y)
	} else {
		y = b.Add("Sub", nil, y, b.Add("ReduceMean", nil, y, b.Ints(axes...)))
	}
	return results(b.Add("Reshape", ir.Attrs{"allowzero": 1}, y, b.Add("Shape", nil, n.In[0])))
}
