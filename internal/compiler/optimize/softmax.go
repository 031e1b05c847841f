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

// recognizeSoftmax finds exp(s)/Σexp(s) and s - log(Σexp(s)), where s is x less its maximum along the
// same axis. As one operator, the latter keeps the tiny logarithm of a probability near 1.
func recognizeSoftmax(b *schema.Builder, n *ir.Node) {
	var sum *ir.Node
	op := "Softmax"
	switch n.Op {
	case "Div":
		sum = n.In[1].From("ReduceSum")
	case "Sub":
		if log := n.In[1].From("Log"); log != nil {
			op, sum = "LogSoftmax", log.In[0].From("ReduceSum")
		}
	}
	axis, ok := keptAxis(sum)
	if !ok || sum.In[0].From("Exp") == nil {
		return
	}
	powers := sum.In[0]
	shifted := powers.Producer.In[0]
	if shifted.From("Sub") == nil || op == "Softmax" && n.In[0] != powers || op == "LogSoftmax" && n.In[0] != shifted {
		return
	}
	x, peak := shifted.Producer.In[0], shifted.Producer.In[1].From("ReduceMax")
	if along, ok := keptAxis(peak); ok && along == axis && peak.In[0] == x {
		b.Replace(n.Out[0], b.Add(op, ir.Attrs{"axis": axis}, x))
	}
}

// keptAxis returns the only axis of a reduction that keeps its rank. The node may be nil.
func keptAxis(reduction *ir.Node) (axis int, ok bool) {
	if reduction == nil || !reduction.Flag("keepdims") {
		return 0, false
	}
	axes, _ := reduction.In[1].ConstInts()
	if len(axes) != 1 {
		return 0, false
	}
	return axes[0], true
}
