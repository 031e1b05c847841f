package ops

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	axis := schema.Attrs{"axis": 0}
	reduction := schema.Attrs{"reduction": schema.OneOf("none", "add", "mul", "max", "min")}
	withMean := schema.Attrs{"reduction": schema.OneOf("none", "add", "mul", "max", "min", "mean")}
	schema.Register(
		schema.Def{Op: "Gather", Since: 1, Batch: &schema.Batching{Selects: true, Mixes: gatherMixes},
			Sig: "T:any index -> T", Attrs: axis, Shape: gatherShape},
		schema.Def{Op: "GatherElements", Since: 11, Batch: batchByElements, Sig: "T:any index -> T", Attrs: axis, Shape: gatherElementsShape},
		schema.Def{Op: "GatherND", Since: 11, Batch: &schema.Batching{Mixes: gatherNDMixes}, Sig: "T:any index -> T", Attrs: schema.Attrs{"batch_dims": 0},
			Shape: func(c *ir.Call) (err error) { c.Out[0].Dims, err = slicesAtTuples(c.Out[0].Dims, c); return err }},
		schema.Def{Op: "Scatter", Since: 9, Sig: "T:any index T -> T", Attrs: axis,
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				return results(b.Add("ScatterElements", n.Attrs, n.In...))
			}},
		schema.Def{Op: "ScatterElements", Since: 11, Batch: batchByElements, Sig: "T:any index T -> T", Attrs: axis.With(reduction),
			Check: checkScatterReduction, Shape: scatterElementsShape},
		schema.Def{Op: "ScatterND", Since: 11, Sig: "T:any index T -> T", Attrs: reduction,
			Check: checkScatterReduction, Shape: scatterNDShape},
		schema.Def{Op: "ScatterElements", Since: 29, Batch: batchByElements, Sig: "T:any index T -> T", Attrs: axis.With(withMean),
			Check: checkScatterReduction, Lower: lowerScatterMean("GatherElements"), Shape: scatterElementsShape},
		schema.Def{Op: "ScatterND", Since: 29, Sig: "T:any index T -> T", Attrs: withMean,
			Check: checkScatterReduction, Lower: lowerScatterMean("GatherND"), Shape: scatterNDShape},
		schema.Def{Op: "TensorScatter", Since: 24, Sig: "T:any T int64? -> T", Shape: tensorScatterShape,
			Attrs: schema.Attrs{"axis": -2, "mode": schema.OneOf("linear", "circular")}},
		schema.Def{Op: "ReverseSequence", Since: 10, Sig: "T:any int64 -> T", Check: checkReverseSequence, Shape: reverseSequenceShape,
			Attrs: schema.Attrs{"batch_axis": schema.OneOf(1, 0), "time_axis": schema.OneOf(0, 1)}},
		schema.Def{Op: "Compress", Since: 9, Sig: "T:any bool -> T", Attrs: schema.Attrs{"axis": schema.Optional[int]()}},
		schema.Def{Op: "NonZero", Since: 9, Sig: "num|bool|string|complex64|complex128 -> int64"},
		schema.Def{Op: "Unique", Since: 11, Sig: "T:num|bool|string|complex64|complex128 -> T int64? int64? int64?",
			Attrs: schema.Attrs{"axis": schema.Optional[int](), "sorted": schema.OneOf(1, 0)}},
	)
}

func gatherShape(c *ir.Call) error {
	data, out := c.In[0].Dims, c.Out[0]
	axis, err := dims.Axis(c.Int("axis"), len(data))
	if err != nil {
		return err
	}
	out.Dims = append(append(append(out.Dims[:0], data[:axis]...), c.In[1].Dims...), data[axis+1:]...)
	return nil
}

// checkElementIndices makes sure that each index stands at a place that the data has too.
func checkElementIndices(c *ir.Call) error {
	data, indices := c.In[0].Dims, c.In[1].Dims
	axis, err := dims.Axis(c.Int("axis"), len(data))
	if err != nil {
		return err
	}
	if len(indices) != len(data) {
		return errors.New("the indices must have the rank of the data")
	}
	for i, d := range indices {
		if i != axis && d > data[i] {
			return fmt.Errorf("the indices are longer than the data along axis %d", i)
		}
	}
	return nil
}

func gatherElementsShape(c *ir.Call) error {
	c.Out[0].SetDims(c.In[1].Dims...)
	return checkElementIndices(c)
}

func scatterElementsShape(c *ir.Call) error {
	if !slices.Equal(c.In[1].Dims, c.In[2].Dims) {
		return errors.New("the updates must have the shape of the indices")
	}
	c.Out[0].SetDims(c.In[0].Dims...)
	return checkElementIndices(c)
}

