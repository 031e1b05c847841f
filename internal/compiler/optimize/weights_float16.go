package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// widensWeights reports whether a node casts a float16 matrix that only products use, as their weights.
// Such a cast is not folded.
func widensWeights(n *ir.Node) bool {
	if n == nil || n.Op != "Cast" || n.In[0].DType() != tensor.Float16 || n.Out[0].DType() != tensor.Float32 {
		return false
	}
	shape, wide := n.In[0].ConstDims(), n.Out[0]
	other := func(user *ir.Node) bool {
		return user.Op != "MatMul" && user.Op != "Gemm" || user.In[0].IsConst() || user.In[0] == wide || slices.Contains(user.In[2:], wide)
	}
	const smallest = 16
	return len(shape) == 2 && slices.Min(shape) >= smallest && wide.Exports == 0 && !slices.ContainsFunc(wide.Uses, other)
}

func keepWeightsFloat16(b *schema.Builder, n *ir.Node) {
	attrs, in := ir.Attrs{}, slices.Clone(n.In)
	in[1] = n.In[1].Producer.In[0]
	if n.Op == "Gemm" {
		// Its addend may not broadcast the product, which the fused node's may.
		if addend := n.In[2]; addend != nil && (addend.Rank < 0 || addend.Rank > 1) {
			return
		}
		attrs = ir.Attrs{"alpha": n.Float("alpha"), "transA": n.Int("transA"), "transB": n.Int("transB")}
	}
	if takesMatrices(n) {
		attrs["matrices"] = 1
	}
	b.Replace(n.Out[0], b.Add(fusedMatMul, attrs, in...))
}
