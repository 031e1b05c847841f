package ops

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func init() {
	const floats = "T:float -> T"
	registerElementwise(
		schema.Def{Op: "Relu", Since: 6, Sig: "T:float|signed -> T"},
		schema.Def{Op: "LeakyRelu", Since: 6, Sig: floats, Attrs: schema.Attrs{"alpha": 0.01}},
		schema.Def{Op: "PRelu", Since: 7, Sig: "T:num T -> T"},
		schema.Def{Op: "ThresholdedRelu", Since: 1, Sig: floats, Attrs: schema.Attrs{"alpha": 1.0}},
		schema.Def{Op: "Elu", Since: 6, Sig: floats, Attrs: schema.Attrs{"alpha": 1.0}},
		schema.Def{Op: "Celu", Since: 12, Sig: floats, Attrs: schema.Attrs{"alpha": 1.0}},
		schema.Def{Op: "Sigmoid", Since: 6, Sig: floats},
		schema.Def{Op: "Tanh", Since: 6, Sig: floats},
		schema.Def{Op: "HardSigmoid", Since: 6, Sig: floats, Attrs: schema.Attrs{"alpha": 0.2, "beta": 0.5}},
		schema.Def{Op: "HardSwish", Since: 14, Sig: floats},
		schema.Def{Op: "Softplus", Since: 1, Sig: floats},
		schema.Def{Op: "Softsign", Since: 1, Sig: floats},
		schema.Def{Op: "Mish", Since: 18, Sig: floats},
		schema.Def{Op: "Swish", Since: 24, Sig: floats, Attrs: schema.Attrs{"alpha": 1.0}},
		schema.Def{Op: "Gelu", Since: 20, Sig: floats, Attrs: schema.Attrs{"approximate": schema.OneOf("none", "tanh")}},
		schema.Def{Op: "Shrink", Since: 9, Sig: "T:num -> T", Attrs: schema.Attrs{"bias": 0.0, "lambd": 0.5}},
	)
	schema.Register(
		schema.Def{Op: "Selu", Since: 1, Sig: floats, Lower: dropConsumedInputs,
			Attrs: consumedInputs.With(schema.Attrs{"alpha": 1.6732, "gamma": 1.0507})},
		schema.Def{Op: "Selu", Since: 6, Sig: floats, Shape: likeInput, Elementwise: true,
			Attrs: schema.Attrs{"alpha": 1.6732631921768188, "gamma": 1.0507010221481323}},
		schema.Def{Op: "PRelu", Since: 1, Sig: "T:num T -> T", Attrs: consumedInputs, Lower: lowerChannelSlope},
		schema.Def{Op: "Clip", Since: 1, Sig: floats, Lower: lowerClipAttributes,
			Attrs: consumedInputs.With(schema.Attrs{"min": schema.Optional[float32](), "max": schema.Optional[float32]()})},
		schema.Def{Op: "Clip", Since: 6, Sig: floats, Lower: lowerClipAttributes,
			Attrs: schema.Attrs{"min": -math.MaxFloat32, "max": math.MaxFloat32}},
		schema.Def{Op: "Clip", Since: 11, Sig: "T:num T? T? -> T", Shape: clipShape, Elementwise: true},

		schema.Def{Op: "SwiGLU", Since: 28, Batch: schema.AnyAxis, Sig: "T:float T -> T", Attrs: schema.Attrs{"alpha": 1.0}, Lower: lowerGate("Swish")},
		schema.Def{Op: "GeGLU", Since: 29, Batch: schema.AnyAxis, Sig: "T:float T -> T", Attrs: schema.Attrs{"approximate": schema.OneOf("none", "tanh")}, Lower: lowerGate("Gelu")},

		schema.Def{Op: "com.microsoft.Gelu", Since: 1, Batch: schema.AnyAxis, Sig: floats, Lower: lowerToGelu("none")},
		schema.Def{Op: "com.microsoft.BiasGelu", Since: 1, Batch: schema.AnyAxis, Sig: "T:float T -> T", Lower: lowerToGelu("none")},
		schema.Def{Op: "com.microsoft.FastGelu", Since: 1, Batch: schema.AnyAxis, Sig: "T:float T? -> T", Lower: lowerToGelu("tanh")},
		schema.Def{Op: "com.microsoft.QuickGelu", Since: 1, Batch: schema.AnyAxis, Sig: floats, Attrs: schema.Attrs{"alpha": 1.702},
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value { return results(b.Add("Swish", n.Attrs, n.In...)) }},
	)
}

// lowerGate multiplies the activated first input by the second, which may not be broadcast.
func lowerGate(activation string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		values := b.Add(alignOp, ir.Attrs{"axis": 0, "same": 1}, n.In[1], n.In[0])
		return results(b.Add("Mul", nil, b.Add(activation, n.Attrs, n.In[0]), values))
	}
}

// lowerChannelSlope keeps the meaning from before opset 7, when a slope ran along the channels.
func lowerChannelSlope(b *schema.Builder, n *ir.Node) []*ir.Value {
	slope := b.Add(alignOp, ir.Attrs{"axis": 1, "or_last_axes": 1}, n.In[1], n.In[0])
	return results(b.Add("PRelu", nil, n.In[0], slope))
}

func lowerClipAttributes(b *schema.Builder, n *ir.Node) []*ir.Value {
	in := []*ir.Value{n.In[0], nil, nil}
	for i, name := range []string{"min", "max"} {
		if n.Has(name) {
			in[1+i] = b.Scalar(n.In[0].DType(), float64(n.Float(name)))
		}
	}
	return results(b.Add("Clip", nil, in...))
}

func clipShape(c *ir.Call) error {
	for _, bound := range c.In[1:] {
		if bound != nil && bound.Count() != 1 {
			return fmt.Errorf("a bound has shape %v, but must be a single value", bound.Dims)
		}
	}
	return likeInput(c)
}

func lowerToGelu(approximate string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		x := n.In[0]
		if len(n.In) > 1 && n.In[1] != nil {
			x = b.Add("Add", nil, x, n.In[1])
		}
		return results(b.Add("Gelu", ir.Attrs{"approximate": approximate}, x))
	}
}
