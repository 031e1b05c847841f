package heads

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// The inputs of ortgo.Attention that follow Q, K, V and the mask. The shape of V follows that of K.
const (
	FirstFactorInput = 4
	FlagsInput       = 6
	KeyShapeInput    = 7
)

// RepeatedGroup returns how many query heads of an ortgo.Attention share their keys and values.
// Exporters write that as an Expand to (batch, key heads, group, tokens, size) and a Reshape that joins two axes.
func RepeatedGroup(c *ir.Call) int {
	out, group := c.Out[0].Dims, 1
	for i, in := range c.In[1:3] {
		if c.In[KeyShapeInput+i] != nil && in.Rank() == 5 && in.Dims[2] > 0 && out[len(out)-3]%in.Dims[2] == 0 {
			group = in.Dims[2]
		}
	}
	return group
}

// Repeated reads the keys or the values of an ortgo.Attention in the shape that the node gives them.
type Repeated struct {
	// Strides go along the output's batch axes, split by GroupSizes if the group is larger than 1,
	// and then along the tokens and a head's elements.
	Strides []int
	// Tokens and Size are the lengths of those last two axes.
	Tokens, Size int

	shape, reshaped []int
}

// Transposed reports whether an input has a column for each token, as the keys do unless the node reshapes them.
func Transposed(c *ir.Call, input int) bool { return input == 1 && c.In[KeyShapeInput] == nil }

// Plan describes input 1 or 2. If it returns false no strides can, and it has described a row-major copy.
func (r *Repeated) Plan(c *ir.Call, input, group int) (inPlace bool) {
	in, rank := c.In[input], c.Out[0].Rank()
	r.shape = append(r.shape[:0], in.Dims...)
	if c.In[KeyShapeInput+input-1] != nil {
		r.shape = append(r.shape[:0], c.Temp[input]...) // where the shape rule leaves it, with the keys transposed
		if input == 1 {
			swapLast(r.shape)
		}
	}
	if group > 1 {
		rank++
		if axis := len(r.shape) - 3; axis >= 0 {
			within := min(r.shape[axis], group)
			r.shape[axis] /= within
			r.shape = slices.Insert(r.shape, axis+1, within)
		}
	}
	r.reshaped, inPlace = dims.Restride(r.reshaped, in.Dims, in.Strides, r.shape)
	if !inPlace {
		r.reshaped = dims.Strides(r.reshaped, r.shape, nil)
	}
	r.Strides = dims.BroadcastStrides(r.Strides, r.shape, r.reshaped, rank)
	if Transposed(c, input) {
		swapLast(r.Strides)
		swapLast(r.shape)
	}
	r.Tokens, r.Size = r.shape[len(r.shape)-2], r.shape[len(r.shape)-1]
	return inPlace
}

func swapLast(values []int) { slices.Reverse(values[len(values)-2:]) }
