package matrix

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/heads"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
)

// attention splits its last batch axis into groups if its keys and values are repeated along that.
type attention struct {
	matmul.Attention[float32]
	scale        float64
	keys, values heads.Repeated
	sizes        []int
}

func (k *attention) Plan(c *backend.Call) error {
	requireRows(c, 0, false)
	arrangeRows(c)
	out, group := c.Out[0], heads.RepeatedGroup(&c.Call)
	rank := out.Rank()
	for i, r := range [...]*heads.Repeated{&k.keys, &k.values} {
		requireForwards(c, 1+i)
		if !r.Plan(&c.Call, 1+i, group) {
			c.Require(1+i, nil)
		}
	}
	k.K.Strides, k.V.Strides = k.keys.Strides, k.values.Strides
	transpose(&k.K)
	for input, s := range [...]*matmul.Stack{0: &k.Q, heads.MaskInput: &k.Mask, heads.FlagsInput: &k.Flags} {
		if s != nil && c.In[input] != nil {
			requireMask(c, input)
			describeGrouped(s, c.In[input], rank, group)
		}
	}
	describeGrouped(&k.Out, out, rank, group)
	q := c.In[0].Dims
	k.Queries, k.Width, k.Depth, k.Keys = out.Dims[rank-2], out.Dims[rank-1], q[len(q)-1], k.values.Tokens
	k.scale, k.NaNAsZero, k.MaskWidth = float64(c.Float("scale")), c.Flag("nan_as_zero"), k.Keys
	k.Keep, k.Fill, k.ChooseLast = c.Flag("keep"), float64(c.Float("fill")), c.Flag("choose_last")
	k.Blend = c.Flag("blend")
	k.sizes = append(k.sizes[:0], out.Dims[:rank-2]...)
	if group > 1 {
		k.sizes = heads.GroupSizes(k.sizes, group)
	}
	k.Set(k.sizes, &k.K)
	k.Precision = c.Precision
	k.Prepare(c.Team)
	return nil
}

func describeGrouped(s *matmul.Stack, o *ir.Operand, rank, group int) {
	describe(s, o, rank)
	if group > 1 {
		s.Strides = heads.GroupStrides(s.Strides, group)
	}
}

func (k *attention) Run(c *backend.Call) error {
	k.Q.Data, k.K.Data, k.V.Data, k.Out.Data = c.In[0].Ptr(), c.In[1].Ptr(), c.In[2].Ptr(), c.Out[0].Ptr()
	k.Mask.Data, k.Flags.Data = addressOf(c.In[heads.MaskInput]), addressOf(c.In[heads.FlagsInput])
	k.Scale = scaledBy(k.scale, c.In[heads.FirstFactorInput:heads.FlagsInput])
	k.Attention.Run()
	return nil
}

// scaledBy multiplies by the scalars that are not omitted.
func scaledBy(scale float64, factors []*ir.Operand) float64 {
	for _, factor := range factors {
		if factor != nil {
			scale *= factor.Float(0)
		}
	}
	return scale
}

// requireMask makes the rows of a mask dense, unless each is one value.
func requireMask(c *backend.Call, input int) {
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

func writeProductShape(c *backend.Call) (err error) {
	c.Temp[0], err = dims.Product(c.Temp[0], c.In[0].Dims, c.In[1].Dims)
	for i, size := range c.Temp[0] {
		ir.Data[int64](c.Out[0])[i] = int64(size)
	}
	return err
}
