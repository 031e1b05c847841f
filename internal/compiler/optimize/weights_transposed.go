package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// smallestShared is the shortest side of a matrix that is worth keeping from being copied.
const smallestShared = 64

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
	return len(shape) == 2 && slices.Min(shape) >= smallestShared && (perm == nil || slices.Equal(perm, []int{1, 0})) &&
		turned.Exports == 0 && !slices.ContainsFunc(turned.Uses, other)
}

func keepWeightsUntransposed(b *schema.Builder, n *ir.Node) {
	b.Replace(n.Out[0], b.Add(fusedMatMul, ir.Attrs{"transB": 1}, n.In[0], n.In[1].Producer.In[0]))
}

// transposesToTable reports whether a node makes an embedding's table by transposing the weights of a product, which
// is how onnxruntime-genai ties the two. It is folded only once shareTable has seen it.
func transposesToTable(n *ir.Node) bool {
	if n.Op != "Transpose" || n.In[0].DType() != tensor.Float32 || len(n.In[0].ConstDims()) != 2 || len(n.In[0].Uses) != 2 {
		return false
	}
	perm, reader := n.Ints("perm"), n.Out[0].SoleUse()
	return (perm == nil || slices.Equal(perm, []int{1, 0})) && slices.Min(n.In[0].ConstDims()) >= smallestShared &&
		reader != nil && reader.Op == "Gather" && slices.ContainsFunc(n.In[0].Uses, func(user *ir.Node) bool { return user.Op == "MatMul" })
}

// shareTable has the product read the table, so that one packed copy serves both.
func shareTable(b *schema.Builder, n *ir.Node) {
	if n.Op != "MatMul" || n.In[0].IsConst() || len(n.In[1].Uses) != 2 {
		return
	}
	for _, other := range n.In[1].Uses {
		if transposesToTable(other) && slices.Contains(b.Graph.Nodes, other) { // which so far has only the earlier ones
			b.Replace(n.Out[0], b.Add(fusedMatMul, ir.Attrs{"transB": 1}, n.In[0], other.Out[0]))
			return
		}
	}
}
