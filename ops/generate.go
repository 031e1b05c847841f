package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	schema.Register(
		schema.Def{Op: "ConstantOfShape", Since: 9, Sig: "int64 -> _", Lower: lowerConstantOfShape,
			Attrs: schema.Attrs{"value": schema.Optional[*tensor.Tensor]()}},
		schema.Def{Op: "Range", Since: 11, Sig: "T:float|int16|int32|int64! T! T! -> T", Grows: true, Shape: rangeShape,
			Attrs: schema.Attrs{"stash_type": schema.OneOf(int(tensor.Float32), int(tensor.Float64))}},
		schema.Def{Op: "EyeLike", Since: 9, Sig: "num|bool -> _", ShapeOnly: true, Grows: true, Check: checkEyeLike, Shape: eyeLikeShape,
			Attrs: schema.Attrs{"dtype": schema.Optional[int](), "k": 0}},
		schema.Def{Op: "OneHot", Since: 9, Batch: schema.AnyAxis, Sig: "num num! T:any -> T", Grows: true, Attrs: schema.Attrs{"axis": -1}, Shape: oneHotShape},
	)
}

func lowerConstantOfShape(b *schema.Builder, n *ir.Node) []*ir.Value {
	value := b.Scalar(tensor.Float32, 0)
	if given := n.Tensor("value"); given != nil {
		if given.Shape().Len() != 1 {
			return b.Failf("its value has %d elements, but must have one", given.Shape().Len())
		}
		value = b.Add("Squeeze", nil, ir.NewConst("", given))
	}
	return results(b.Add("Expand", nil, value, n.In[0]))
}

func rangeShape(c *ir.Call) error {
	for _, in := range c.In {
		if in.Count() != 1 {
			return errors.New("start, limit and delta must be single numbers")
		}
	}
	start, limit, delta := c.In[0].Float(0), c.In[1].Float(0), c.In[2].Float(0)
	if delta == 0 {
		return errors.New("delta is 0")
	}
	var count float64
	switch c.In[0].DType {
	case tensor.Int16, tensor.Int32, tensor.Int64:
		count = float64(wholeSteps(c.In[0].Int64(0), c.In[1].Int64(0), c.In[2].Int64(0)))
	case tensor.Float64:
		count = math.Ceil((limit - start) / delta)
	default:
		count = math.Ceil(float64(float32(limit-start)) / delta)
	}
	if math.IsNaN(count) || count > min(1<<53, math.MaxInt) {
		return fmt.Errorf("there are too many steps of %v from %v to %v", delta, start, limit)
	}
	c.Out[0].SetDims(int(max(count, 0)))
	return nil
}

// wholeSteps counts without rounding or overflow.
func wholeSteps(start, limit, delta int64) uint64 {
	if delta < 0 {
		start, limit, delta = limit, start, -delta
	}
	if limit <= start {
		return 0
	}
	return (uint64(limit-start)-1)/uint64(delta) + 1
}

func checkEyeLike(n *ir.Node) error {
	dtype := int(n.In[0].DType())
	if n.Has("dtype") {
		dtype = n.Int("dtype")
	}
	if (dtype < int(tensor.Float32) || dtype > int(tensor.Uint64) || dtype == int(tensor.String)) && dtype != int(tensor.BFloat16) {
		return fmt.Errorf("dtype %d is not supported", dtype)
	}
	n.Out[0].Type.DType = tensor.DType(dtype)
	return nil
}

func eyeLikeShape(c *ir.Call) error {
	if c.In[0].Rank() != 2 {
		return errors.New("the input must be a matrix")
	}
	return likeInput(c)
}

func oneHotShape(c *ir.Call) error {
	if c.In[1].Count() != 1 || c.In[2].Count() != 2 {
		return errors.New("it needs one depth and two values")
	}
	if depth := c.In[1].Float(0); !(depth >= 1 && depth <= 1<<53) {
		return fmt.Errorf("depth %v is out of range", depth)
	}
	axis, err := dims.Axis(c.Int("axis"), c.In[0].Rank()+1)
	if err != nil {
		return err
	}
	c.Out[0].SetDims(c.In[0].Dims...)
	c.Out[0].Dims = slices.Insert(c.Out[0].Dims, axis, c.In[1].Int(0))
	return nil
}
