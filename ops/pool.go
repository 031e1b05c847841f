package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
)

func init() {
	// Later versions only add attributes and types, apart from p, which was a float at first.
	pooling := windowAttrs.With(schema.Attrs{
		"kernel_shape": schema.Required[[]int](), "dilations": schema.Optional[[]int](), "ceil_mode": schema.OneOf(0, 1),
	})
	pool := func(op string, since int, sig string, attrs schema.Attrs) schema.Def {
		return schema.Def{Op: op, Since: since, Batch: batchOneOutput, Sig: sig, Attrs: pooling.With(attrs), Check: checkPool, Shape: poolShape}
	}
	global := func(op string, since int, attrs schema.Attrs) schema.Def {
		return schema.Def{Op: op, Since: since, Batch: schema.FirstAxis, Sig: "T:float -> T", Attrs: attrs, Check: checkNorm, Shape: globalPoolShape}
	}
	schema.Register(
		pool("MaxPool", 1, "T:float|int8|uint8 -> T int64?", schema.Attrs{"storage_order": schema.OneOf(0, 1)}),
		pool("AveragePool", 1, "T:float -> T", schema.Attrs{"count_include_pad": schema.OneOf(0, 1)}),
		pool("LpPool", 1, "T:float -> T", schema.Attrs{"p": 2.0}),
		pool("LpPool", 2, "T:float -> T", schema.Attrs{"p": 2}),
		global("GlobalMaxPool", 1, nil),
		global("GlobalAveragePool", 1, nil),
		global("GlobalLpPool", 1, schema.Attrs{"p": 2.0}),
		global("GlobalLpPool", 2, schema.Attrs{"p": 2}),
		schema.Def{
			Op: "MaxUnpool", Since: 9, Sig: "T:float int64 int64?! -> T",
			Attrs: schema.Attrs{"kernel_shape": schema.Required[[]int](), "strides": schema.Optional[[]int](), "pads": schema.Optional[[]int]()},
			Check: checkPool, Shape: unpoolShape,
		},
	)
}

func checkNorm(n *ir.Node) error {
	if n.Has("p") && n.Int("p") <= 0 && !(n.Float("p") > 0) {
		return fmt.Errorf("p is %v, but must be positive", n.Attrs["p"])
	}
	return nil
}

func checkPool(n *ir.Node) error {
	if len(n.Ints("kernel_shape")) == 0 {
		return errors.New("kernel_shape is empty")
	}
	return errors.Join(checkNorm(n), nodewindow.Check(n))
}

func checkHasChannels(x *ir.Operand) error {
	if x.Rank() < 2 {
		return fmt.Errorf("the input has rank %d, but needs axes for the batch and the channels", x.Rank())
	}
	return nil
}

func pooledDims(c *ir.Call, transposed bool) (err error) {
	x, y := c.In[0], c.Out[0]
	if err := checkHasChannels(x); err != nil {
		return err
	}
	y.Dims, err = nodewindow.Dims(append(y.Dims[:0], x.Dims[:2]...), c.Node, x.Dims[2:], c.Ints("kernel_shape"), transposed)
	return err
}

func poolShape(c *ir.Call) error {
	err := pooledDims(c, false)
	if len(c.Out) > 1 && c.Out[1] != nil {
		c.Out[1].SetDims(c.Out[0].Dims...)
	}
	return err
}

func globalPoolShape(c *ir.Call) error {
	x, y := c.In[0], c.Out[0]
	y.SetDims(x.Dims...)
	for i := 2; i < x.Rank(); i++ {
		y.Dims[i] = 1
		if x.Dims[i] == 0 {
			return fmt.Errorf("axis %d is empty, so there is nothing to pool", i)
		}
	}
	return checkHasChannels(x)
}

func unpoolShape(c *ir.Call) error {
	x, y, shape := c.In[0], c.Out[0], c.In[2]
	if !slices.Equal(x.Dims, c.In[1].Dims) {
		return fmt.Errorf("the indices have shape %v, but the input has shape %v", c.In[1].Dims, x.Dims)
	}
	if err := pooledDims(c, true); err != nil || shape == nil {
		return err
	}
	if shape.Rank() != 1 || shape.Dims[0] != x.Rank() {
		return fmt.Errorf("output_shape has shape %v, but must list %d dimensions", shape.Dims, x.Rank())
	}
	y.Dims = shape.Ints(y.Dims)
	if !slices.Equal(y.Dims[:2], x.Dims[:2]) || slices.Min(y.Dims) < min(x.Count(), 1) {
		return fmt.Errorf("output_shape %v cannot hold an input of shape %v", y.Dims, x.Dims)
	}
	return nil
}
