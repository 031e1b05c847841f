package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// foldShapeLength makes a constant of the length of a shape whose rank is known.
func foldShapeLength(z *shapeInference, b *schema.Builder, n *ir.Node) {
	if n.Op == "Shape" && n.In[0].Rank == 1 && n.Int("start") == 0 && n.Int("end") > 0 && z.elements(n.In[0]) != nil {
		b.Replace(n.Out[0], b.Ints(len(z.elements(n.In[0]))))
	}
}

// A decoder repeats the arithmetic of its shapes for every token, so it pays to have less of it.
func shortenShapeArithmetic(z *shapeInference, b *schema.Builder, n *ir.Node) {
	switch n.Op {
	case "Reshape":
		if target, _ := n.In[1].ConstInts(); n.In[0].Rank == 1 && slices.Equal(target, []int{-1}) {
			b.Replace(n.Out[0], n.In[0])
		}
	case "Gather":
		readShapeBeforeConcat(b, n)
	case "Where":
		dropTestForNegatives(z, b, n)
	case "Unsqueeze":
		if of, axis := dimensionOf(n.In[0]); of != nil && n.Out[0].Rank == 1 {
			b.Replace(n.Out[0], b.Add("Shape", ir.Attrs{"start": axis, "end": axis + 1}, of))
		}
	}
}

// dropTestForNegatives removes Where(shape == -1, 1, shape), which PyTorch writes before an Expand.
func dropTestForNegatives(z *shapeInference, b *schema.Builder, n *ir.Node) {
	test, shape := n.In[0].From("Equal"), n.In[2]
	if test == nil || test.In[0] != shape || shape.Rank != 1 || z.elements(shape) == nil {
		return
	}
	sizes, sought := z.elements(shape), z.elements(test.In[1])
	fits := func(v *ir.Value) bool { return v.IsConst() && slices.Equal(v.ConstDims(), []int{len(sizes)}) }
	if fits(test.In[1]) && fits(n.In[1]) && !slices.ContainsFunc(sizes, func(s size) bool { return !(s.factor >= 0) }) &&
		!slices.ContainsFunc(sought, func(s size) bool { return s.factor >= 0 }) {
		b.Replace(n.Out[0], shape)
	}
}

// dimensionOf returns the value and the axis that a scalar is the dimension of, or nil.
func dimensionOf(v *ir.Value) (of *ir.Value, axis int) {
	gather := v.From("Gather")
	if gather == nil || gather.In[1].Rank != 0 {
		return nil, 0
	}
	shape := gather.In[0].From("Shape")
	index, ok := gather.In[1].Scalar()
	if shape == nil || !ok || shape.In[0].Rank < 0 || shape.Int("start") != 0 || shape.Int("end") < shape.In[0].Rank {
		return nil, 0
	}
	axis, err := dims.Axis(int(index), shape.In[0].Rank)
	if err != nil {
		return nil, 0
	}
	return shape.In[0], axis
}

// readShapeBeforeConcat reads the dimensions of a cache that do not grow from its new part, whose shape stays the same.
func readShapeBeforeConcat(b *schema.Builder, n *ir.Node) {
	whole, axis := dimensionOf(n.Out[0])
	concat := whole.From("Concat")
	if concat == nil {
		return
	}
	part := concat.In[len(concat.In)-1]
	if along, err := dims.Axis(concat.Int("axis"), whole.Rank); err == nil && along != axis && part.Rank == whole.Rank {
		b.Replace(n.Out[0], b.Add("Gather", nil, b.Add("Shape", nil, part), n.In[1]))
	}
}
