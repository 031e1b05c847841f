package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/tensor"
)

var (
	cornerAttrs    = schema.Attrs{"align_corners": schema.OneOf(0, 1)}
	gridAttrs      = cornerAttrs.With(schema.Attrs{"padding_mode": schema.OneOf("zeros", "border", "reflection")})
	earlyGridAttrs = gridAttrs.With(schema.Attrs{"mode": schema.OneOf("bilinear", "nearest", "bicubic")})
)

func init() {
	sliding := schema.Attrs{"strides": schema.Optional[[]int](), "pads": schema.Optional[[]int](), "dilations": schema.Optional[[]int]()}
	schema.Register(
		schema.Def{Op: "GridSample", Since: 16, Sig: "T:any float -> T", Attrs: earlyGridAttrs, Lower: lowerEarlyGridSample},
		schema.Def{Op: "GridSample", Since: 20, Batch: schema.FirstAxis, Sig: "T:any float -> T", Lower: interpolateAsFloat, Shape: gridSampleShape,
			Attrs: gridAttrs.With(schema.Attrs{"mode": schema.OneOf("linear", "nearest", "cubic")})},
		schema.Def{Op: "AffineGrid", Since: 20, Sig: "T:float int64! -> T", Attrs: cornerAttrs, Shape: affineGridShape, Grows: true},
		schema.Def{Op: "DeformConv", Since: 19, Batch: schema.FirstAxis, Sig: "T:float T T T? T? -> T", Check: checkConv, Shape: deformConvShape,
			Attrs: sliding.With(schema.Attrs{"kernel_shape": schema.Optional[[]int](), "group": 1, "offset_group": 1})},
		schema.Def{Op: "Col2Im", Since: 18, Batch: schema.FirstAxis, Sig: "T:num|bool|complex64|complex128 int64! int64! -> T", Attrs: sliding,
			Check: nodewindow.Check, Lower: lowerCol2Im, Shape: col2ImShape},
		schema.Def{Op: "ImageDecoder", Since: 20, Sig: "uint8 -> uint8",
			Attrs: schema.Attrs{"pixel_format": schema.OneOf("RGB", "BGR", "Grayscale")}},
	)
}

func lowerEarlyGridSample(b *schema.Builder, n *ir.Node) []*ir.Value {
	n.Attrs["mode"] = strings.TrimPrefix(n.Text("mode"), "bi")
	return results(b.Add("GridSample", n.Attrs, n.In...))
}

// checkSampledImage checks an input whose pixels a kernel numbers in 32 bits.
func checkSampledImage(x *ir.Operand) error {
	if x.Rank() < 3 {
		return fmt.Errorf("the input has shape %v, but needs a batch, channels and a spatial axis", x.Dims)
	}
	if dims.Bound(x.Dims[2:]) > math.MaxInt32 {
		return fmt.Errorf("an image of %v has too many pixels", x.Dims[2:])
	}
	return nil
}

func gridSampleShape(c *ir.Call) error {
	x, grid, y := c.In[0].Dims, c.In[1].Dims, c.Out[0]
	if err := checkSampledImage(c.In[0]); err != nil {
		return err
	}
	if len(grid) != len(x) || grid[0] != x[0] || grid[len(grid)-1] != len(x)-2 {
		return fmt.Errorf("the grid must have rank %d, a batch of %d and %d coordinates in its last axis", len(x), x[0], len(x)-2)
	}
	y.Dims = append(append(y.Dims[:0], x[:2]...), grid[1:len(grid)-1]...)
	if slices.Contains(x[2:], 0) && y.Count() > 0 {
		return errors.New("an empty image cannot be sampled")
	}
	return nil
}

func affineGridShape(c *ir.Call) error {
	c.Temp[0] = c.In[1].Ints(c.Temp[0])
	theta, size, y := c.In[0].Dims, c.Temp[0], c.Out[0]
	rank := len(size) - 2
	if rank != 2 && rank != 3 {
		return fmt.Errorf("size has %d values, but must have 4 or 5", len(size))
	}
	if !slices.Equal(theta, []int{size[0], rank, rank + 1}) {
		return fmt.Errorf("theta has shape %v, but size %v needs [%d %d %d]", theta, size, size[0], rank, rank+1)
	}
	y.Dims = append(append(append(y.Dims[:0], size[0]), size[2:]...), rank)
	return nil
}

func deformConvShape(c *ir.Call) error {
	x, w, y, groups := c.In[0], c.In[1], c.Out[0], c.Int("offset_group")
	if err := filterShape(c, x, w, c.In[3], false); err != nil {
		return err
	}
	if groups < 1 || x.Dims[1]%groups != 0 || groups > max(x.Dims[1], 1) {
		return fmt.Errorf("%d channels cannot be split into %d offset groups", x.Dims[1], groups)
	}
	expect := func(name string, o *ir.Operand, perTap int) error {
		c.Temp[0] = append(c.Temp[0][:0], y.Dims...)
		c.Temp[0][1] = groups * dims.Count(w.Dims[2:]) * perTap
		if o != nil && !slices.Equal(o.Dims, c.Temp[0]) {
			return fmt.Errorf("the %s has shape %v, but must have shape %v", name, o.Dims, c.Temp[0])
		}
		return nil
	}
	return errors.Join(checkSampledImage(x), expect("offset", c.In[2], x.Rank()-2), expect("mask", c.In[4], 1))
}

// lowerCol2Im leaves int64 as the only integer type, in which sums wrap as they do in the others.
func lowerCol2Im(b *schema.Builder, n *ir.Node) []*ir.Value {
	switch dtype := n.In[0].DType(); dtype {
	case tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128, tensor.Int64:
		return nil
	default:
		return results(b.Cast(b.Add(n.Op, n.Attrs, b.Cast(n.In[0], tensor.Int64), n.In[1], n.In[2]), dtype))
	}
}

func col2ImShape(c *ir.Call) (err error) {
	c.Temp[0], c.Temp[1] = c.In[1].Ints(c.Temp[0]), c.In[2].Ints(c.Temp[1])
	in, image, block, y := c.In[0].Dims, c.Temp[0], c.Temp[1], c.Out[0]
	if len(in) != 3 || len(image) == 0 {
		return errors.New("the input must have rank 3, and the image at least one axis")
	}
	if _, err := dims.Check(image); err != nil {
		return err
	}
	c.Temp[2], err = nodewindow.Dims(c.Temp[2][:0], c.Node, image, block, false)
	if err != nil {
		return err
	}
	taps, err := dims.Check(block)
	if err != nil {
		return err
	}
	if blocks, err := dims.Check(c.Temp[2]); err != nil || in[1]%taps != 0 || in[2] != blocks {
		return fmt.Errorf("shape %v does not hold %v blocks of %v", in, c.Temp[2], block)
	}
	y.Dims = append(append(y.Dims[:0], in[0], in[1]/taps), image...)
	return nil
}
