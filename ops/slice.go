package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/region"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	list := schema.Optional[[]int]()
	schema.Register(
		schema.Def{Op: "Slice", Since: 1, Sig: "T:any -> T", Lower: lowerSlice1,
			Attrs: schema.Attrs{"starts": schema.Required[[]int](), "ends": schema.Required[[]int](), "axes": list}},
		schema.Def{Op: "Slice", Since: 10, Batch: &schema.Batching{Selects: true, SizeInput: 2, Mixes: sliceMixes, Settings: []int{3, 4}},
			Sig: "T:any index! index! index?! index?! -> T", View: true,
			Shape: func(c *ir.Call) error { _, _, err := region.Slice(c); return err }},
		schema.Def{Op: "Split", Since: 1, Sig: "T:any num? -> T T*", Attrs: schema.Attrs{"axis": 0, "split": list}, Lower: lowerOldSplit},
		schema.Def{Op: "Split", Since: 13, Sig: "T:any int64?! -> T T*", View: true, Attrs: schema.Attrs{"axis": 0}, Shape: splitShape},
		schema.Def{Op: "Split", Since: 18, Batch: batchSelects, Sig: "T:any int64?! -> T T*", View: true, Check: checkSplit, Shape: splitShape,
			Attrs: schema.Attrs{"axis": 0, "num_outputs": schema.Optional[int]()}},
		schema.Def{Op: "Concat", Since: 1, Sig: "T:any T* -> T", Attrs: schema.Attrs{"axis": 1}, Shape: concatShape},
		schema.Def{Op: "Concat", Since: 4, Batch: batchSelects, Sig: "T:any T* -> T", Attrs: schema.Attrs{"axis": schema.Required[int]()}, Shape: concatShape},
	)
}

func lowerSlice1(b *schema.Builder, n *ir.Node) []*ir.Value {
	var axes *ir.Value
	if n.Has("axes") {
		axes = b.Ints(n.Ints("axes")...)
	}
	return results(b.Add("Slice", nil, n.In[0], b.Ints(n.Ints("starts")...), b.Ints(n.Ints("ends")...), axes))
}

func lowerOldSplit(b *schema.Builder, n *ir.Node) []*ir.Value {
	var sizes *ir.Value
	switch {
	case n.In[1] != nil && n.Has("split"):
		return b.Failf("it has split both as an input and as an attribute")
	case n.In[1] != nil:
		sizes = b.Cast(n.In[1], tensor.Int64)
	case n.Has("split"):
		sizes = b.Ints(n.Ints("split")...)
	}
	return b.AddN("Split", ir.Attrs{"axis": n.Int("axis")}, len(n.Out), n.In[0], sizes)
}

func checkSplit(n *ir.Node) error {
	switch {
	case !n.Has("num_outputs"):
	case n.In[1] != nil:
		return errors.New("it has both num_outputs and the input split")
	case n.Int("num_outputs") != len(n.Out):
		return fmt.Errorf("num_outputs is %d, but it has %d outputs", n.Int("num_outputs"), len(n.Out))
	}
	return nil
}

func splitShape(c *ir.Call) error {
	in, parts := c.In[0], len(c.Out)
	axis, err := dims.Axis(c.Int("axis"), in.Rank())
	if err != nil {
		return err
	}
	sizes, whole := c.In[1].Ints(c.Temp[0]), in.Dims[axis]
	if len(sizes) == 0 {
		if whole%parts != 0 && !c.Has("num_outputs") {
			return fmt.Errorf("axis %d of size %d does not split into %d equal parts", axis, whole, parts)
		}
		each := (whole + parts - 1) / parts
		for i := range parts {
			sizes = append(sizes, min(each, max(whole-i*each, 0)))
		}
	}
	c.Temp[0] = sizes
	left := whole
	for i := 0; i < len(sizes) && left >= 0; i++ {
		left -= min(max(sizes[i], 0), whole+1)
	}
	if len(sizes) != parts || left != 0 || slices.Min(sizes) < 0 {
		return fmt.Errorf("sizes %v do not split axis %d of size %d into %d parts", sizes, axis, whole, parts)
	}
	for i, out := range c.Out {
		out.SetDims(in.Dims...)
		out.Dims[axis] = sizes[i]
	}
	return nil
}

// sameButForAxis reports whether two shapes differ along one axis at most.
func sameButForAxis(a, b []int, axis int) bool {
	return len(a) == len(b) && slices.Equal(a[:axis], b[:axis]) && slices.Equal(a[axis+1:], b[axis+1:])
}

func concatShape(c *ir.Call) error {
	// PyTorch lets a tensor of shape [0] join any other, and its exporter keeps such nodes.
	counts := func(in *ir.Operand) bool { return in.Rank() != 1 || in.Dims[0] != 0 }
	first, out := c.In[max(slices.IndexFunc(c.In, counts), 0)], c.Out[0]
	axis, err := dims.Axis(c.Int("axis"), first.Rank())
	if err != nil {
		return err
	}
	out.SetDims(first.Dims...)
	out.Dims[axis] = 0
	for i, in := range c.In {
		if !counts(in) {
			continue
		}
		if !sameButForAxis(first.Dims, in.Dims, axis) {
			return fmt.Errorf("input %d has shape %v, which does not join %v along axis %d", i, in.Dims, first.Dims, axis)
		}
		out.Dims[axis] += in.Dims[axis]
		if out.Dims[axis] > math.MaxInt/2 {
			return errors.New("the result has too many elements")
		}
	}
	return nil
}
