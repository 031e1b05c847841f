package assemble

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/tensor"
)

// A concatenation of at most this many elements in at most this many runs, such as that of a
// shape, is done sooner than its copies are planned.
const (
	tinyConcat     = 1024
	tinyConcatRuns = 16
)

type concat struct {
	layout
	pieces
	tinyRows int // 0 unless the inputs are copied without a plan
}

func (k *concat) Plan(c *backend.Call) error {
	out, largest := c.Out[0], c.In[0]
	axis, packed := dims.ClampAxis(c.Int("axis"), out.Rank()), !c.OnDevice && out.DType != tensor.String
	for _, in := range c.In {
		packed = packed && in.Packed(nil)
		if in.Count() > largest.Count() {
			largest = in
		}
	}
	k.arrange(c, largest)
	k.pieces, k.tinyRows = k.pieces[:0], dims.Count(out.Dims[:axis])
	if packed && out.Packed(nil) && out.Count() <= tinyConcat && (k.tinyRows == 1 || k.tinyRows*len(c.In) <= tinyConcatRuns) {
		return nil
	}
	k.tinyRows = 0
	start := 0
	for i, in := range c.In {
		if in.Count() > 0 {
			k.add(c, in.Dims, start*out.Strides[axis], out.Strides, i, 0, in.Strides)
			start += in.Dims[axis]
		}
	}
	return nil
}

func (k *concat) Run(c *backend.Call) error {
	out, at := c.Out[0], 0
	for row := range k.tinyRows {
		for _, in := range c.In {
			if bytes := in.Count() / k.tinyRows * out.DType.Size(); bytes > 0 {
				at += copy(unsafe.Slice((*byte)(unsafe.Add(out.Ptr(), at)), bytes), unsafe.Slice((*byte)(unsafe.Add(in.Ptr(), row*bytes)), bytes))
			}
		}
	}
	return k.pieces.Run(c)
}
