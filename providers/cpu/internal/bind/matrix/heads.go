package matrix

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/heads"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

type view struct{ strides []int }

// Run is never called, since the only output is a view.
func (*view) Run(*backend.Call) error { return nil }

type splitHeads struct{ view }

func (k *splitHeads) Plan(c *backend.Call) error {
	_, strides := heads.Split(c.In[0], c.Int("heads"))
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
	batch [3]int
}

func (k *headAttention[F]) inputs() [7]*matmul.Stack {
	return [...]*matmul.Stack{&k.Q, &k.K, &k.V, &k.Mask, &k.Lengths, &k.Offsets, &k.Sinks}
}

// planHeads asks for the layouts that the kernels can read.
func planHeads(c *backend.Call) heads.Layout {
	requireRows(c, 0, false)
	requireForwards(c, 1)
	requireForwards(c, 2)
	arrangeRows(c)
	if c.In[heads.MaskInput] != nil {
		requireMask(c, heads.MaskInput)
	}
	for input := heads.LengthsInput; input <= heads.SinksInput; input++ {
		c.Require(input, nil)
	}
	return heads.Of(&c.Call)
}

func (k *headAttention[F]) Plan(c *backend.Call) error {
	l := planHeads(c)
	for i, s := range k.inputs() {
		s.Strides = append(s.Strides[:0], l.In[i][:]...)
	}
	transpose(&k.K)
	k.Out.Strides, k.Scores.Strides = append(k.Out.Strides[:0], l.Out[0][:]...), append(k.Scores.Strides[:0], l.Out[1][:]...)
	k.Queries, k.Depth, k.Keys, k.Width, k.MaskWidth, k.Scale = l.Queries, l.Depth, l.Keys, l.Width, l.MaskWidth, l.Scale
	k.Softcap, k.Causal, k.Hidden, k.MaskedAsZero = float64(c.Float("softcap")), c.Flag("causal"), float64(c.Float("hidden")), true
	k.Behind, k.Ahead, k.Stage = c.Int("behind"), c.Int("ahead"), matmul.Stage(c.Int("stage"))
	k.batch = l.Batch
	k.Set(k.batch[:], &k.K)
	k.Precision = c.Precision
	k.Prepare(c.Team)
	return nil
}

func (k *headAttention[F]) Run(c *backend.Call) error {
	for _, length := range ir.Data[int64](c.In[heads.LengthsInput]) {
		if length < 0 || length > int64(k.Keys) {
			return fmt.Errorf("a sequence has the length %d, but there are %d keys", length, k.Keys)
		}
	}
	for i, s := range k.inputs() {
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
			counts = key < int(given[entry]) && (len(given) != 2*batch || key >= int(given[batch+entry]))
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

func writeCausalOffset(c *backend.Call) error {
	ir.Data[int64](c.Out[0])[0] = c.In[2].Int64(0) - c.In[0].Int64(0)
	return nil
}
