package optimize

import (
	"maps"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// A pointwise convolution mixes channels, and a weighted mean mixes pixels, so either may come first.
// These rewrites put the convolution where there are fewer pixels.

func poolFirst(b *schema.Builder, n *ir.Node) {
	// Padding may make weights that do not add up to one, which would scale the bias.
	shrinks := n.Op == "AveragePool" && n.Text("auto_pad") == "NOTSET" &&
		!slices.ContainsFunc(n.Ints("pads"), func(pad int) bool { return pad != 0 }) &&
		slices.ContainsFunc(n.Ints("strides"), func(stride int) bool { return stride > 1 })
	if !shrinks && n.Op != "GlobalAveragePool" {
		return
	}
	if l, ok := pointwiseOf(n.In[0].SolelyFrom("Conv")); ok {
		pooled := b.Add(n.Op, maps.Clone(n.Attrs), l.In[0])
		b.For = l.Node
		b.Replace(n.Out[0], b.Add("Conv", maps.Clone(l.Attrs), pooled, l.In[1], l.In[2]))
	}
}

func upsampleLast(b *schema.Builder, n *ir.Node) {
	l, ok := pointwiseOf(n)
	if !ok || n.Op != "Conv" {
		return
	}
	resize := n.In[0].SolelyFrom("Resize")
	// TensorFlow's modes move even an axis that is not scaled.
	if resize == nil || resize.Has("axes") || resize.In[3] != nil || strings.HasPrefix(resize.Text("coordinate_transformation_mode"), "tf_") {
		return
	}
	scales := ir.ConstData[float32](resize.In[2])
	if len(scales) != len(l.weights) || scales[0] != 1 || scales[1] != 1 || !(slices.Min(scales) >= 1) {
		return
	}
	mixed := b.Add("Conv", maps.Clone(n.Attrs), resize.In[0], n.In[1], n.In[2])
	b.For = resize
	b.Replace(n.Out[0], b.Add("Resize", maps.Clone(resize.Attrs), mixed, nil, resize.In[2]))
}
