package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// dropIdleStretch removes the Expand with which Einsum broadcasts a summed label of size 1, where no
// size can be stretched. That lets weights be packed, and neighbours be fused with the product,
// which still refuses sizes that differ.
func dropIdleStretch(z *shapeInference, b *schema.Builder, n *ir.Node) {
	if n.Op != "Expand" || n.Origin.Op != "Einsum" {
		return
	}
	own, wanted := z.dims(n.In[0]), z.elements(n.In[1])
	if wanted == nil { // the other factor's rank is unknown
		wanted = slices.Repeat([]size{anySize}, len(own))
	}
	if own == nil || len(wanted) > len(own) {
		return
	}
	for i, want := range wanted {
		have := own[len(own)-len(wanted)+i]
		if !want.is(1) && !have.equals(want) && (have.symbols != nil || have.is(1)) {
			return
		}
	}
	b.Replace(n.Out[0], n.In[0])
}
