package ops

import (
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/region"
)

func init() {
	oldPad := schema.Attrs{"mode": schema.OneOf("constant", "reflect", "edge"), "value": 0.0}
	blocks := schema.Attrs{"blocksize": schema.Required[int](), "mode": schema.OneOf("DCR", "CRD")}
	schema.Register(
		schema.Def{Op: "Pad", Since: 1, Sig: "T:num -> T", Lower: lowerOldPad("paddings"),
			Attrs: oldPad.With(schema.Attrs{"paddings": schema.Required[[]int]()})},
		schema.Def{Op: "Pad", Since: 2, Sig: "T:num -> T", Lower: lowerOldPad("pads"),
			Attrs: oldPad.With(schema.Attrs{"pads": schema.Required[[]int]()})},
		schema.Def{Op: "Pad", Since: 11, Batch: &schema.Batching{Mixes: padMixes, Settings: []int{1}},
			Sig: "T:any int64! T? index?! -> T", Grows: true,
			Attrs: schema.Attrs{"mode": schema.OneOf("constant", "reflect", "edge", "wrap")},
			Shape: func(c *ir.Call) error { _, err := region.Pad(c); return err }},
		schema.Def{Op: "CenterCropPad", Since: 18, Sig: "T:any index! -> T", Grows: true,
			Attrs: schema.Attrs{"axes": schema.Optional[[]int]()},
			Shape: func(c *ir.Call) error { _, err := region.CenterCropPad(c); return err }},
		schema.Def{Op: "Tile", Since: 1, Sig: "T:any num! num! -> T", Grows: true, Shape: tileAxisShape},
		schema.Def{Op: "Tile", Since: 6, Batch: &schema.Batching{SizeInput: 1}, Sig: "T:any int64! -> T", Grows: true, Shape: tileShape},
		schema.Def{Op: "DepthToSpace", Since: 1, Batch: schema.FirstAxis, Sig: "T:any -> T", Attrs: blocks, Check: checkBlockSize, Shape: depthToSpaceShape},
		schema.Def{Op: "SpaceToDepth", Since: 1, Batch: schema.FirstAxis, Sig: "T:any -> T", Attrs: blocks, Check: checkBlockSize, Shape: spaceToDepthShape},
		schema.Def{Op: "Trilu", Since: 14, Batch: &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Axis >= r.Rank-2 }},
			Sig: "T:any int64? -> T", Attrs: schema.Attrs{"upper": 1}, Shape: triluShape},
	)
}

func lowerOldPad(pads string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		var value *ir.Value
		if math.Float32bits(n.Float("value")) != 0 {
			value = b.Scalar(n.In[0].DType(), float64(n.Float("value")))
		}
		return results(b.Add("Pad", ir.Attrs{"mode": n.Text("mode")}, n.In[0], b.Ints(n.Ints(pads)...), value))
	}
}

func repeatAxis(out *ir.Operand, axis, times int) error {
	if times < 0 || times > math.MaxInt/max(out.Dims[axis], 1) {
		return fmt.Errorf("axis %d cannot be repeated %d times", axis, times)
	}
	out.Dims[axis] *= times
	return nil
}

func tileAxisShape(c *ir.Call) error {
	if c.In[1].Count() != 1 || c.In[2].Count() != 1 {
		return errors.New("tiles and axis must be single numbers")
	}
	axis, err := dims.Axis(c.In[2].Int(0), c.In[0].Rank())
	if err != nil {
		return err
	}
	c.Out[0].SetDims(c.In[0].Dims...)
	return repeatAxis(c.Out[0], axis, c.In[1].Int(0))
}

func tileShape(c *ir.Call) error {
	if c.In[1].Count() != c.In[0].Rank() {
		return fmt.Errorf("it has %d repeats for rank %d", c.In[1].Count(), c.In[0].Rank())
	}
	c.Out[0].SetDims(c.In[0].Dims...)
	for axis := range c.In[0].Dims {
		if err := repeatAxis(c.Out[0], axis, c.In[1].Int(axis)); err != nil {
			return err
		}
	}
	return nil
}

func checkBlockSize(n *ir.Node) error {
	if size := n.Int("blocksize"); size < 1 || size > math.MaxInt16 {
		return fmt.Errorf("blocksize %d is out of range", size)
	}
	return nil
}

func depthToSpaceShape(c *ir.Call) error {
	in, size := c.In[0].Dims, c.Int("blocksize")
	if len(in) != 4 || in[1]%(size*size) != 0 {
		return fmt.Errorf("the input must have 4 axes, and a multiple of %d channels", size*size)
	}
	c.Out[0].SetDims(in[0], in[1]/(size*size), in[2], in[3])
	return errors.Join(repeatAxis(c.Out[0], 2, size), repeatAxis(c.Out[0], 3, size))
}

func spaceToDepthShape(c *ir.Call) error {
	in, size := c.In[0].Dims, c.Int("blocksize")
	if len(in) != 4 || in[2]%size != 0 || in[3]%size != 0 {
		return fmt.Errorf("the input must have 4 axes, and a height and width that are multiples of %d", size)
	}
	c.Out[0].SetDims(in[0], in[1], in[2]/size, in[3]/size)
	return repeatAxis(c.Out[0], 1, size*size)
}

func triluShape(c *ir.Call) error {
	if c.In[0].Rank() < 2 {
		return errors.New("the input must have at least 2 axes")
	}
	if c.In[1] != nil && c.In[1].Count() != 1 {
		return errors.New("k must be a single number")
	}
	return likeInput(c)
}
