package matrix

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
)

// The inputs of ortgo.Attention that follow Q, K and V.
const (
	maskInput, firstFactor, flagsInput, keyShapeInput = 3, 4, 6, 7
)

// attention splits its last batch axis into groups if its keys and values are repeated along that.
type attention struct {
	matmul.Attention[float32]
	scale          float64
	shapes         [2][]int // of K and V, once reshaped
	sizes, strides []int
}

func (k *attention) Plan(c *backend.Call) error {
	requireRows(c, 0, false)
	arrangeRows(c)
	out, group := c.Out[0], 1
	rank := out.Rank()
	for i := range k.shapes {
		requireForwards(c, 1+i)
		in, shape := c.In[1+i], c.In[keyShapeInput+i]
		k.shapes[i] = append(k.shapes[i][:0], in.Dims...)
		if shape != nil {
			k.shapes[i] = append(k.shapes[i][:0], c.Temp[1+i]...) // where the shape rule leaves it
			if in.Rank() == 5 && in.Dims[2] > 0 && out.Dims[rank-3]%in.Dims[2] == 0 {
				group = in.Dims[2]
			}
		}
	}
	for input, s := range [7]*matmul.Stack{0: &k.Q, maskInput: &k.Mask, flagsInput: &k.Flags} {
		if s != nil && c.In[input] != nil {
			requireMask(c, input)
			describe(s, c.In[input], rank)
			splitGroups(s, group)
		}
	}
	describe(&k.Out, out, rank)
	splitGroups(&k.Out, group)
	if c.In[keyShapeInput] != nil {
		slices.Reverse(k.shapes[0][2:])
	}
	for i, s := range [2]*matmul.Stack{&k.K, &k.V} {
		k.describeRepeated(c, s, i, group)
	}
	if c.In[keyShapeInput] != nil {
		transpose(&k.K)
	}
	q, v := c.In[0].Dims, k.shapes[1]
	k.Queries, k.Width, k.Depth, k.Keys = out.Dims[rank-2], out.Dims[rank-1], q[len(q)-1], v[len(v)-2]
	k.scale, k.NaNAsZero, k.MaskWidth = float64(c.Float("scale")), c.Flag("nan_as_zero"), k.Keys
	k.Keep, k.Fill, k.ChooseLast = c.Flag("keep"), float64(c.Float("fill")), c.Flag("choose_last")
	k.sizes = append(k.sizes[:0], out.Dims[:rank-2]...)
	if group > 1 {
		k.sizes[rank-3] /= group
		k.sizes = append(k.sizes, group)
	}
	k.Set(k.sizes, &k.K)
	k.Prepare(c.Team)
	return nil
}

func splitGroups(s *matmul.Stack, group int) {
	if axis := len(s.Strides) - 3; group > 1 {
		s.Strides = slices.Insert(s.Strides, axis, group*s.Strides[axis])
	}
}

// describeRepeated reads the keys or the values in their new shape, from a copy if no strides can.
func (k *attention) describeRepeated(c *backend.Call, s *matmul.Stack, side, group int) {
	in, rank := c.In[1+side], c.Out[0].Rank()
	k.sizes = append(k.sizes[:0], k.shapes[side]...)
	if axis := len(k.sizes) - 3; group > 1 && axis >= 0 {
		within := min(k.sizes[axis], group)
		k.sizes[axis] /= within
		k.sizes = slices.Insert(k.sizes, axis+1, within)
	}
	var free bool
	k.strides, free = dims.Restride(k.strides, in.Dims, in.Strides, k.sizes)
	if !free {
		c.Require(1+side, nil)
		k.strides = dims.Strides(k.strides, k.sizes, nil)
	}
	s.Strides = dims.BroadcastStrides(s.Strides, k.sizes, k.strides, rank+min(group-1, 1))
}

func (k *attention) Run(c *backend.Call) error {
	k.Q.Data, k.K.Data, k.V.Data, k.Out.Data = c.In[0].Ptr(), c.In[1].Ptr(), c.In[2].Ptr(), c.Out[0].Ptr()
	k.Mask.Data, k.Flags.Data, k.Scale = addressOf(c.In[maskInput]), addressOf(c.In[flagsInput]), k.scale
	for _, factor := range c.In[firstFactor:flagsInput] {
		if factor != nil {
			k.Scale *= factor.Float(0)
		}
	}
	k.Attention.Run()
	return nil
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
