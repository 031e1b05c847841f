package matrix

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/heads"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

type rotary[F vmath.Float] struct {
	heads.Rotation
	call        *backend.Call
	interleaved bool
}

func (k *rotary[F]) Plan(c *backend.Call) error {
	requireRows(c, 0, false)
	for i := 1; i < len(c.In); i++ {
		c.Require(i, nil)
	}
	k.call, k.Rotation, k.interleaved = c, heads.RotationOf(&c.Call), c.Flag("interleaved")
	return nil
}

func (k *rotary[F]) Run(c *backend.Call) error {
	for _, position := range ir.Data[int64](c.In[3]) {
		if position < 0 || position > int64(k.LastPosition) {
			return fmt.Errorf("position %d is out of range for tables of %d rows", position, c.In[1].Dims[0])
		}
	}
	c.Team.Split(k, k.Sizes[0]*k.Sizes[2], float64(c.Out[0].Count())/2)
	return nil
}

// DoRange turns every head of some tokens.
func (k *rotary[F]) DoRange(first, end, _ int) {
	c := k.call
	cosines, sines, positions := ir.Data[F](c.In[1]), ir.Data[F](c.In[2]), ir.Data[int64](c.In[3])
	for i := first; i < end; i++ {
		entry, token := i/k.Sizes[2], i%k.Sizes[2]
		row := entry*k.EntryStep + token*k.TokenStep
		if positions != nil {
			row = int(positions[row])
		}
		if k.Counts {
			row += token
		}
		for head := range k.Sizes[1] {
			at := func(o *ir.Operand, strides *[4]int) []F {
				offset := entry*strides[0] + head*strides[1] + token*strides[2]
				return unsafe.Slice((*F)(unsafe.Add(o.Ptr(), offset*int(unsafe.Sizeof(F(0))))), k.Sizes[3])
			}
			matmul.Rotate(at(c.Out[0], &k.Out), at(c.In[0], &k.In), cosines[row*k.Pairs:][:k.Pairs], sines[row*k.Pairs:][:k.Pairs], k.interleaved)
		}
	}
}

// rotateHalves takes its longest leading axis for the rows of its matrices.
type rotateHalves struct {
	matmul.Rotation
	sizes []int
}

func (k *rotateHalves) Plan(c *backend.Call) error {
	requireRows(c, 0, false)
	requireMask(c, 1)
	requireMask(c, 2)
	arrangeRows(c)
	out := c.Out[0]
	last := out.Rank() - 1
	k.sizes = append(append(k.sizes[:0], out.Dims[:last]...), 1)
	k.Rows = slices.Max(k.sizes)
	longest := slices.Index(k.sizes, k.Rows)
	k.sizes[longest] = 1
	for i, s := range [4]*matmul.Stack{&k.X, &k.Cosines, &k.Sines, &k.Out} {
		o := out
		if s != &k.Out {
			o = c.In[i]
		}
		describe(s, o, out.Rank())
		s.Strides = slices.Insert(s.Strides, last, s.Strides[longest])
	}
	k.Width = out.Dims[last]
	// A row of one element, which the tables may stretch, is all in one half.
	own := c.In[0].Dims[c.In[0].Rank()-1]
	k.Split = dims.ClampAxis(c.In[3].Int(0), own) * (k.Width / own)
	k.Set(k.sizes[:last], &k.Cosines)
	return nil
}

func (k *rotateHalves) Run(c *backend.Call) error {
	k.X.Data, k.Cosines.Data, k.Sines.Data, k.Out.Data = c.In[0].Ptr(), c.In[1].Ptr(), c.In[2].Ptr(), c.Out[0].Ptr()
	k.Rotation.Run(c.Team)
	return nil
}
