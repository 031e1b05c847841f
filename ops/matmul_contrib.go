package ops

import (
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// matrixTranspose is a Transpose for any rank. "batch" moves the first axis behind the batch axes,
// and then "swap" swaps the last two.
const matrixTranspose = schema.Internal + "MatrixTranspose"

func init() {
	flag := schema.OneOf(0, 1)
	attrs := schema.Attrs{"alpha": 1.0, "transA": flag, "transB": flag}
	schema.Register(
		schema.Def{Op: "com.microsoft.TransposeMatMul", Since: 1, Sig: "T:float T -> T", Attrs: attrs, Lower: lowerFusedMatMul},
		schema.Def{Op: "com.microsoft.FusedMatMul", Since: 1, Sig: "T:float T -> T", Lower: lowerFusedMatMul,
			Attrs: attrs.With(schema.Attrs{"transBatchA": flag, "transBatchB": flag})},
		schema.Def{Op: "com.microsoft.FusedGemm", Since: 1, Sig: "T:float T T? -> T", Lower: lowerFusedGemm,
			Attrs: attrs.With(schema.Attrs{"beta": 1.0,
				"activation":       schema.OneOf("", "Relu", "LeakyRelu", "Elu", "HardSigmoid", "Sigmoid", "Tanh", "Softplus", "Softsign", "ThresholdedRelu"),
				"activation_alpha": schema.Optional[float32](), "activation_beta": schema.Optional[float32]()})},
		schema.Def{Op: matrixTranspose, Since: 1, Sig: "T:float -> T", View: true, Attrs: schema.Attrs{"batch": 0, "swap": 0},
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
	attrs, parameters := ir.Attrs{"transA": n.Int("transA"), "transB": n.Int("transB")}, ir.Attrs{}
	for _, name := range []string{"alpha", "beta"} {
		attrs[name] = n.Float(name)
		if n.Has("activation_" + name) {
			parameters[name] = n.Float("activation_" + name)
		}
	}
	product := b.Add("Gemm", attrs, n.In...)
	if n.Text("activation") == "" {
		return results(product)
	}
	return results(b.Add(n.Text("activation"), parameters, product))
}
