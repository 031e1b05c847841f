package rows

import (
	"cmp"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

var (
	groupModule            = gpu.NewModule(ptx, "group")
	measure, settle, apply = groupModule.Kernel("group_measure"), groupModule.Kernel("group_settle"), groupModule.Kernel("group_apply")
)

func init() {
	supports := func(n *ir.Node) bool {
		_, known := param.ActivationOf(n)
		return known && takesFloat32(n)
	}
	bind.Register(bind.Operator{Supports: supports, Halves: bind.Halves{Together: []int{0}}, Prepare: bind.Strided[groupNorm]},
		"InstanceNormalization", "GroupNormalization", schema.Internal+"InstanceNormalization", schema.Internal+"GroupNormalization")
}

// groupNorm has a line for each channel of each sample, whether the channels are last or in planes.
type groupNorm struct {
	walk
	pixels, groups   gpu.Launch[groupParams]
	partials, affine int
}

func (k *groupNorm) Plan(c *backend.Call) error {
	x, p := c.In[0], &k.pixels.Params
	k.temp = dims.ChannelsLast(k.temp, x.Rank())
	if x.Strides[1] == 1 {
		c.Require(0, k.temp)
	} else {
		c.Require(0, nil)
	}
	c.Require(1, nil)
	c.Require(2, nil)
	k.from(c, 2)
	k.begin(c, x.Dims)
	k.input(c, &p.X, c.In[0])
	k.output(c, &p.Y, 0, true)
	c.InPlace(0, 0)

	channels := x.Dims[1]
	lines, size := x.Dims[0]*channels, channels/cmp.Or(c.Int("num_groups"), channels)
	p.Lines = teams(&k.pixels, k.sizes, sharedShare)
	p.PartLength = split(c, &k.pixels, p.Lines)
	parts := k.pixels.Grid[1]
	p.Parts, p.Channels, p.GroupSize, p.ChannelsToParameter = int64(parts), int64(channels), int64(size), int64(channels/c.In[1].Count())
	p.Epsilon = c.Float("epsilon")
	p.Activation, _ = param.ActivationOf(c.Node)
	k.partials, k.affine = k.reserve(c, lines*parts*stateBytes), k.reserve(c, lines*stateBytes)
	k.groups.Kernel, k.groups.Params.Lines = settle, teams(&k.groups, [3]int{lines / size, size * parts, 1}, 1)
	return nil
}

func (k *groupNorm) Run(c *backend.Call) error {
	if err := k.point(c); err != nil {
		return err
	}
	q, p, groups := gpu.QueueOf(c), &k.pixels.Params, k.groups.Params.Lines
	p.Scale, p.Bias, p.Partials, p.Affine = param.Of(c.In[1]), param.Of(c.In[2]), gpu.Scratch(c).Add(k.partials), gpu.Scratch(c).Add(k.affine)
	k.groups.Params = *p
	k.groups.Params.Lines, k.pixels.Kernel = groups, measure
	if err := k.pixels.Run(q); err != nil {
		return err
	}
	if err := k.groups.Run(q); err != nil {
		return err
	}
	k.pixels.Kernel = apply
	return k.pixels.Run(q)
}
