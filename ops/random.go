package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	seeded := schema.Attrs{"seed": schema.Optional[float32](), "dtype": schema.Optional[int]()}
	for op, parameters := range map[string]schema.Attrs{
		"RandomNormal":  {"mean": 0.0, "scale": 1.0},
		"RandomUniform": {"low": 0.0, "high": 1.0},
	} {
		attrs := seeded.With(parameters)
		schema.Register(
			schema.Def{Op: op, Since: 1, Sig: "-> _", Random: true, Grows: true, Check: checkRandomFloats, Shape: randomShape,
				Attrs: attrs.With(schema.Attrs{"shape": schema.Required[[]int]()})},
			schema.Def{Op: op + "Like", Since: 1, Sig: "any -> _", Random: true, Check: checkRandomFloats, Shape: likeInput, Attrs: attrs},
		)
	}
	ratio := schema.Attrs{"ratio": 0.5}
	schema.Register(
		schema.Def{Op: "Bernoulli", Since: 15, Sig: "float -> _", Attrs: seeded, Lower: lowerBernoulli},
		schema.Def{Op: "Multinomial", Since: 7, Sig: "float -> _", Random: true, Check: checkMultinomial, Shape: multinomialShape,
			Attrs: seeded.With(schema.Attrs{"dtype": schema.OneOf(int(tensor.Int32), int(tensor.Int64)), "sample_size": 1})},
		schema.Def{Op: "Dropout", Since: 1, Sig: "T:float -> T T?", Lower: lowerOldDropout,
			Attrs: ratio.With(schema.Attrs{"is_test": 0, "consumed_inputs": schema.Optional[[]int]()})},
		schema.Def{Op: "Dropout", Since: 7, Sig: "T:float -> T T?", Attrs: ratio, Lower: lowerOldDropout},
		schema.Def{Op: "Dropout", Since: 10, Sig: "T:float -> T bool?", Attrs: ratio, Lower: lowerOldDropout},
		schema.Def{Op: "Dropout", Since: 12, Batch: &schema.Batching{Settings: []int{2}, Mixes: func(r schema.RowAxis) bool { return slices.Contains(r.Setting(2), 1) }},
			Sig: "T:float|float8 float|float8? bool? -> T bool?", Random: true,
			Attrs: schema.Attrs{"seed": schema.Optional[int64]()}, Lower: lowerDropout, Shape: dropoutShape},
	)
	for _, op := range []string{"Adagrad", "Adam", "Gradient", "Momentum"} {
		schema.Register(schema.Def{Op: "ai.onnx.preview.training." + op, Since: 1, Refusal: "a training operator: ortgo only runs inference"})
	}
}

// randomType is the attribute dtype, or else the input's type, or else float32.
func randomType(n *ir.Node) int {
	switch {
	case n.Has("dtype"):
		return n.Int("dtype")
	case len(n.In) > 0:
		return int(n.In[0].DType())
	}
	return int(tensor.Float32)
}

func checkRandomFloats(n *ir.Node) error {
	for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64} {
		if randomType(n) == int(dtype) {
			n.Out[0].Type.DType = dtype
			_, err := dims.Check(n.Ints("shape"))
			return err
		}
	}
	return fmt.Errorf("dtype %d is not a floating-point type", randomType(n))
}

func randomShape(c *ir.Call) error {
	c.Out[0].SetDims(c.Ints("shape")...)
	return nil
}

func lowerBernoulli(b *schema.Builder, n *ir.Node) []*ir.Value {
	// A narrow draw could round up to 1, and fail an event that is certain.
	chance := b.Cast(n.In[0], tensor.Float64)
	draw := b.Add("RandomUniformLike", ir.Attrs{"seed": n.Attrs["seed"]}, chance)
	return results(b.Add("Cast", ir.Attrs{"to": randomType(n)}, b.Add("Less", nil, draw, chance)))
}

func checkMultinomial(n *ir.Node) error {
	if n.Int("sample_size") < 0 {
		return fmt.Errorf("sample_size %d is negative", n.Int("sample_size"))
	}
	n.Out[0].Type.DType = tensor.DType(n.Int("dtype"))
	return nil
}

func multinomialShape(c *ir.Call) error {
	if c.In[0].Rank() != 2 || c.In[0].Dims[1] == 0 {
		return errors.New("the input must be a matrix with at least one class")
	}
	c.Out[0].SetDims(c.In[0].Dims[0], c.Int("sample_size"))
	return nil
}

func lowerOldDropout(b *schema.Builder, n *ir.Node) []*ir.Value {
	training := schema.Const([]bool{n.Has("is_test") && !n.Flag("is_test")})
	out := b.AddN("Dropout", nil, 2, n.In[0], schema.Const([]float32{n.Float("ratio")}), training)
	if n.Out[1] == nil {
		return out[:1]
	}
	return results(out[0], b.Cast(out[1], n.Out[1].DType()))
}

func lowerDropout(b *schema.Builder, n *ir.Node) []*ir.Value {
	x, ratio, training := n.In[0], n.In[1], n.In[2]
	if mode, fixed := training.Scalar(); training == nil || fixed && mode == 0 {
		if n.Out[1] == nil {
			return results(x)
		}
		return results(x, b.Add("Expand", nil, schema.Const([]bool{true}), b.Add("Shape", nil, x)))
	}
	if x.DType().Size() > 1 && ratio.DType().Size() != 1 {
		return nil
	}
	if ratio != nil {
		ratio = b.Cast(ratio, tensor.Float64)
	}
	out := b.AddN("Dropout", n.Attrs, 2, b.Cast(x, tensor.Float64), ratio, training)
	return results(b.Cast(out[0], x.DType()), out[1])
}

func dropoutShape(c *ir.Call) error {
	if c.In[1] != nil && c.In[1].Count() != 1 || c.In[2].Count() != 1 {
		return errors.New("ratio and training_mode must be single values")
	}
	return likeInput(c)
}
