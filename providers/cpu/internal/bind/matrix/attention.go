package matrix

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/matmul"
)

type attention struct {
	matmul.Attention[float32]
	scale float64
}

func (k *attention) Plan(c *device.Call) error {
	requireRows(c, 0, false)
	requireForwards(c, 1)
	requireForwards(c, 2)
	arrangeRows(c)
	q, v, out := c.In[0], c.In[2], c.Out[0]
	rank := out.Rank()
	describe(&k.Q, q, rank)
	describe(&k.K, c.In[1], rank)
	describe(&k.V, v, rank)
	describe(&k.Out, out, rank)
	if c.In[3] != nil {
		requireMask(c, 3)
		describe(&k.Mask, c.In[3], rank)
	}
	k.Queries, k.Width, k.Depth, k.Keys = out.Dims[rank-2], out.Dims[rank-1], q.Dims[q.Rank()-1], v.Dims[v.Rank()-2]
	k.scale, k.NaNAsZero, k.MaskWidth = float64(c.Float("scale")), c.Flag("nan_as_zero"), k.Keys
	k.Set(out.Dims[:rank-2], &k.K)
	k.Prepare(c.Team)
	return nil
}

func (k *attention) Run(c *device.Call) error {
	k.Q.Data, k.K.Data, k.V.Data, k.Out.Data = c.In[0].Ptr(), c.In[1].Ptr(), c.In[2].Ptr(), c.Out[0].Ptr()
	k.Mask.Data, k.Scale = addressOf(c.In[3]), k.scale
	for _, factor := range c.In[4:] {
		if factor != nil {
			k.Scale *= factor.Float(0)
		}
	}
	k.Attention.Run()
	return nil
}

// requireMask makes the rows of a mask dense, unless each is one value.
func requireMask(c *device.Call, input int) {
	mask := c.In[input]
	if last := mask.Rank() - 1; last >= 0 && (mask.Strides[last] > 1 && mask.Dims[last] > 1 || runsBackwards(mask)) {
		c.Require(input, nil)
	}
}

// addressOf is nil for an omitted operand.
func addressOf(o *ir.Operand) unsafe.Pointer {
	if o == nil {
		return nil
	}
	return o.Ptr()
}
