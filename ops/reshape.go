package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func init() {
	schema.Register(
		schema.Def{Op: "Identity", Since: 1, Batch: batchSelects, Sig: "V:value -> V",
			Lower: func(_ *schema.Builder, n *ir.Node) []*ir.Value { return results(n.In[0]) }},
		schema.Def{Op: "Shape", Since: 1, Batch: batchMeasures, Sig: "any -> int64", ShapeOnly: true,
			Attrs: schema.Attrs{"start": 0, "end": math.MaxInt}, Shape: shapeShape},
		schema.Def{Op: "Size", Since: 1, Batch: batchMeasures, Sig: "any -> int64", ShapeOnly: true,
			Shape: func(c *ir.Call) error { c.Out[0].SetDims(); return nil }},
		schema.Def{Op: "Reshape", Since: 1, Sig: "T:any -> T", Lower: attributeAsInput("shape"),
			Attrs: schema.Attrs{"shape": schema.Required[[]int](), "consumed_inputs": schema.Optional[[]int]()}},
		schema.Def{Op: "Reshape", Since: 5, Batch: &schema.Batching{Selects: true, Reshapes: true, SizeInput: 1},
			Sig: "T:any int64! -> T", View: true,
			Attrs: schema.Attrs{"allowzero": schema.OneOf(0, 1)}, Shape: reshapeShape},
		schema.Def{Op: "Flatten", Since: 1, Batch: &schema.Batching{Reshapes: true}, Sig: "T:any -> T", View: true, Attrs: schema.Attrs{"axis": 1}, Shape: flattenShape},
		schema.Def{Op: "Squeeze", Since: 1, Sig: "T:any -> T", Lower: attributeAsInput("axes"),
			Attrs: schema.Attrs{"axes": schema.Optional[[]int]()}},
		schema.Def{Op: "Squeeze", Since: 13, Batch: batchReshapes, Sig: "T:any int64?! -> T", View: true, Shape: squeezeShape},
		schema.Def{Op: "Unsqueeze", Since: 1, Sig: "T:any -> T", Lower: attributeAsInput("axes"),
			Attrs: schema.Attrs{"axes": schema.Required[[]int]()}},
		schema.Def{Op: "Unsqueeze", Since: 13, Batch: batchReshapes, Sig: "T:any int64! -> T", View: true, Shape: unsqueezeShape},
		schema.Def{Op: "Transpose", Since: 1, Batch: schema.AnyAxis, Sig: "T:any -> T", View: true, Check: checkPerm, Shape: transposeShape,
			Attrs: schema.Attrs{"perm": schema.Optional[[]int]()}},
		schema.Def{Op: "Expand", Since: 8, Batch: &schema.Batching{SizeInput: 1}, Sig: "T:any int64! -> T", View: true, Grows: true, Shape: expandShape},
	)
}

// attributeAsInput lowers an old version to the newest, which takes a list as its second input.
func attributeAsInput(name string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		var list *ir.Value
		if n.Has(name) {
			list = b.Ints(n.Ints(name)...)
		}
		return results(b.Add(n.Op, nil, n.In[0], list))
	}
}

func shapeShape(c *ir.Call) error {
	rank := c.In[0].Rank()
	c.Out[0].SetDims(max(dims.ClampAxis(c.Int("end"), rank)-dims.ClampAxis(c.Int("start"), rank), 0))
	return nil
}

func reshapeShape(c *ir.Call) (err error) {
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	c.Out[0].Dims, err = dims.Reshape(c.Out[0].Dims, c.In[0].Dims, c.Temp[0], c.Flag("allowzero"))
	return err
}

func flattenShape(c *ir.Call) error {
	in, axis := c.In[0].Dims, c.Int("axis")
	if axis < -len(in) || axis > len(in) {
		return fmt.Errorf("axis %d is out of range for rank %d", axis, len(in))
	}
	axis = dims.ClampAxis(axis, len(in))
	c.Out[0].SetDims(dims.Count(in[:axis]), dims.Count(in[axis:]))
	return nil
}

func squeezeShape(c *ir.Call) error {
	in, out := c.In[0], c.Out[0]
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	axes := c.Temp[0]
	if err := dims.Axes(axes, in.Rank()); err != nil {
		return err
	}
	out.SetDims()
	for axis, d := range in.Dims {
		named := slices.Contains(axes, axis)
		if named && d != 1 {
			return fmt.Errorf("axis %d has size %d, not 1", axis, d)
		}
		if !named && (len(axes) > 0 || d != 1) {
			out.Dims = append(out.Dims, d)
		}
	}
	return nil
}

func unsqueezeShape(c *ir.Call) error {
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	axes, out := c.Temp[0], c.Out[0]
	if err := dims.Axes(axes, c.In[0].Rank()+len(axes)); err != nil {
		return err
	}
	slices.Sort(axes)
	out.SetDims(c.In[0].Dims...)
	for _, axis := range axes {
		out.Dims = slices.Insert(out.Dims, axis, 1)
	}
	return nil
}

func checkPerm(n *ir.Node) error {
	perm := n.Ints("perm")
	if !dims.IsPermutation(perm) {
		return fmt.Errorf("perm %v is not a permutation", perm[:min(len(perm), 100)])
	}
	if rank := n.In[0].Rank; perm != nil && rank != ir.UnknownRank && len(perm) != rank {
		return fmt.Errorf("perm has %d axes, but the input has %d", len(perm), rank)
	}
	return nil
}

func transposeShape(c *ir.Call) error {
	perm := c.Ints("perm")
	if perm != nil && len(perm) != c.In[0].Rank() {
		return fmt.Errorf("perm %v does not fit rank %d", perm, c.In[0].Rank())
	}
	c.Out[0].Dims = dims.Transpose(c.Out[0].Dims, c.In[0].Dims, perm)
	return nil
}

func expandShape(c *ir.Call) (err error) {
	if c.In[1].Rank() > 1 {
		return errors.New("the shape must be a vector")
	}
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	c.Out[0].Dims, err = dims.Broadcast(c.Out[0].Dims, c.In[0].Dims, c.Temp[0])
	return err
}
