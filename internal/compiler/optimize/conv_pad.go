package optimize

import (
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// absorbPad turns zeros that Pad puts around a convolution's input into the convolution's own padding.
// Pooling is left alone: there, padding does not count as zeros.
func absorbPad(b *schema.Builder, n *ir.Node) {
	if n.Op != "Conv" || n.Text("auto_pad") != "NOTSET" && n.Text("auto_pad") != "VALID" {
		return
	}
	pad, rank := n.In[0].From("Pad"), n.In[1].Rank
	if pad == nil || rank < 3 {
		return
	}
	before, after := zeroPadding(pad, rank)
	if before == nil || before[0]|before[1]|after[0]|after[1] != 0 {
		return
	}
	pads, own := slices.Concat(before[2:], after[2:]), n.Ints("pads")
	if slices.Min(pads) < 0 || slices.Max(pads) > math.MaxInt16 || len(own) != 0 && len(own) != len(pads) {
		return
	}
	for i, extra := range own {
		pads[i] += extra
	}
	attrs := maps.Clone(n.Attrs)
	attrs["auto_pad"], attrs["pads"] = "NOTSET", pads
	b.Replace(n.Out[0], b.Add("Conv", attrs, pad.In[0], n.In[1], n.In[2]))
}

// zeroPadding returns how many zeros a Pad adds at each end of each axis, or nil if it may add anything else.
func zeroPadding(pad *ir.Node, rank int) (before, after []int) {
	if len(pad.In) != 4 || pad.Text("mode") != "constant" {
		return nil, nil
	}
	if value, ok := pad.In[2].Scalar(); pad.In[2] != nil && (!ok || value != 0) {
		return nil, nil
	}
	amounts, _ := pad.In[1].ConstInts()
	axes, _ := pad.In[3].ConstInts()
	for axis := 0; pad.In[3] == nil && axis < rank; axis++ {
		axes = append(axes, axis)
	}
	if len(axes) == 0 || len(amounts) != 2*len(axes) || dims.Axes(axes, rank) != nil {
		return nil, nil
	}
	before, after = make([]int, rank), make([]int, rank)
	for i, axis := range axes {
		before[axis], after[axis] = amounts[i], amounts[len(axes)+i]
	}
	return before, after
}
