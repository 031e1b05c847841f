// Package region works out which part of its input a slicing or padding operator takes. Each function
// is the operator's shape rule too, and returns lists with an entry per axis that lie in the call's Temp.
package region

import (
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// chosenAxes checks a list of count axes in Temp[2]. If none is given, they are the leading ones.
func chosenAxes(c *ir.Call, given bool, count int) ([]int, error) {
	if !given {
		c.Temp[2] = dims.Sized(c.Temp[2], count)
		for i := range count {
			c.Temp[2][i] = i
		}
	}
	if len(c.Temp[2]) != count {
		return nil, fmt.Errorf("it names %d axes, but has values for %d", len(c.Temp[2]), count)
	}
	return c.Temp[2], dims.Axes(c.Temp[2], c.In[0].Rank())
}

func filled(c *ir.Call, temp, value int) []int {
	c.Temp[temp] = dims.Sized(c.Temp[temp], c.In[0].Rank())
	for i := range c.Temp[temp] {
		c.Temp[temp][i] = value
	}
	return c.Temp[temp]
}

// Slice returns the first index and the step.
func Slice(c *ir.Call) (starts, steps []int, err error) {
	in, out, count := c.In[0], c.Out[0], c.In[1].Count()
	if c.In[2].Count() != count || c.In[4] != nil && c.In[4].Count() != count {
		return nil, nil, errors.New("starts, ends and steps must be equally long")
	}
	c.Temp[2] = c.In[3].Ints(c.Temp[2])
	axes, err := chosenAxes(c, c.In[3] != nil, count)
	if err != nil {
		return nil, nil, err
	}
	starts, steps = filled(c, 0, 0), filled(c, 1, 1)
	out.SetDims(in.Dims...)
	for i, axis := range axes {
		step := 1
		if c.In[4] != nil {
			step = max(c.In[4].Int(i), -math.MaxInt)
		}
		if step == 0 {
			return nil, nil, fmt.Errorf("the step on axis %d is 0", axis)
		}
		starts[axis], out.Dims[axis] = sliceAxis(in.Dims[axis], c.In[1].Int(i), c.In[2].Int(i), step)
		if out.Dims[axis] > 1 { // a step that is never taken may be too large to multiply
			steps[axis] = step
		}
	}
	return starts, steps, nil
}

func sliceAxis(size, start, end, step int) (first, count int) {
	if start < 0 {
		start += size
	}
	if end < 0 {
		end += size
	}
	first = min(max(start, 0), size)
	length := min(max(end, 0), size) - first
	if step < 0 {
		first = min(first, size-1)
		length, step = first-max(min(end, size-1), -1), -step
	}
	if length <= 0 {
		return 0, 0
	}
	return first, (length-1)/step + 1
}

// Pad returns how many elements go before the input, or are cut from its start if negative.
func Pad(c *ir.Call) (before []int, err error) {
	in, pads, out := c.In[0], c.In[1], c.Out[0]
	count := in.Rank()
	c.Temp[2] = c.In[3].Ints(c.Temp[2])
	if c.In[3] != nil {
		count = len(c.Temp[2])
	}
	if pads.Count() != 2*count {
		return nil, fmt.Errorf("it has %d pads for %d axes", pads.Count(), count)
	}
	if c.In[2] != nil && c.In[2].Count() > 1 {
		return nil, errors.New("the constant value must be one element")
	}
	axes, err := chosenAxes(c, c.In[3] != nil, count)
	if err != nil {
		return nil, err
	}
	before = filled(c, 0, 0)
	out.SetDims(in.Dims...)
	for i, axis := range axes {
		const limit = math.MaxInt / 4
		size, begin, end := in.Dims[axis], pads.Int(i), pads.Int(count+i)
		if max(begin, end) > limit || min(begin, end) < -limit || size+begin+end < 0 {
			return nil, fmt.Errorf("pads %d and %d do not fit axis %d of size %d", begin, end, axis, size)
		}
		before[axis], out.Dims[axis] = begin, size+begin+end
		if size+min(begin, 0)+min(end, 0) <= 0 && out.Dims[axis] > 0 && c.Text("mode") != "constant" {
			return nil, fmt.Errorf("axis %d has no elements for mode %s to repeat", axis, c.Text("mode"))
		}
	}
	return before, nil
}

// CenterCropPad returns the same as Pad.
func CenterCropPad(c *ir.Call) (before []int, err error) {
	in, shape, out := c.In[0], c.In[1], c.Out[0]
	if !c.Has("axes") && shape.Count() != in.Rank() {
		return nil, fmt.Errorf("it has %d sizes for rank %d", shape.Count(), in.Rank())
	}
	c.Temp[2] = append(c.Temp[2][:0], c.Ints("axes")...)
	axes, err := chosenAxes(c, c.Has("axes"), shape.Count())
	if err != nil {
		return nil, err
	}
	before = filled(c, 0, 0)
	out.SetDims(in.Dims...)
	for i, axis := range axes {
		out.Dims[axis] = shape.Int(i)
		before[axis] = (out.Dims[axis] - in.Dims[axis]) / 2
	}
	return before, nil
}
