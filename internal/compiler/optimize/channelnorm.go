package optimize

import (
	"maps"
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func fusableNormOf(v *ir.Value) *ir.Node {
	norm := v.SolelyFrom("BatchNormalization", "InstanceNormalization", "GroupNormalization")
	// The first GroupNormalization has a scale for each group.
	if norm == nil || v.DType() != tensor.Float32 || norm.Op == "GroupNormalization" && schema.Of(norm).Since < 21 {
		return nil
	}
	return norm
}

func absorbIntoNorm(b *schema.Builder, n *ir.Node) {
	if activation, ok := activationOf(n); ok {
		if norm := fusableNormOf(n.In[0]); norm != nil {
			attrs := ir.Attrs{"epsilon": norm.Float("epsilon"), "activation": activation}
			if norm.Has("num_groups") {
				attrs["num_groups"] = norm.Int("num_groups")
			}
			b.For = norm
			b.Replace(n.Out[0], b.Add(schema.Internal+norm.Op, attrs, norm.In...))
		}
		return
	}
	if n.Op != "Add" && n.Op != "Sub" && n.Op != "Mul" && n.Op != "Div" {
		return
	}
	for side, v := range n.In {
		if norm := fusableNormOf(v); norm != nil && v.Rank >= 2 && rescaleNorm(b, norm, n, side) {
			return
		}
	}
}

// rescaleNorm moves arithmetic with a constant for each channel into a normalisation's scale and bias.
func rescaleNorm(b *schema.Builder, norm, n *ir.Node, side int) bool {
	axis := channelAxis{len(ir.ConstData[float32](norm.In[1])), norm.Out[0].Rank}
	gamma, beta := axis.vector(norm.In[1]), axis.vector(norm.In[2])
	scale, shift := axis.affine(n, side)
	if gamma == nil || beta == nil || scale == nil {
		return false
	}
	factors, addends := make([]float32, axis.channels), make([]float32, axis.channels)
	for i := range factors {
		factors[i], addends[i] = float32(float64(gamma[i])*scale[i]), float32(float64(beta[i])*scale[i]+shift[i])
		if !(math.Abs(float64(factors[i]))+math.Abs(float64(addends[i])) < 1e20) {
			return false
		}
	}
	in := append([]*ir.Value{norm.In[0], schema.Const(factors, axis.channels), schema.Const(addends, axis.channels)}, norm.In[3:]...)
	b.For = norm
	b.Replace(n.Out[0], b.Add(norm.Op, maps.Clone(norm.Attrs), in...))
	return true
}
