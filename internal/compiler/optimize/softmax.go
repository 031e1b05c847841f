package optimize

import (
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// unflattenSoftmax gives an old Softmax, which flattens its input, the modern form if its axis is the last.
func unflattenSoftmax(b *schema.Builder, n *ir.Node) {
	op, flat := strings.CutPrefix(n.Op, schema.Internal+"Flat")
	if flat && n.In[0].Rank > 0 && n.Int("axis") == n.In[0].Rank-1 {
		b.Replace(n.Out[0], b.Add(op, ir.Attrs{"axis": -1}, n.In[0]))
	}
}
