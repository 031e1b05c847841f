package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func simplify(b *schema.Builder, n *ir.Node) {
	for i, out := range n.Out {
		if out != nil && !out.Used() && schema.Of(n).OptionalOutput(i) && n.Op != "BatchNormalization" {
			n.Out[i] = nil
		}
	}
	switch n.Op {
	case "Cast":
		if n.In[0].DType() == n.Out[0].DType() {
			b.Replace(n.Out[0], n.In[0])
		}
	case "Concat":
		if len(n.In) == 1 {
			b.Replace(n.Out[0], n.In[0])
		}
	case "Transpose":
		mergeTransposes(b, n)
	}
}

func mergeTransposes(b *schema.Builder, n *ir.Node) {
	source, perm := n.In[0], n.Ints("perm")
	if first := source.From("Transpose"); first != nil && perm != nil && len(first.Ints("perm")) == len(perm) {
		source, perm = first.In[0], dims.Permute(nil, first.Ints("perm"), perm)
	}
	switch {
	case perm != nil && slices.IsSorted(perm) && source.Rank == len(perm):
		b.Replace(n.Out[0], source)
	case source != n.In[0]:
		b.Replace(n.Out[0], b.Add("Transpose", ir.Attrs{"perm": perm}, source))
	}
}
