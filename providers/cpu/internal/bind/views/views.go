// Package views binds the operators that only change how memory is read.
package views

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() {
	for _, op := range []string{"Reshape", "Flatten", "Squeeze", "Unsqueeze"} {
		bind.Register(op, bind.Exact, bind.Strided[reshape])
	}
	bind.Register("Transpose", bind.Exact, bind.Strided[transpose])
	bind.Register("Expand", bind.Exact, bind.Strided[expand])
	bind.Register("Shape", bind.Exact, bind.Simple(writeShape))
	bind.Register("Size", bind.Exact, bind.Simple(writeSize))
}

type view struct{ strides []int }

// Run is never called, since the only output is a view.
func (*view) Run(*backend.Call) error { return nil }

type reshape struct{ view }

func (k *reshape) Plan(c *backend.Call) error {
	var free bool
	k.strides, free = dims.Restride(k.strides, c.In[0].Dims, c.In[0].Strides, c.Out[0].Dims)
	if !free {
		c.Require(0, nil)
		k.strides = dims.Strides(k.strides, c.Out[0].Dims, nil)
	}
	c.View(0, 0, k.strides, 0)
	return nil
}

type transpose struct{ view }

func (k *transpose) Plan(c *backend.Call) error {
	k.strides = dims.Transpose(k.strides, c.In[0].Strides, c.Ints("perm"))
	c.View(0, 0, k.strides, 0)
	return nil
}

type expand struct{ view }

func (k *expand) Plan(c *backend.Call) error {
	k.strides = dims.BroadcastStrides(k.strides, c.In[0].Dims, c.In[0].Strides, c.Out[0].Rank())
	c.View(0, 0, k.strides, 0)
	return nil
}

func writeShape(c *backend.Call) error {
	sizes := c.In[0].Dims[dims.ClampAxis(c.Int("start"), c.In[0].Rank()):]
	out := ir.Data[int64](c.Out[0])
	for i := range out {
		out[i] = int64(sizes[i])
	}
	return nil
}

func writeSize(c *backend.Call) error {
	ir.Data[int64](c.Out[0])[0] = int64(c.In[0].Count())
	return nil
}
