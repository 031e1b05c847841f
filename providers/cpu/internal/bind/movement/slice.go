package movement

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/opspec/region"
)

// view is a kernel whose outputs share the memory of its first input.
type view struct{ strides []int }

// Run is never called.
func (*view) Run(*backend.Call) error { return nil }

type slice struct{ view }

func (k *slice) Plan(c *backend.Call) error {
	starts, steps, err := region.Slice(&c.Call)
	if err != nil {
		return err
	}
	offset := 0
	k.strides = dims.Sized(k.strides, len(starts))
	for axis, stride := range c.In[0].Strides {
		k.strides[axis] = stride * steps[axis]
		offset += stride * starts[axis]
	}
	c.View(0, 0, k.strides, offset)
	return nil
}

type split struct{ view }

func (*split) Plan(c *backend.Call) error {
	in := c.In[0]
	axis, start := axisOf(c, in.Rank()), 0
	for i, out := range c.Out {
		// An empty part at the end must not point outside the input.
		c.View(i, 0, in.Strides, min(start, in.Dims[axis]-1)*in.Strides[axis])
		start += out.Dims[axis]
	}
	return nil
}
