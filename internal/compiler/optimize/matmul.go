package optimize

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const fusedMatMul = schema.Internal + "MatMul"

// fusableProduct is a product with constant weights that nothing else reads and that has no activation yet.
type fusableProduct struct {
	*ir.Node
	columns        int
	alpha          float32
	bias, residual *ir.Value
	// reshapes lead from the product to the value that was asked about.
	reshapes []*ir.Node
}

func fusableProductOf(v *ir.Value) (p fusableProduct, ok bool) {
	v, p.reshapes = reshapesAbove(v)
	p.Node = v.SolelyFrom("MatMul", "Gemm", fusedMatMul)
	if p.Node == nil || v.DType() != tensor.Float32 || len(p.In[1].ConstDims()) != 2 ||
		ir.Attr[ir.Activation](p.Node, "activation") != (ir.Activation{}) {
		return p, false
	}
	p.columns, p.alpha = p.In[1].ConstDims()[1], 1
	if p.Flag("transB") {
		p.columns = p.In[1].ConstDims()[0]
	}
	if p.Has("alpha") {
		p.alpha = p.Float("alpha")
	}
	for _, addend := range p.In[2:] {
		p.add(addend)
	}
	return p, p.columns > 1
}

// add reports whether the epilogue had room for the addend.
func (p *fusableProduct) add(addend *ir.Value) bool {
	switch shape := addend.ConstDims(); {
	case p.bias == nil && len(shape) > 0 && shape[len(shape)-1] == p.columns && addend.Const.Shape().Len() == p.columns:
		p.bias = addend
	case p.residual == nil:
		p.residual = addend
	default:
		return false
	}
	return true
}

// addReshaped is add for an addend that meets the product only once that has the given dimensions.
func (p *fusableProduct) addReshaped(z *shapeInference, b *schema.Builder, addend *ir.Value, shape []size) bool {
	own := z.dims(addend)
	switch {
	case own == nil || len(own) > len(shape) || !sameSizes(own, shape[len(shape)-len(own):]):
		return false
	case addend.IsConst() && addend.Const.Shape().Len() == p.columns:
		return p.add(schema.Const(slices.Clone(ir.ConstData[float32](addend)), p.columns))
	default:
		return len(own) == len(shape) && len(z.dims(p.Out[0])) == 2 && p.residual == nil &&
			p.add(b.Add("Reshape", nil, addend, b.Ints(-1, p.columns)))
	}
}

// multiply reports whether the weights and the bias could take a factor.
func (p *fusableProduct) multiply(factor float32) bool {
	if p.residual != nil {
		return false
	}
	p.alpha *= factor
	if p.bias != nil {
		bias := slices.Clone(ir.ConstData[float32](p.bias))
		for i := range bias {
			bias[i] *= factor
		}
		p.bias = schema.Const(bias, p.bias.ConstDims()...)
	}
	return true
}

func (p *fusableProduct) replace(b *schema.Builder, n *ir.Node, activation ir.Activation) {
	attrs := ir.Attrs{"alpha": p.alpha, "transA": p.Int("transA"), "transB": p.Int("transB"), "activation": activation}
	if takesMatrices(p.Node) {
		attrs["matrices"] = 1
	}
	b.For = p.Node
	b.Replace(n.Out[0], reshapeAlike(b, b.Add(fusedMatMul, attrs, p.In[0], p.In[1], p.bias, p.residual), p.reshapes))
}

func absorbIntoProduct(z *shapeInference, b *schema.Builder, n *ir.Node) {
	if activation, ok := activationOf(n); ok {
		if p, ok := fusableProductOf(n.In[0]); ok {
			p.replace(b, n, activation)
		}
		return
	}
	if scaled, factor := scaledBy(n); scaled != nil {
		if p, ok := fusableProductOf(scaled); ok && p.multiply(factor) {
			p.replace(b, n, ir.Activation{})
		}
		return
	}
	if n.Op != "Add" {
		return
	}
	for side, v := range n.In {
		if p, ok := fusableProductOf(v); ok && (p.reshapes == nil && p.add(n.In[1-side]) || p.reshapes != nil && p.addReshaped(z, b, n.In[1-side], z.dims(v))) {
			p.replace(b, n, ir.Activation{})
			return
		}
	}
}

// scaledBy recognises a Mul or Div by a moderate constant that leaves the shape as it is.
func scaledBy(n *ir.Node) (*ir.Value, float32) {
	if n == nil || n.Op != "Mul" && n.Op != "Div" || n.Out[0].DType() != tensor.Float32 {
		return nil, 0
	}
	for side, constant := range n.In {
		factor, ok := constant.Scalar()
		if other := n.In[1-side]; ok && constant.Rank <= max(other.Rank, 0) && (n.Op == "Mul" || side == 1) {
			if n.Op == "Div" {
				factor = 1 / factor
			}
			if size := math.Abs(factor); size > 1e-6 && size < 1e6 {
				return other, float32(factor)
			}
		}
	}
	return nil, 0
}

// takesMatrices reports whether a product refuses operands of any other rank.
func takesMatrices(n *ir.Node) bool {
	return n.Op == "Gemm" && n.Version < schema.AnyRankGemm || n.Flag("matrices")
}