// slicesAtTuples returns the shape of all that the index tuples of GatherND or ScatterND point to.
func slicesAtTuples(dst []int, c *ir.Call) ([]int, error) {
	data, indices, batch := c.In[0].Dims, c.In[1].Dims, c.Int("batch_dims")
	if batch < 0 || batch >= min(len(data), len(indices)) {
		return dst, fmt.Errorf("the data and the indices must have more axes than the %d of the batch", batch)
	}
	if !slices.Equal(data[:batch], indices[:batch]) {
		return dst, fmt.Errorf("the data and the indices differ in their %d batch axes", batch)
	}
	last := len(indices) - 1
	if indices[last] > len(data)-batch {
		return dst, fmt.Errorf("tuples of %d indices are too long for %d axes", indices[last], len(data)-batch)
	}
	return append(append(dst[:0], indices[:last]...), data[batch+indices[last]:]...), nil
}

func scatterNDShape(c *ir.Call) (err error) {
	c.Temp[0], err = slicesAtTuples(c.Temp[0], c)
	if err != nil {
		return err
	}
	if !slices.Equal(c.Temp[0], c.In[2].Dims) {
		return fmt.Errorf("the updates must have shape %v", c.Temp[0])
	}
	return likeInput(c)
}

func checkScatterReduction(n *ir.Node) error {
	reduction := n.Text("reduction")
	switch dtype := n.In[0].DType(); {
	case reduction == "none":
	case dtype == tensor.String || dtype > tensor.BFloat16,
		(dtype == tensor.Complex64 || dtype == tensor.Complex128) && reduction != "add" && reduction != "mul",
		dtype == tensor.Bool && reduction == "mean":
		return fmt.Errorf("reduction %q is not defined for %v", reduction, dtype)
	}
	return nil
}

// lowerScatterMean divides each term by the size of its group before adding them up, so that no sum
// overflows. Integers add up their remainders apart. The gather is the one that undoes the scatter.
func lowerScatterMean(gather string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		if n.Text("reduction") != "mean" {
			return nil
		}
		dtype, indices := n.In[0].DType(), n.In[1]
		wide := map[elements.Class]tensor.DType{
			elements.Float: tensor.Float64, elements.Signed: tensor.Int64, elements.Unsigned: tensor.Uint64,
		}[elements.ClassOf(dtype)]
		data, updates := b.Cast(n.In[0], wide), b.Cast(n.In[2], wide)
		adding, placing := maps.Clone(n.Attrs), maps.Clone(n.Attrs)
		adding["reduction"] = "add"
		delete(placing, "reduction")
		ones := func(like *ir.Value) *ir.Value {
			return b.Add("Expand", nil, b.Scalar(wide, 1), b.Add("Shape", nil, like))
		}
		counts := b.Add(n.Op, adding, ones(data), indices, ones(updates))
		updateCounts := b.Add(gather, placing, counts, indices)
		sumOf := func(op string, attrs ir.Attrs) *ir.Value {
			return b.Add(n.Op, adding, b.Add(op, attrs, data, counts), indices, b.Add(op, attrs, updates, updateCounts))
		}
		mean := sumOf("Div", nil)
		if wide != tensor.Float64 {
			rest := sumOf("Mod", ir.Attrs{"fmod": 1})
			floored := b.Add("Sub", nil, rest, b.Add("Mod", nil, rest, counts))
			mean = b.Add("Add", nil, mean, b.Add("Div", nil, floored, counts))
		}
		return results(b.Cast(mean, dtype))
	}
}

func tensorScatterShape(c *ir.Call) error {
	cache, update := c.In[0].Dims, c.In[1].Dims
	axis, err := dims.Axis(c.Int("axis"), len(cache))
	switch {
	case err != nil:
		return err
	case axis == 0:
		return errors.New("the sequence axis cannot be the batch axis")
	case !sameButForAxis(cache, update, axis) || update[axis] > cache[axis]:
		return fmt.Errorf("the update must have the cache's shape, or be shorter along axis %d", axis)
	case c.In[2] != nil && !slices.Equal(c.In[2].Dims, cache[:1]):
		return errors.New("there must be one write index for each sample of the batch")
	}
	return likeInput(c)
}

func checkReverseSequence(n *ir.Node) error {
	if n.Int("batch_axis") == n.Int("time_axis") {
		return errors.New("batch_axis and time_axis must differ")
	}
	return nil
}

func reverseSequenceShape(c *ir.Call) error {
	if c.In[0].Rank() < 2 {
		return errors.New("the input must have at least 2 axes")
	}
	if lengths := c.In[1]; lengths.Rank() != 1 || lengths.Dims[0] != c.In[0].Dims[c.Int("batch_axis")] {
		return errors.New("there must be one length for each sequence of the batch")
	}
	return likeInput(c)
}
