package matrix

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// inHeads returns the sizes and strides of an operand's batch, heads, tokens and elements.
// heads is needed only if it has them joined.
func inHeads(o *ir.Operand, heads int) (sizes, strides [4]int) {
	if o.Rank() == 4 {
		return [4]int(o.Dims), [4]int(o.Strides)
	}
	size := o.Dims[2] / heads
	return [4]int{o.Dims[0], heads, o.Dims[1], size}, [4]int{o.Strides[0], size * o.Strides[2], o.Strides[1], o.Strides[2]}
}

type view struct{ strides []int }

// Run is never called, since the only output is a view.
func (*view) Run(*backend.Call) error { return nil }

type splitHeads struct{ view }

func (k *splitHeads) Plan(c *backend.Call) error {
	_, strides := inHeads(c.In[0], c.Int("heads"))
	k.strides = append(k.strides[:0], strides[:]...)
	c.View(0, 0, k.strides, 0)
	return nil
}

type matrixTranspose struct{ view }

func (k *matrixTranspose) Plan(c *backend.Call) error {
	k.strides = dims.TransposeMatrices(k.strides, c.In[0].Strides, c.Flag("batch"), c.Flag("swap"))
	c.View(0, 0, k.strides, 0)
	return nil
}

// headAttention has three batch axes: the batch, the key heads, and the query heads that share one.
type headAttention[F vmath.Float] struct {
	matmul.Attention[F]
	temp []int
}

func (k *headAttention[F]) Plan(c *backend.Call) error {
	requireRows(c, 0, false)
	requireForwards(c, 1)
	requireForwards(c, 2)
	arrangeRows(c)
	q, queries := inHeads(c.In[0], c.Int("heads"))
	v, values := inHeads(c.In[2], 0)
	_, out := inHeads(c.Out[0], q[1])
	keys, group := c.In[1].Strides, q[1]/v[1]
	grouped := func(s *matmul.Stack, strides []int) {
		s.Strides = append(s.Strides[:0], strides[0], group*strides[1], strides[1], strides[2], strides[3])
	}
	grouped(&k.Q, queries[:])
	grouped(&k.Out, out[:])
	k.K.Strides = append(k.K.Strides[:0], keys[0], keys[1], 0, keys[3], keys[2])
	k.V.Strides = append(k.V.Strides[:0], values[0], values[1], 0, values[2], values[3])
	k.Queries, k.Depth, k.Keys, k.Width, k.MaskWidth = q[2], q[3], v[2], v[3], v[2]
	if c.In[3] != nil {
		requireMask(c, 3)
		mask := c.In[3]
		k.temp = dims.BroadcastStrides(k.temp, mask.Dims, mask.Strides, 4)
		if grouped(&k.Mask, k.temp); mask.Rank() > 0 && mask.Dims[mask.Rank()-1] != 1 {
			k.MaskWidth = mask.Dims[mask.Rank()-1]
		}
	}
	for i, s := range [3]*matmul.Stack{&k.Lengths, &k.Offsets, &k.Sinks} {
		var strides [4]int
		if c.Require(4+i, nil); c.In[4+i] != nil && c.In[4+i].Count() > 1 {
			strides[i/2] = 1 // along the batch, or for the sinks along the heads
		}
		grouped(s, strides[:])
	}
	if c.Out[1] != nil {
		grouped(&k.Scores, c.Out[1].Strides)
	}
	k.Scale = 1 / math.Sqrt(float64(max(k.Depth, 1)))
	if c.Has("scale") {
		k.Scale = float64(c.Float("scale"))
	}
	k.Softcap, k.Causal, k.Window, k.MaskedAsZero = float64(c.Float("softcap")), c.Flag("causal"), c.Int("window"), true
	k.Behind, k.Ahead, k.Stage = c.Int("behind"), c.Int("ahead"), matmul.Stage(c.Int("stage"))
	k.temp = append(k.temp[:0], q[0], v[1], group)
	k.Set(k.temp, &k.K)
	k.Prepare(c.Team)
	return nil
}

func (k *headAttention[F]) Run(c *backend.Call) error {
	for _, length := range ir.Data[int64](c.In[4]) {
		if length < 0 || length > int64(k.Keys) {
			return fmt.Errorf("a sequence has the length %d, but there are %d keys", length, k.Keys)
		}
	}
	for i, s := range [7]*matmul.Stack{&k.Q, &k.K, &k.V, &k.Mask, &k.Lengths, &k.Offsets, &k.Sinks} {
		s.Data = addressOf(c.In[i])
	}
	k.Out.Data, k.Scores.Data = c.Out[0].Ptr(), addressOf(c.Out[1])
	k.Attention.Run()
	return nil
}

func writePaddingMask(c *backend.Call) error {
	given, out, fill := ir.Data[int32](c.In[0]), ir.Data[float32](c.Out[0]), c.Float("fill")
	batch, keys := c.Out[0].Dims[0], c.Out[0].Dims[3]
	for i := range out {
		var counts bool
		switch entry, key := i/keys, i%keys; {
		case c.In[0].Rank() == 1: // where each entry ends, and perhaps where each starts
			counts = key < int(given[entry]) && (len(given) == batch || key >= int(given[batch+entry]))
		case len(given) < len(out):
			counts = given[entry] > 0
		default:
			counts = given[i] > 0
		}
		out[i] = fill
		if counts {
			out[i] = 0
		}
	}
	return nil
}
