package assemble

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// GatherOne binds a Gather if it has one constant index, which makes it a view.
func GatherOne(n *ir.Node) (_ backend.Binding, isView bool) {
	if !n.In[1].IsConst() || n.In[1].Const.Shape().Len() != 1 {
		return backend.Binding{}, false
	}
	index, _ := n.In[1].ConstInts()
	return backend.Binding{Strided: true, Absorbed: []int{1}, New: func() backend.Kernel { return &gatherOne{index: index[0]} }}, true
}

type gatherOne struct {
	strides []int
	index   int
}

func (k *gatherOne) Plan(c *backend.Call) error {
	in := c.In[0]
	axis := dims.ClampAxis(c.Int("axis"), in.Rank())
	if size := in.Dims[axis]; k.index < -size || k.index >= size {
		return fmt.Errorf("index %d is out of range for an axis of size %d", k.index, size)
	}
	k.strides = append(k.strides[:0], in.Strides[:axis]...)
	for range c.In[1].Dims {
		k.strides = append(k.strides, 1)
	}
	k.strides = append(k.strides, in.Strides[axis+1:]...)
	c.View(0, 0, k.strides, dims.ClampAxis(k.index, in.Dims[axis])*in.Strides[axis])
	return nil
}

// Run is never called.
func (*gatherOne) Run(*backend.Call) error { return nil }
