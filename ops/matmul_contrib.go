package ops

import (
	"cmp"
	"math"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// matrixTranspose is a Transpose for any rank. "batch" moves the first axis behind the batch axes,
// and then "swap" swaps the last two.
const matrixTranspose = schema.Internal + "MatrixTranspose"

func init() {
	flag, parameter := schema.OneOf(0, 1), schema.Optional[float32]()
	attrs := schema.Attrs{"alpha": 1.0, "transA": flag, "transB": flag}
	schema.Register(
		schema.Def{Op: "com.microsoft.TransposeMatMul", Since: 1, Batch: schema.AnyAxis, Sig: "T:float T -> T", Attrs: attrs, Lower: lowerFusedMatMul},
		schema.Def{Op: "com.microsoft.FusedMatMul", Since: 1, Batch: schema.AnyAxis, Sig: "T:float T -> T", Lower: lowerFusedMatMul,
			Attrs: attrs.With(schema.Attrs{"transBatchA": flag, "transBatchB": flag})},
		schema.Def{Op: "com.microsoft.FusedGemm", Since: 1, Batch: schema.AnyAxis, Sig: "T:float T T? -> T", Lower: lowerFusedGemm,
			Attrs: attrs.With(schema.Attrs{"beta": 1.0,
				"activation": schema.OneOf("", "Relu", "LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid", "Sigmoid", "Tanh", "ScaledTanh",
					"Softplus", "ParametricSoftplus", "Softsign", "ThresholdedRelu"),
				"activation_alpha": parameter, "activation_beta": parameter, "activation_gamma": parameter})},
		schema.Def{Op: "com.microsoft.Inverse", Since: 1, Sig: "T:float -> T",
			Shape: func(c *ir.Call) error { return cmp.Or(detShape(c), likeInput(c)) }},
		schema.Def{Op: matrixTranspose, Since: 1, Sig: "T:num -> T", View: true, Attrs: schema.Attrs{"batch": 0, "swap": 0},
			Shape: func(c *ir.Call) error {
				c.Out[0].Dims = dims.TransposeMatrices(c.Out[0].Dims, c.In[0].Dims, c.Flag("batch"), c.Flag("swap"))
				return nil
			}},
	)
}

func lowerFusedMatMul(b *schema.Builder, n *ir.Node) []*ir.Value {
	side := func(v *ir.Value, name string) *ir.Value {
		if !n.Flag("trans"+name) && !n.Flag("transBatch"+name) {
			return v
		}
		return b.Add(matrixTranspose, ir.Attrs{"swap": n.Int("trans" + name), "batch": n.Int("transBatch" + name)}, v)
	}
	product := b.Add("MatMul", nil, side(n.In[0], "A"), side(n.In[1], "B"))
	if alpha := n.Float("alpha"); alpha != 1 {
		product = b.Add("Mul", nil, product, b.Scalar(product.DType(), float64(alpha)))
	}
	return results(product)
}

func lowerFusedGemm(b *schema.Builder, n *ir.Node) []*ir.Value {
	attrs := ir.Attrs{"transA": n.Int("transA"), "transB": n.Int("transB"), "alpha": n.Float("alpha"), "beta": n.Float("beta")}
	y := b.AddInOpset(schema.AnyRankGemm-1, "Gemm", attrs, n.In...)
	activation := n.Text("activation")
	if activation == "" {
		return results(y)
	}
	parameters := ir.Attrs{}
	for name := range schema.Lookup(activation, math.MaxInt32).Attrs {
		parameters[name] = n.Attrs["activation_"+name]
	}
	return results(b.Add(activation, parameters, y))
}
