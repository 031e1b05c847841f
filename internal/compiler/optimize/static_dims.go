package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// staticDims returns the dimensions that a value has on every run, with unknown for those that may
// vary. It looks only at a Reshape that makes the value, and returns nil if there is none.
func staticDims(v *ir.Value) []int {
	n := v.From("Reshape")
	if n == nil {
		return nil
	}
	sizes := staticElements(n.In[1], new(4*highestRank))
	for i, size := range sizes {
		if size <= 0 {
			sizes[i] = unknown
		}
	}
	return sizes
}

// staticElements is the same for the elements of a shape. It is nil unless their number is known
// from so many more values.
func staticElements(v *ir.Value, visits *int) []int {
	*visits--
	if *visits < 0 || v.IsConst() && v.Const.Shape().Len() > highestRank {
		return nil
	}
	if elements, ok := v.ConstInts(); ok {
		return elements
	}
	switch n := v.Producer; {
	case n == nil:
	case n.Op == "Cast" && (n.In[0].DType() == tensor.Int32 || n.In[0].DType() == tensor.Int64) && v.DType() == tensor.Int64:
		return staticElements(n.In[0], visits)
	case n.Op == "Concat":
		var all []int
		for _, part := range n.In {
			elements := staticElements(part, visits)
			if elements == nil {
				return nil
			}
			all = append(all, elements...)
		}
		return all
	default:
		const deepest, longest = 6, 64
		if length := (rankInference{map[*ir.Value]int{}}).trace(v, deepest); length >= 0 && length <= longest {
			return slices.Repeat([]int{unknown}, length)
		}
	}
	return nil
}

// trace finds one value's length, from the few nodes above it.
func (r rankInference) trace(v *ir.Value, depth int) int {
	if _, traced := r.lengths[v]; !traced && v != nil && v.Producer != nil && v.Rank <= 1 && depth > 0 && r.length(v) == unknown {
		for _, in := range v.Producer.In {
			r.trace(in, depth-1)
		}
		r.lengths[v] = r.lengthFrom(v.Producer)
	}
	return r.length(v)
}
