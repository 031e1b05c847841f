package assemble

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
)

// tile copies with each axis split in two, of which the outer repeats the input.
type tile struct {
	layout
	pieces
	sizes, dst, src []int
}

func (k *tile) Plan(c *backend.Call) error {
	in, out := c.In[0], c.Out[0]
	k.pieces = k.pieces[:0]
	if dims.BroadcastsTo(in.Dims, out.Dims) {
		k.src = dims.BroadcastStrides(k.src, in.Dims, in.Strides, out.Rank())
		c.View(0, 0, k.src, 0)
		return nil
	}
	k.arrange(c, in)
	k.sizes, k.dst, k.src = k.sizes[:0], k.dst[:0], k.src[:0]
	for axis, size := range in.Dims {
		k.sizes = append(k.sizes, out.Dims[axis]/size, size)
		k.dst = append(k.dst, size*out.Strides[axis], out.Strides[axis])
		k.src = append(k.src, 0, in.Strides[axis])
	}
	k.add(c, k.sizes, 0, k.dst, 0, 0, k.src)
	return nil
}

// spaceAndDepth is DepthToSpace and its inverse. It reads both sides as batch, channel, row, row
// within a block, column, and column within a block.
type spaceAndDepth struct {
	layout
	pieces
	sizes, dst, src [6]int
}

func (k *spaceAndDepth) Plan(c *backend.Call) error {
	k.arrange(c, c.In[0])
	deep, wide, toDepth := c.In[0], c.Out[0], c.Op == "SpaceToDepth"
	if toDepth {
		deep, wide = wide, deep
	}
	block, channels, d, w := c.Int("blocksize"), wide.Dims[1], deep.Strides, wide.Strides
	channelStep, blockStep := d[1], channels*d[1]
	if c.Text("mode") == "CRD" {
		channelStep, blockStep = block*block*d[1], d[1]
	}
	k.sizes = [...]int{deep.Dims[0], channels, deep.Dims[2], block, deep.Dims[3], block}
	k.src = [...]int{d[0], channelStep, d[2], block * blockStep, d[3], blockStep}
	k.dst = [...]int{w[0], w[1], block * w[2], w[2], block * w[3], w[3]}
	if toDepth {
		k.dst, k.src = k.src, k.dst
	}
	k.pieces = k.pieces[:0]
	k.add(c, k.sizes[:], 0, k.dst[:], 0, 0, k.src[:])
	return nil
}
