package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func init() {
	const summable = "float|index|uint32|uint64"
	keepdims := schema.Attrs{"keepdims": schema.OneOf(1, 0)}
	for _, name := range []string{"Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"} {
		op, types, axesAsInput := "Reduce"+name, summable, 18
		switch name {
		case "Sum":
			axesAsInput = 13
		case "Max", "Min":
			types += "|int8|uint8|bool"
		}
		schema.Register(
			schema.Def{Op: op, Since: 1, Sig: "T:" + types + " -> T", Lower: lowerReduce,
				Attrs: keepdims.With(schema.Attrs{"axes": schema.Optional[[]int]()})},
			schema.Def{Op: op, Since: axesAsInput, Batch: schema.AnyAxis, Sig: "T:" + types + " int64?! -> T", Shape: reduceShape,
				Attrs: keepdims.With(schema.Attrs{"noop_with_empty_axes": schema.OneOf(0, 1)})},
		)
	}
	for _, op := range []string{"ArgMax", "ArgMin"} {
		schema.Register(schema.Def{Op: op, Since: 1, Batch: schema.AnyAxis, Sig: "num -> int64", Shape: argShape,
			Attrs: keepdims.With(schema.Attrs{"axis": 0, "select_last_index": schema.OneOf(0, 1)})})
	}
	for op, since := range map[string]int{"CumSum": 11, "CumProd": 26} {
		schema.Register(schema.Def{Op: op, Since: since, Sig: "T:" + summable + " index! -> T", Shape: cumulativeShape,
			Batch: &schema.Batching{Settings: []int{1}, Mixes: func(r schema.RowAxis) bool { return slices.ContainsFunc(r.Setting(1), r.Is) }},
			Attrs: schema.Attrs{"exclusive": schema.OneOf(0, 1), "reverse": schema.OneOf(0, 1)}})
	}
	schema.Register(
		schema.Def{Op: "LogCumSumExp", Since: 29, Sig: "T:float -> T", Attrs: schema.Attrs{"axis": 0}, Shape: alongAxisShape},
		schema.Def{Op: "TopK", Since: 1, Sig: "T:num -> T int64", Attrs: schema.Attrs{"axis": -1, "k": schema.Required[int]()},
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				return b.AddN("TopK", ir.Attrs{"axis": n.Int("axis")}, 2, n.In[0], b.Ints(n.Int("k")))
			}},
		schema.Def{Op: "TopK", Since: 10, Batch: batchAlongAxis, Sig: "T:num int64! -> T int64", Shape: topShape,
			Attrs: schema.Attrs{"axis": -1, "largest": schema.OneOf(1, 0), "sorted": schema.OneOf(1, 0)}},
	)
}

func lowerReduce(b *schema.Builder, n *ir.Node) []*ir.Value {
	var axes *ir.Value
	if len(n.Ints("axes")) > 0 {
		axes = b.Ints(n.Ints("axes")...)
	}
	return results(b.Add(n.Op, ir.Attrs{"keepdims": n.Int("keepdims")}, n.In[0], axes))
}

func reduceShape(c *ir.Call) error {
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	if len(c.Temp[0]) == 0 && !c.Flag("noop_with_empty_axes") {
		for axis := range c.In[0].Dims {
			c.Temp[0] = append(c.Temp[0], axis)
		}
	}
	for i, axis := range c.Temp[0] {
		var err error
		c.Temp[0][i], err = dims.Axis(axis, c.In[0].Rank())
		if err != nil {
			return err
		}
	}
	setReducedDims(c.Out[0], c.In[0].Dims, c.Temp[0], c.Flag("keepdims"))
	return nil
}

func setReducedDims(out *ir.Operand, in, axes []int, keep bool) {
	out.SetDims()
	for axis, d := range in {
		if !slices.Contains(axes, axis) {
			out.Dims = append(out.Dims, d)
		} else if keep {
			out.Dims = append(out.Dims, 1)
		}
	}
}

func argShape(c *ir.Call) error {
	axis, err := dims.Axis(c.Int("axis"), c.In[0].Rank())
	if err != nil {
		return err
	}
	setReducedDims(c.Out[0], c.In[0].Dims, []int{axis}, c.Flag("keepdims"))
	if c.In[0].Dims[axis] == 0 && c.Out[0].Count() > 0 {
		return fmt.Errorf("axis %d has no element to choose", axis)
	}
	return nil
}

func cumulativeShape(c *ir.Call) error {
	if c.In[1].Count() != 1 {
		return errors.New("the axis must be a single number")
	}
	if _, err := dims.Axis(c.In[1].Int(0), c.In[0].Rank()); err != nil {
		return err
	}
	return likeInput(c)
}

func topShape(c *ir.Call) error {
	axis, err := dims.Axis(c.Int("axis"), c.In[0].Rank())
	if err != nil {
		return err
	}
	if c.In[1].Count() != 1 {
		return errors.New("k must be a single number")
	}
	k := c.In[1].Int(0)
	if k < 0 || k > c.In[0].Dims[axis] {
		return fmt.Errorf("k is %d, but axis %d has %d elements", k, axis, c.In[0].Dims[axis])
	}
	for _, out := range c.Out {
		out.SetDims(c.In[0].Dims...)
		out.Dims[axis] = k
	}
	return nil
}
