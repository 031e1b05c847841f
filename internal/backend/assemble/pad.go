package assemble

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/opspec/region"
)

// pad copies the input into the middle of the output, and then grows that block one axis at a time,
// innermost first so that the later and larger borders are long runs.
type pad struct {
	layout
	pieces
	block   []int // the size of what is written so far
	corner  int   // its offset
	strides []int
}

func (k *pad) Plan(c *backend.Call) error {
	locate := region.Pad
	if c.Op == "CenterCropPad" {
		locate = region.CenterCropPad
	}
	before, err := locate(&c.Call)
	if err != nil {
		return err
	}
	in, out := c.In[0], c.Out[0]
	k.pieces, k.block = k.pieces[:0], k.block[:0]
	from := 0
	for axis, pad := range before {
		k.block = append(k.block, max(min(in.Dims[axis]+pad, out.Dims[axis])-max(pad, 0), 0))
		from += max(-pad, 0) * in.Strides[axis]
	}
	if slices.Equal(k.block, out.Dims) {
		c.View(0, 0, in.Strides, from)
		return nil
	}
	order := k.arrange(c, in)
	if dims.Count(k.block) == 0 {
		k.addConstant(c, out.Dims, 0)
		return nil
	}
	k.corner = 0
	for axis, pad := range before {
		k.corner += max(pad, 0) * out.Strides[axis]
	}
	k.add(c, k.block, k.corner, out.Strides, 0, from, in.Strides)
	for i := range slices.Backward(before) {
		axis := i
		if order != nil {
			axis = order[i]
		}
		size, lead, stride := k.block[axis], max(before[axis], 0), out.Strides[axis]
		k.addBorder(c, axis, size, lead, k.corner, -stride)
		k.addBorder(c, axis, size, out.Dims[axis]-size-lead, k.corner+(size-1)*stride, stride)
		k.block[axis], k.corner = out.Dims[axis], k.corner-lead*stride
	}
	return nil
}

func (k *pad) addConstant(c *backend.Call, sizes []int, to int) {
	input := fromZero
	if len(c.In) > 2 && c.In[2] != nil && c.In[2].Count() > 0 {
		input = 2
	}
	k.strides = dims.Sized(k.strides, len(sizes))
	clear(k.strides)
	k.add(c, sizes, to, c.Out[0].Strides, input, 0, k.strides)
}

// addBorder writes width layers beyond the one at the offset edge, in the direction of outward.
// The input has size layers.
func (k *pad) addBorder(c *backend.Call, axis, size, width, edge, outward int) {
	mode, out := c.Text("mode"), c.Out[0]
	for done := 0; done < width; done += k.block[axis] {
		// Counting outward from the edge, layer done+1+i is a copy of layer from+i*step.
		count, from, step := width-done, 0, 0
		switch {
		case mode == "edge" || size == 1:
		case mode == "reflect" && done == 0:
			count, from, step = min(count, size-1), -1, -1
		case mode == "reflect" || mode == "wrap":
			period := size
			if mode == "reflect" {
				period = 2 * (size - 1)
			}
			shift := (size + done) / period * period
			count, from, step = min(count, shift), done+1-shift, 1
		}
		first := 0 // the i that lies lowest in memory
		if outward < 0 {
			first = count - 1
		}
		k.block[axis] = count
		to := edge + (done+1+first)*outward
		if mode == "constant" || mode == "" {
			k.addConstant(c, k.block, to)
			continue
		}
		k.strides = append(k.strides[:0], out.Strides...)
		k.strides[axis] *= step
		k.add(c, k.block, to, out.Strides, fromOutput, edge+(from+first*step)*outward, k.strides)
	}
}
