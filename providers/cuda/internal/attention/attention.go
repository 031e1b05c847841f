// Package attention computes softmax(Q·K)·V in one kernel, so that the scores never reach the device's memory.
package attention

//go:generate go run ../ptxgen

import (
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	operator := bind.Operator{Supports: supports, Worthwhile: true, Halves: bind.Halves{Together: []int{0, 1, 2}}}
	operator.Prepare = bind.Strided[fused]
	bind.Register(operator, schema.Internal+"Attention")
	operator.Prepare = bind.Strided[headed]
	bind.Register(operator, schema.Internal+"HeadAttention")
}

// supports leaves to the CPU a node that wants the scores.
func supports(n *ir.Node) bool {
	return n.In[0].DType() == tensor.Float32 && (len(n.Out) == 1 || n.Out[1] == nil)
}

// The inputs of ortgo.Attention that follow Q, K and V. The mask is ortgo.HeadAttention's too.
const maskInput, firstFactor, flagsInput, keyShapeInput = 3, 4, 6, 7

// arrange lays the output out as its readers prefer, if that keeps its rows dense.
func arrange(c *backend.Call) {
	if preferred := c.PreferredOrder(0); len(preferred) > 2 && preferred[len(preferred)-1] == len(preferred)-1 {
		c.Arrange(0, preferred)
	}
}

// requireRows makes an input's last axis dense, unless it is one value.
func requireRows(c *backend.Call, input int) {
	if o := c.In[input]; o != nil && o.Rank() > 0 && o.Dims[o.Rank()-1] > 1 && o.Strides[o.Rank()-1]&^1 != 0 {
		c.Require(input, nil)
	}
}

// fused is ortgo.Attention.
type fused struct {
	batch
	shape, strides []int
}

func (k *fused) Plan(c *backend.Call) error {
	p, out := &k.launch.Params, c.Out[0]
	rank, group := out.Rank(), 1
	arrange(c)
	k.begin(out.Dims[:rank-2]...)
	k.add(&p.Out, out, out.Strides...)
	for input, s := range [...]*stack{0: &p.Q, maskInput: &p.Mask, flagsInput: &p.Flags} {
		if s != nil && c.In[input] != nil {
			requireRows(c, input)
			k.strides = dims.BroadcastStrides(k.strides, c.In[input].Dims, c.In[input].Strides, rank)
			k.add(s, c.In[input], k.strides...)
		}
	}
	// Keys and values that are repeated for a group of heads are read where they lie.
	for side, in := range c.In[1:3] {
		if c.In[keyShapeInput+side] != nil && in.Rank() == 5 && in.Dims[2] > 0 && out.Dims[rank-3]%in.Dims[2] == 0 {
			group = in.Dims[2]
		}
	}
	if group > 1 {
		k.group(group)
	}
	depth := k.addSide(c, &p.K, 0, group)[1]
	keys := k.addSide(c, &p.V, 1, group)[0]
	p.Scale, p.Fill = c.Float("scale"), c.Float("fill")
	p.NaNAsZero, p.Keep, p.ChooseLast = c.Flag("nan_as_zero"), c.Flag("keep"), c.Flag("choose_last")
	return k.plan(c, out.Dims[rank-2], keys, keys, depth, out.Dims[rank-1])
}

// addSide describes the keys or the values with a row for each token, and returns the rows and the columns.
func (k *fused) addSide(c *backend.Call, s *stack, side, group int) [2]int {
	input, reshaped := 1+side, c.In[keyShapeInput+side] != nil
	transposed := side == 0 && !reshaped
	k.shape = append(k.shape[:0], c.In[input].Dims...)
	if reshaped {
		k.shape = append(k.shape[:0], c.Temp[input]...) // where the shape rule leaves it, with the keys transposed
		if side == 0 {
			swapLast(k.shape)
		}
	}
	if !transposed {
		requireRows(c, input)
	} else if in := c.In[input]; in.Strides[in.Rank()-2] != 1 && in.Dims[in.Rank()-2] > 1 {
		k.strides = k.strides[:0]
		for axis := range in.Dims {
			k.strides = append(k.strides, axis)
		}
		c.Require(input, swapLast(k.strides))
	}
	if axis := len(k.shape) - 3; group > 1 && axis >= 0 {
		within := min(k.shape[axis], group)
		k.shape[axis] /= within
		k.shape = slices.Insert(k.shape, axis+1, within)
	}
	var free bool
	k.strides, free = dims.Restride(k.strides, c.In[input].Dims, c.In[input].Strides, k.shape)
	if !free {
		c.Require(input, nil)
		k.strides = dims.Strides(k.strides, k.shape, nil)
	}
	m := k.add(s, c.In[input])
	m.strides = dims.BroadcastStrides(m.strides, k.shape, k.strides, len(k.sizes)+2)
	if transposed {
		swapLast(m.strides)
		swapLast(k.shape)
	}
	return [2]int(k.shape[len(k.shape)-2:])
}

