package optimize

import (
	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/internal/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() { register(recognizingBlocks, "attention", recognizeAttention) }

// attentionParts is softmax(scale·factors·q·k + mask)·v.
type attentionParts struct {
	q, k, mask *ir.Value
	scale      float32
	factors    []*ir.Value
}

func recognizeAttention(b *schema.Builder, n *ir.Node) {
	if n.Op != "MatMul" || n.Out[0].DType() != tensor.Float32 || n.In[1].Rank < 2 || n.In[1].IsConst() {
		return
	}
	softmax, nanAsZero := n.In[0].SolelyFrom("Softmax", schema.Internal+"FlatSoftmax"), 0
	if softmax == nil {
		softmax, nanAsZero = guardedSoftmax(n.In[0]), 1
	}
	if softmax == nil || !overLastAxis(softmax) {
		return
	}
	parts := attentionParts{scale: 1}
	if !parts.matchMasked(softmax.In[0]) {
		return
	}
	parts.q, parts.k = parts.unscaled(parts.q), parts.unscaled(parts.k)
	attrs := ir.Attrs{"scale": parts.scale, "nan_as_zero": nanAsZero}
	inputs := append([]*ir.Value{parts.q, parts.k, n.In[1], parts.mask}, parts.factors...)
	b.Replace(n.Out[0], b.Add(schema.Internal+"Attention", attrs, inputs...))
}

func overLastAxis(softmax *ir.Node) bool {
	axis := softmax.Int("axis")
	return axis == -1 || axis >= 0 && axis == softmax.In[0].Rank-1
}

// guardedSoftmax recognises Where(IsNaN(p), 0, p), with which PyTorch zeroes fully masked rows.
func guardedSoftmax(v *ir.Value) *ir.Node {
	where := v.SolelyFrom("Where")
	if where == nil {
		return nil
	}
	test, p := where.In[0].SolelyFrom("IsNaN"), where.In[2]
	zero, ok := where.In[1].Scalar()
	if test == nil || test.In[0] != p || len(p.Uses) != 2 || p.Exports > 0 || !ok || zero != 0 || where.In[1].Rank > 2 {
		return nil
	}
	return p.From("Softmax")
}

func (p *attentionParts) matchMasked(v *ir.Value) bool {
	if add := v.SolelyFrom("Add"); add != nil {
		for side, scores := range add.In {
			if p.mask = add.In[1-side]; p.matchScores(scores) {
				return true
			}
		}
		return false
	}
	return p.matchScores(v)
}

func (p *attentionParts) matchScores(v *ir.Value) bool {
	scale := float32(1)
	if scaled, factor := scaledBy(v.SolelyFrom("Mul", "Div")); scaled != nil {
		v, scale = scaled, factor
	}
	product := v.SolelyFrom("MatMul")
	if product == nil || product.In[0].Rank < 2 || product.In[1].Rank < 2 || product.In[1].IsConst() {
		return false
	}
	p.q, p.k, p.scale = product.In[0], product.In[1], scale
	return true
}

// unscaled moves a scalar factor of the queries or the keys into the scale of the scores.
func (p *attentionParts) unscaled(v *ir.Value) *ir.Value {
	n := v.SolelyFrom("Mul", "Div")
	if scaled, factor := scaledBy(n); scaled != nil {
		p.scale *= factor
		return scaled
	}
	if n != nil && n.Op == "Mul" {
		for side, factor := range n.In {
			if other := n.In[1-side]; factor.Single && !factor.IsConst() && factor.Rank >= 0 && factor.Rank <= other.Rank {
				p.factors = append(p.factors, factor)
				return other
			}
		}
	}
	return v
}
