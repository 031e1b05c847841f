// Package resizing reads the geometry of a Resize from its operands, for the shape rule and kernels alike.
package resizing

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// Crop is the coordinate transformation that reads the roi.
const Crop = "tf_crop_and_resize"

// longest bounds an axis that is resized, since kernels keep a table entry for each of its places.
const longest = 1 << 27

// Axis says how one axis is resized. Its scale is the fraction Grown/Per, which keeps ties exact.
type Axis struct {
	In, Out    int
	Grown, Per float64
	Start, End float64 // of the crop, as fractions of the input
}

// Scale is the factor that the model asks for. Out/In differs from it by rounding.
func (a Axis) Scale() float64 { return a.Grown / a.Per }

// Unchanged reports whether the axis is left alone.
func (a Axis) Unchanged() bool { return a.Grown == a.Per && a.Start == 0 && a.End == 1 }

// Mapping puts output o at (o+Before)·Per/Grown + Centring + After in the input. With Coarse set, the
// sum is rounded to float32 before After is added, if it is below CoarseLimit.
type Mapping struct {
	Before, Per, Grown, Centring, After float64
	Coarse                              bool
}

// CoarseLimit is where a float32 has too few bits left for the fraction of a place.
const CoarseLimit = 1 << 22

// Mapping says where the outputs come from. With coarse set, a division by a fractional
// scale is rounded as the scale was, so that 3/float32(0.6) is 5 and not just below.
func (a Axis) Mapping(transformation string, coarse bool) Mapping {
	in, out := float64(a.In), float64(a.Out)
	m := Mapping{Per: a.Per, Grown: a.Grown, Coarse: coarse && a.Grown != math.Floor(a.Grown)}
	switch transformation {
	case "align_corners":
		if a.Out == 1 {
			return Mapping{Grown: 1}
		}
		return Mapping{Per: in - 1, Grown: out - 1}
	case Crop:
		if a.Out == 1 {
			return Mapping{Grown: 1, Centring: (a.Start + a.End) / 2 * (in - 1)}
		}
		return Mapping{Per: (a.End - a.Start) * (in - 1), Grown: out - 1, Centring: a.Start * (in - 1)}
	case "pytorch_half_pixel":
		if a.Out > 1 {
			m.Before, m.After = 0.5, -0.5
		}
	case "half_pixel":
		m.Before, m.After = 0.5, -0.5
	case "half_pixel_symmetric":
		exactOut := in * a.Grown / a.Per
		m.Before, m.Centring, m.After = 0.5, in/2*(1-out/exactOut), -0.5
	case "tf_half_pixel_for_nn":
		m.Before = 0.5
	}
	return m
}

// Source is the place of an output in the input.
func (m *Mapping) Source(o int) float64 {
	x := (float64(o)+m.Before)*m.Per/m.Grown + m.Centring
	if m.Coarse && x < CoarseLimit {
		x = float64(float32(x))
	}
	return x + m.After
}

func given(o *ir.Operand) bool { return o != nil && o.Count() > 0 }

// Each checks the operands of a Resize, and calls do for every axis of its input in order.
func Each(c *ir.Call, do func(Axis)) error {
	in, roi, scales, sizes := c.In[0].Dims, c.In[1], c.In[2], c.In[3]
	axes, err := namedAxes(c)
	if err != nil {
		return err
	}
	crops := c.Text("coordinate_transformation_mode") == Crop && given(roi)
	switch {
	case given(scales) == given(sizes) && len(axes) > 0:
		return errors.New("exactly one of scales and sizes must be given")
	case given(scales) && scales.Count() != len(axes):
		return fmt.Errorf("scales has %d values for %d axes", scales.Count(), len(axes))
	case given(sizes) && sizes.Count() != len(axes):
		return fmt.Errorf("sizes has %d values for %d axes", sizes.Count(), len(axes))
	case crops && roi.Count() != 2*len(axes):
		return fmt.Errorf("roi has %d values for %d axes", roi.Count(), len(axes))
	}
	for axis, size := range in {
		a := Axis{In: size, Out: size, Grown: 1, Per: 1, End: 1}
		if i := slices.Index(axes, axis); i >= 0 {
			if crops {
				a.Start, a.End = roi.Float(i), roi.Float(len(axes)+i)
			}
			if given(scales) {
				a.Grown = scales.Float(i)
				err = a.scale()
			} else {
				err = a.fit(c, axes, i)
			}
		}
		if err == nil {
			err = a.check()
		}
		if err != nil {
			return fmt.Errorf("axis %d: %w", axis, err)
		}
		do(a)
	}
	return nil
}

func namedAxes(c *ir.Call) ([]int, error) {
	c.Temp[0] = append(c.Temp[0][:0], c.Ints("axes")...)
	if len(c.Temp[0]) == 0 {
		for axis := range c.In[0].Dims {
			c.Temp[0] = append(c.Temp[0], axis)
		}
	}
	return c.Temp[0], dims.Axes(c.Temp[0], c.In[0].Rank())
}

func (a *Axis) scale() error {
	if !(a.Grown > 0) || math.IsInf(a.Grown, 0) {
		return fmt.Errorf("the scale is %v, but must be positive and finite", a.Grown)
	}
	out := float64(a.In) * a.Grown
	if out < 1<<24 {
		out = float64(float32(out)) // 10 times float32(0.7) is 7
	}
	if a.Grown != 1 {
		a.Out = int(min(out, longest+1))
	}
	return nil
}

// fit takes the scale from the ith of the sizes, or from the one that the aspect ratio's policy picks.
func (a *Axis) fit(c *ir.Call, axes []int, i int) error {
	sizes, policy := c.In[3], c.Text("keep_aspect_ratio_policy")
	a.Out = sizes.Int(i)
	if a.Out < 0 {
		return fmt.Errorf("the size is %d, but must not be negative", a.Out)
	}
	a.Grown, a.Per = float64(a.Out), float64(a.In)
	if policy == "stretch" || a.In == 0 {
		return nil
	}
	for j, axis := range axes {
		grown, per := sizes.Float(j), float64(c.In[0].Dims[axis])
		if per > 0 && (grown/per < a.Scale()) == (policy == "not_larger") {
			a.Grown, a.Per = grown, per
		}
	}
	a.Out = int(min(max(float64(a.In)*a.Grown/a.Per+0.5, 0), longest+1))
	return nil
}

func (a Axis) check() error {
	switch {
	case a.In == 0 && a.Out > 0:
		return fmt.Errorf("an empty axis cannot be resized to %d", a.Out)
	case !(math.Abs(a.Start)+math.Abs(a.End) < math.MaxFloat32):
		return fmt.Errorf("the roi runs from %v to %v, but must be finite", a.Start, a.End)
	case !a.Unchanged() && max(a.In, a.Out) > longest:
		return fmt.Errorf("an axis that is resized may have at most %d elements", longest)
	}
	return nil
}
