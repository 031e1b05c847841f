package matrix

import (
	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/providers/cpu/internal/matmul"
)

type attention struct {
	matmul.Attention
	scale float32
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
	if mask := c.In[3]; mask != nil {
		if last := mask.Rank() - 1; last >= 0 && (mask.Strides[last] > 1 && mask.Dims[last] > 1 || runsBackwards(mask)) {
			c.Require(3, nil)
		}
		describe(&k.Mask, c.In[3], rank)
	}
	k.Queries, k.Width, k.Depth, k.Keys = out.Dims[rank-2], out.Dims[rank-1], q.Dims[q.Rank()-1], v.Dims[v.Rank()-2]
	k.scale, k.NaNAsZero = c.Float("scale"), c.Flag("nan_as_zero")
	k.Set(out.Dims[:rank-2], &k.K)
	k.Prepare(c.Team)
	return nil
}

func (k *attention) Run(c *device.Call) error {
	k.Q.Data, k.K.Data, k.V.Data, k.Out.Data = c.In[0].Ptr(), c.In[1].Ptr(), c.In[2].Ptr(), c.Out[0].Ptr()
	if mask := c.In[3]; mask != nil {
		k.Mask.Data = mask.Ptr()
	}
	k.Scale = k.scale
	for _, factor := range c.In[4:] {
		if factor != nil {
			k.Scale *= *(*float32)(factor.Ptr())
		}
	}
	k.Attention.Run()
	return nil
}
