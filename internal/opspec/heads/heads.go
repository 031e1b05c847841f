// Package heads lays out the heads of attention as strides, for the kernels of every provider.
//
// Several query heads may share one head of keys and values, as in grouped-query attention. Nothing is repeated
// for that: the axis of heads is split in two, and the keys and values get a stride of 0 along the inner one.
package heads

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// The inputs of ortgo.HeadAttention that follow Q, K and V.
const (
	MaskInput = iota + 3
	LengthsInput
	OffsetsInput
	SinksInput
	// ortgo.PagedAttention has these too.
	PagedFlagsInput
	PagedFactorsInput
)

// Split returns the sizes and strides of an operand's batch, heads, tokens and elements.
// heads is needed only if it has them joined.
func Split(o *ir.Operand, heads int) (sizes, strides [4]int) {
	if o.Rank() == 4 {
		return [4]int(o.Dims), [4]int(o.Strides)
	}
	size := o.Dims[2] / heads
	return [4]int{o.Dims[0], heads, o.Dims[1], size}, [4]int{o.Strides[0], size * o.Strides[2], o.Strides[1], o.Strides[2]}
}

// GroupStrides splits the axis of heads, which is the third from the end, into groups and the heads of one.
func GroupStrides(strides []int, group int) []int {
	axis := len(strides) - 3
	return slices.Insert(strides, axis, group*strides[axis])
}

// GroupSizes does the same for the sizes of the batch axes, the last of which is the heads.
func GroupSizes(batch []int, group int) []int {
	batch[len(batch)-1] /= group
	return append(batch, group)
}

// Layout describes the operands of ortgo.HeadAttention.
type Layout struct {
	// Batch has the sizes of the batch, the key heads, and the query heads that share one.
	Batch [3]int
	// In and Out have each operand's strides along those axes, and then along its rows and columns.
	// Keys and values have a row for each token.
	In  [SinksInput + 1][5]int
	Out [2][5]int
	// Depth is the size of a head of queries or keys, and Width that of a head of values.
	Queries, Keys, Depth, Width int
	// MaskWidth is how many keys the mask covers.
	MaskWidth int
	Scale     float64
}

// MaskStrides returns those of an operand that is broadcast to the scores, as a Layout has them.
func MaskStrides(mask *ir.Operand, group int) (strides [5]int) {
	return [5]int(GroupStrides(dims.BroadcastStrides(strides[:0], mask.Dims, mask.Strides, 4), group))
}

// Of reads the strides that a call's operands have now. The lengths, offsets and sinks must be dense.
func Of(c *ir.Call) (l Layout) {
	q, queries := Split(c.In[0], c.Int("heads"))
	_, out := Split(c.Out[0], q[1])
	v := c.In[2].Dims
	group := q[1] / v[1]
	grouped := func(s [4]int) (strides [5]int) { return [5]int(GroupStrides(append(strides[:0], s[:]...), group)) }
	shared := func(s []int) [5]int { return [5]int{s[0], s[1], 0, s[2], s[3]} }

	l.Batch = [3]int{q[0], v[1], group}
	l.Queries, l.Depth, l.Keys, l.Width, l.MaskWidth = q[2], q[3], v[2], v[3], v[2]
	l.In[0], l.In[1], l.In[2], l.Out[0] = grouped(queries), shared(c.In[1].Strides), shared(c.In[2].Strides), grouped(out)
	if mask := c.In[MaskInput]; mask != nil {
		l.In[MaskInput] = MaskStrides(mask, group)
		if mask.Rank() > 0 && mask.Dims[mask.Rank()-1] != 1 {
			l.MaskWidth = mask.Dims[mask.Rank()-1]
		}
	}
	// The lengths and the offsets go along the batch, and the sinks along the heads, unless one value serves all.
	for i, strides := range [...][4]int{{0: 1}, {0: 1}, {1: 1}} {
		if in := c.In[LengthsInput+i]; in != nil && in.Count() > 1 {
			l.In[LengthsInput+i] = grouped(strides)
		}
	}
	if len(c.Out) > 1 && c.Out[1] != nil {
		l.Out[1] = grouped([4]int(c.Out[1].Strides))
	}
	l.Scale = 1 / math.Sqrt(float64(max(l.Depth, 1)))
	if c.Has("scale") {
		l.Scale = float64(c.Float("scale"))
	}
	return l
}
