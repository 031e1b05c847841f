package optimize

import (
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

const separableConv = schema.Internal + "SeparableConv"

// layer is a convolution whose weights and bias are constant, and fit each other.
type layer struct {
	*ir.Node
	weights []int
}

func layerOf(n *ir.Node) (l layer, ok bool) {
	if n == nil || n.Op != "Conv" && n.Op != fusedConv || ir.ConstData[float32](n.In[1]) == nil {
		return l, false
	}
	l = layer{n, n.In[1].ConstDims()}
	return l, len(l.weights) >= 3 && len(l.weights) <= 4 && !slices.Contains(l.weights, 0) &&
		(n.In[2] == nil || slices.Equal(n.In[2].ConstDims(), l.weights[:1]))
}

func (l layer) residual() *ir.Value {
	if len(l.In) > 3 {
		return l.In[3]
	}
	return nil
}

func depthwiseOf(n *ir.Node) (layer, bool) {
	l, ok := layerOf(n)
	return l, ok && l.weights[0] > 1 && l.weights[1] == 1 && l.Int("group") == l.weights[0]
}

func pointwiseOf(n *ir.Node) (layer, bool) {
	l, ok := layerOf(n)
	if !ok {
		return l, false
	}
	ones := slices.Repeat([]int{1}, len(l.weights)-2)
	plain := func(name string, want []int) bool { return !l.Has(name) || slices.Equal(l.Ints(name), want) }
	return l, l.Int("group") == 1 && slices.Equal(l.weights[2:], ones) && plain("kernel_shape", ones) &&
		plain("strides", ones) && plain("dilations", ones) && plain("pads", make([]int, 2*len(ones)))
}

// soleProducer is the node whose result only this layer reads.
func (l layer) soleProducer() *ir.Node { return l.In[0].SolelyFrom("Conv", fusedConv) }

// stemChannels is the most that an image has. With more, a window may be worth Winograd's method, which takes whole images.
const stemChannels = 7

// wideningOf accepts a convolution that widens: a pointwise one, or the stem that first meets an image.
func wideningOf(n *ir.Node) (layer, bool) {
	l, pointwise := pointwiseOf(n)
	_, ok := layerOf(n)
	return l, ok && (pointwise || l.Int("group") == 1 && l.weights[1] <= stemChannels) && l.residual() == nil && l.weights[0] > l.weights[1]
}

// expansionOf finds the convolution that widens a depthwise one's input.
func expansionOf(depthwise layer) (layer, bool) {
	l, ok := wideningOf(depthwise.soleProducer())
	return l, ok && len(l.weights) == len(depthwise.weights) && l.weights[0] == depthwise.weights[0]
}

// expandFirst makes the layer the first of a joined node.
func (l layer) expandFirst(attrs ir.Attrs, in []*ir.Value) {
	in[0], in[4], in[5], attrs["expand"] = l.In[0], l.In[1], l.In[2], &ir.Node{Op: l.Op, Attrs: l.Attrs}
	if _, pointwise := pointwiseOf(l.Node); !pointwise {
		attrs["stem"] = 1
	}
}

func fusePooling(b *schema.Builder, n *ir.Node) {
	if n.Op != "MaxPool" || slices.ContainsFunc(n.Out[1:], (*ir.Value).Used) {
		return
	}
	if l, ok := wideningOf(n.In[0].SolelyFrom("Conv", fusedConv)); ok {
		attrs, in := maps.Clone(n.Attrs), make([]*ir.Value, 8)
		delete(attrs, "storage_order")
		l.expandFirst(attrs, in)
		b.Replace(n.Out[0], b.Add(schema.Internal+"PooledConv", attrs, in...))
	}
}

func fuseProjection(b *schema.Builder, n *ir.Node) {
	project, ok := pointwiseOf(n)
	if !ok {
		return
	}
	depthwise, ok := depthwiseOf(project.soleProducer())
	if ok && depthwise.residual() == nil && len(project.weights) == len(depthwise.weights) && project.weights[1] == depthwise.weights[0] {
		fuseSeparable(b, depthwise, project)
	}
}

func fuseExpansion(b *schema.Builder, n *ir.Node) {
	if depthwise, ok := depthwiseOf(n); ok {
		if _, ok := expansionOf(depthwise); ok {
			fuseSeparable(b, depthwise, depthwise)
		}
	}
}

func fuseSeparable(b *schema.Builder, depthwise, last layer) {
	attrs := maps.Clone(depthwise.Attrs)
	in := []*ir.Value{depthwise.In[0], depthwise.In[1], depthwise.In[2], last.residual(), nil, nil, nil, nil}
	if expand, ok := expansionOf(depthwise); ok {
		expand.expandFirst(attrs, in)
	}
	if last.Node != depthwise.Node {
		in[6], in[7], attrs["project"] = last.In[1], last.In[2], &ir.Node{Op: last.Op, Attrs: last.Attrs}
	}
	b.Replace(last.Out[0], b.Add(separableConv, attrs, in...))
}
