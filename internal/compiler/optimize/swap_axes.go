package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// recognizeSwap finds the Transpose in what PyTorch's newer exporter makes of the keys of an attention:
// their batch axes are merged, the last two swapped, and the batch axes restored. The merging would copy.
func recognizeSwap(b *schema.Builder, n *ir.Node) {
	if n.Op != "Reshape" {
		return
	}
	swap := n.In[0].From("Transpose")
	if swap == nil || !slices.Equal(swap.Ints("perm"), []int{0, 2, 1}) || swap.In[0].From("Reshape") == nil {
		return
	}
	merge := swap.In[0].Producer
	source := merge.In[0]
	if source.Rank != 4 {
		return
	}
	merged, restored := axesNamed(merge.In[1], source), axesNamed(n.In[1], source)
	is := func(got []namedSize, axes ...int) bool {
		sizes := staticDims(source)
		return slices.EqualFunc(got, axes, func(s namedSize, axis int) bool {
			return s.axis == axis || s.size > 0 && sizes != nil && s.size == sizes[axis]
		})
	}
	if len(merged) == 3 && is(merged[1:], 2, 3) && is(restored, 0, 1, 3, 2) {
		b.Replace(n.Out[0], b.Add("Transpose", ir.Attrs{"perm": []int{0, 1, 3, 2}}, source))
	}
}

// namedSize is an element of a shape: the size of an axis of some value, or else a constant.
type namedSize struct{ axis, size int }

// axesNamed describes a shape that is made of constants and pieces of the shape of source. It is nil for any other.
func axesNamed(shape, source *ir.Value) (list []namedSize) {
	sizes, _ := shape.ConstInts()
	for _, size := range sizes {
		list = append(list, namedSize{unknown, size})
	}
	between := func(list []namedSize, start, end int) []namedSize {
		start, end = dims.ClampAxis(start, len(list)), dims.ClampAxis(end, len(list))
		return list[start:max(start, end)]
	}
	switch n := shape.Producer; {
	case n == nil:
	case n.Op == "Shape" && n.In[0] == source:
		for axis := range source.Rank {
			list = append(list, namedSize{axis, unknown})
		}
		return between(list, n.Int("start"), n.Int("end"))
	case n.Op == "Slice" && n.In[4] == nil && shape.Rank == 1:
		starts, _ := n.In[1].ConstInts()
		if ends, _ := n.In[2].ConstInts(); len(starts) == 1 && len(ends) == 1 {
			return between(axesNamed(n.In[0], source), starts[0], ends[0])
		}
	case n.Op == "Concat":
		for _, part := range n.In {
			named := axesNamed(part, source)
			if len(named) == 0 {
				return nil
			}
			list = append(list, named...)
		}
	}
	return list
}