func swapLast(values []int) []int {
	slices.Reverse(values[len(values)-2:])
	return values
}

func (k *fused) Run(c *backend.Call) error {
	k.launch.Params.Factors = [2]param.Pointer{param.Of(c.In[firstFactor]), param.Of(c.In[firstFactor+1])}
	return k.batch.Run(c)
}

// headed is ortgo.HeadAttention. Its batch axes are the batch, the key heads, and the query heads that share one.
type headed struct {
	batch
	strides []int
}

// inHeads returns the sizes and strides of an operand's batch, heads, tokens and elements.
func inHeads(o *ir.Operand, heads int) (sizes, strides [4]int) {
	if o.Rank() == 4 {
		return [4]int(o.Dims), [4]int(o.Strides)
	}
	size := o.Dims[2] / heads
	return [4]int{o.Dims[0], heads, o.Dims[1], size}, [4]int{o.Strides[0], size * o.Strides[2], o.Strides[1], o.Strides[2]}
}

func (k *headed) Plan(c *backend.Call) error {
	p := &k.launch.Params
	arrange(c)
	for input := range maskInput + 1 {
		requireRows(c, input)
	}
	q, queries := inHeads(c.In[0], c.Int("heads"))
	_, out := inHeads(c.Out[0], q[1])
	v := c.In[2].Dims
	k.begin(q[0], q[1])
	k.add(&p.Q, c.In[0], queries[:]...)
	k.add(&p.Out, c.Out[0], out[:]...)
	maskWidth := v[2]
	if mask := c.In[maskInput]; mask != nil {
		k.strides = dims.BroadcastStrides(k.strides, mask.Dims, mask.Strides, 4)
		if k.add(&p.Mask, mask, k.strides...); mask.Rank() > 0 && mask.Dims[mask.Rank()-1] != 1 {
			maskWidth = mask.Dims[mask.Rank()-1]
		}
	}
	for i, s := range [...]*stack{&p.Lengths, &p.Offsets, &p.Sinks} {
		if input := maskInput + 1 + i; c.In[input] != nil {
			var strides [4]int
			if c.Require(input, nil); c.In[input].Count() > 1 {
				strides[i/2] = 1 // along the batch, or for the sinks along the heads
			}
			k.add(s, c.In[input], strides[:]...)
		}
	}
	k.group(q[1] / v[1])
	for i, s := range [...]*stack{&p.K, &p.V} {
		strides := c.In[1+i].Strides
		k.add(s, c.In[1+i], strides[0], strides[1], 0, strides[2], strides[3])
	}
	k.setOptions(c, q[3])
	return k.plan(c, q[2], v[2], maskWidth, q[3], v[3])
}

func (k *headed) setOptions(c *backend.Call, depth int) {
	p := &k.launch.Params
	p.Scale = float32(1 / math.Sqrt(float64(max(depth, 1))))
	if c.Has("scale") {
		p.Scale = c.Float("scale")
	}
	p.Softcap, p.MaskedAsZero = c.Float("softcap"), true
	p.Window, p.Behind, p.Ahead = int64(c.Int("window")), int64(c.Int("behind")), int64(c.Int("ahead"))
	if c.Flag("causal") {
		p.Ahead = 1
	}
	if c.In[maskInput+1] != nil && p.BadLength.Site == 0 {
		p.BadLength = gpu.QueueOf(c).Fault(c, k.explainLength)
	}
}

func (k *headed) explainLength(length int64) error {
	return fmt.Errorf("a sequence has the length %d, but there are %d keys", length, k.launch.Params.Keys)
}
