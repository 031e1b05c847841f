package sliding

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/pool"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{Supports: supportsPool, Halves: bind.Halves{Together: bind.Every}, Prepare: bind.Strided[pooling]},
		"MaxPool", "AveragePool")
}

func supportsPool(n *ir.Node) bool {
	dtype := n.In[0].DType()
	known := dtype == tensor.Float32 || n.Op == "MaxPool" && (dtype == tensor.Uint8 || dtype == tensor.Int8)
	return known && len(n.Ints("kernel_shape")) <= pool.MaxAxes && (len(n.Out) == 1 || n.Out[1] == nil)
}

type pooling struct {
	pool  pool.Pool
	axes  []window.Axis
	order []int
}

func (k *pooling) Plan(c *backend.Call) (err error) {
	x := c.In[0]
	k.axes, err = nodewindow.Axes(k.axes, c.Node, x.Dims[2:], c.Ints("kernel_shape"), false)
	if err != nil {
		return err
	}
	// Planes are pooled where they lie, as images of one channel.
	k.order = dims.ChannelsLast(k.order, x.Rank())
	channels := 1
	if x.Packed(k.order) || !x.Packed(nil) {
		channels = x.Dims[1]
		c.Require(0, k.order)
		c.Arrange(0, k.order)
	}
	k.pool.Plan(pool.Problem{
		Type: param.Type(x.DType), Count: c.Out[0].Count(), Channels: channels, Axes: k.axes,
		Averages: c.Op == "AveragePool", CountsPadding: c.Flag("count_include_pad"),
	})
	return nil
}

func (k *pooling) Run(c *backend.Call) error {
	return k.pool.Run(bind.Queue(c), bind.Address(c.In[0]), bind.Address(c.Out[0]))
}
