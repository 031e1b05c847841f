package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// transposesWeights reports whether a node transposes a large matrix that only products use, as their
// weights. It is not folded: that would copy the matrix, and part it from an embedding that shares it.
func transposesWeights(n *ir.Node) bool {
	if n == nil || n.Op != "Transpose" || n.In[0].DType() != tensor.Float32 {
		return false
	}
	shape, perm, turned := n.In[0].ConstDims(), n.Ints("perm"), n.Out[0]
	other := func(user *ir.Node) bool {
		return user.Op != "MatMul" || user.In[0].IsConst() || user.In[0] == turned
	}
	const smallest = 64
	return len(shape) == 2 && slices.Min(shape) >= smallest && (perm == nil || slices.Equal(perm, []int{1, 0})) &&
		turned.Exports == 0 && !slices.ContainsFunc(turned.Uses, other)
}

func keepWeightsUntransposed(b *schema.Builder, n *ir.Node) {
	b.Replace(n.Out[0], b.Add(fusedMatMul, ir.Attrs{"transB": 1}, n.In[0], n.In[1].Producer.In[0]))
}
