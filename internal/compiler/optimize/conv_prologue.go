package optimize

import (
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// fusePointwisePrologue lets a pointwise convolution join, normalise and activate its input as it reads it.
func fusePointwisePrologue(b *schema.Builder, n *ir.Node) {
	l, ok := pointwiseOf(n)
	if !ok {
		return
	}
	x, attrs := n.In[0], maps.Clone(n.Attrs)
	if norm := x.SolelyFrom("BatchNormalization", schema.Internal+"BatchNormalization"); norm != nil {
		if scale, shift := foldedNorm(norm, l.weights[1]); scale != nil {
			attrs["input_scale"], attrs["input_shift"] = scale, shift
			x, attrs["input_activation"] = norm.In[0], ir.Attr[ir.Activation](norm, "activation")
		}
	}
	parts := []*ir.Value{x}
	if join := x.SolelyFrom("Concat"); join != nil && joinsChannels(join, len(l.weights)) && slices.ContainsFunc(join.In, needsCopy) {
		parts = join.In
	}
	if parts[0] != n.In[0] {
		in := append([]*ir.Value{parts[0], n.In[1], n.In[2], l.residual()}, parts[1:]...)
		b.Replace(n.Out[0], b.Add(schema.Internal+"FedConv", attrs, in...))
	}
}

// largestShift bounds the rounding error of x·scale + shift, where a mean is far from zero.
const largestShift = 100

// foldedNorm returns a batch normalisation as a scale and a shift, or nil.
func foldedNorm(norm *ir.Node, channels int) (scale, shift []float32) {
	factors, addends := channelAxis{channels: channels}.normalization(norm)
	for i := range factors {
		if !(math.Abs(factors[i]) < 1e20 && math.Abs(addends[i]) < largestShift) {
			return nil, nil
		}
		scale, shift = append(scale, float32(factors[i])), append(shift, float32(addends[i]))
	}
	return scale, shift
}
