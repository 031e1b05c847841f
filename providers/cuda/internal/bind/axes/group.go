package axes

import (
	"cmp"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/rows"
)

func init() {
	supports := func(n *ir.Node) bool {
		_, known := bind.Activation(n)
		return known && takesFloat32(n)
	}
	bind.Register(bind.Operator{Supports: supports, Halves: bind.Halves{Together: []int{0}}, Prepare: bind.Strided[groupNorm]},
		"InstanceNormalization", "GroupNormalization", schema.Internal+"InstanceNormalization", schema.Internal+"GroupNormalization")
}

// groupNorm has a row for each channel of each sample, whether the channels are last or in planes.
type groupNorm struct {
	layout
	launch    rows.GroupNorm
	workspace int
}

func (k *groupNorm) Plan(c *backend.Call) error {
	x, p := c.In[0], &k.launch.Params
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
	p.Channels, p.GroupSize = int64(channels), int64(channels/cmp.Or(c.Int("num_groups"), channels))
	p.ChannelsToParameter, p.Epsilon = int64(channels/c.In[1].Count()), c.Float("epsilon")
	p.Activation, _ = bind.Activation(c.Node)
	k.workspace = k.reserve(c, k.launch.Plan(bind.Queue(c), k.sizes))
	return nil
}

func (k *groupNorm) Run(c *backend.Call) error {
	if err := k.setAddresses(c); err != nil {
		return err
	}
	k.launch.Params.Scale, k.launch.Params.Bias = bind.Address(c.In[1]), bind.Address(c.In[2])
	return k.launch.Run(bind.Queue(c), bind.Scratch(c).Add(k.workspace))
}
