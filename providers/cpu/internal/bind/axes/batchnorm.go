package axes

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/channels"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	for _, op := range []string{"BatchNormalization", "InstanceNormalization", "GroupNormalization"} {
		bind.Register(op, bind.HalvesAsFloat32, bind.ByType(0, map[tensor.DType]bind.Prepare{
			tensor.Float32: prepareChannelNorm[float32], tensor.Float64: prepareChannelNorm[float64],
		}))
		bind.Register(schema.Internal+op, bind.Exact, prepareChannelNorm[float32])
	}
}

func prepareChannelNorm[F vmath.Float](n *ir.Node) (backend.Binding, error) {
	initial := channelNorm[F]{
		epsilon: float64(n.Float("epsilon")), groups: n.Int("num_groups"), batch: strings.HasSuffix(n.Op, "BatchNormalization"),
		constant: !slices.ContainsFunc(n.In[1:], func(v *ir.Value) bool { return !v.IsConst() }),
	}
	initial.images.Activation = bind.Activation(ir.Attr[ir.Activation](n, "activation"))
	return backend.Binding{Strided: true, New: func() backend.Kernel { k := initial; return &k }}, nil
}

type channelNorm[F vmath.Float] struct {
	epsilon         float64
	groups          int  // 0 for one to each channel
	batch, constant bool // the statistics are given; all parameters are constant

	images            channels.Norm[F]
	samples, channels int
	order             []int
	set               bool // images has its parameters
}

func (k *channelNorm[F]) Plan(c *backend.Call) error {
	x := c.In[0]
	k.samples, k.channels, k.set = x.Dims[0], 1, false
	if x.Rank() > 1 {
		k.channels = x.Dims[1]
	}
	pixels := x.Count() / (k.samples * k.channels)
	k.order = dims.ChannelsLast(k.order, x.Rank())
	inner, order := pixels == 1 || k.channels > 1 && x.Strides[1] == 1, k.order
	if !inner {
		order = nil
	} else if k.batch {
		k.samples, pixels = 1, k.samples*pixels
	}
	c.Require(0, order)
	c.Arrange(0, order)
	c.InPlace(0, 0)
	k.images.Plan(c.Team, k.samples, k.channels, pixels, inner)
	return nil
}

func (k *channelNorm[F]) Run(c *backend.Call) error {
	x := ir.Data[F](c.In[0])
	if !k.batch {
		k.images.ComputeMoments(c.Team, x)
		k.setFromMoments(c)
	} else if !k.set {
		k.setGiven(c)
		k.set = k.constant
	}
	k.images.Apply(c.Team, ir.Data[F](c.Out[0]), x)
	return nil
}

func (k *channelNorm[F]) setGiven(c *backend.Call) {
	for channel := range k.channels {
		c.Team.PollAt(channel)
		factor := c.In[1].Float(channel) / math.Sqrt(c.In[4].Float(channel)+k.epsilon)
		for sample := range k.samples {
			k.images.Set(sample, channel, F(c.In[3].Float(channel)), F(factor), F(c.In[2].Float(channel)))
		}
	}
}

func (k *channelNorm[F]) setFromMoments(c *backend.Call) {
	size, perParameter := k.channels/cmp.Or(k.groups, k.channels), k.channels/c.In[1].Count()
	for sample := range k.samples {
		for first := 0; first < k.channels; first += size {
			var group channels.Moments
			for channel := first; channel < first+size; channel++ {
				c.Team.PollAt(sample*k.channels + channel)
				group.Merge(k.images.Moments(sample, channel))
			}
			factor := 1 / math.Sqrt(group.Variance()+k.epsilon)
			for channel := first; channel < first+size; channel++ {
				c.Team.PollAt(channel)
				at := channel / perParameter
				k.images.Set(sample, channel, F(group.Mean), F(factor*c.In[1].Float(at)), F(c.In[2].Float(at)))
			}
		}
	}
}
