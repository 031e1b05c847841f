// Package pool has the kernels that pool a sliding window or resize. Global pooling is a reduction, in package rows.
package pool

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

//go:embed ptx
var ptx embed.FS

// variants has a kernel for each type, with a thread for each element or for each pack of them.
type variants map[tensor.DType][2]*gpu.Kernel

func newVariants(module *gpu.Module, name string) variants {
	return variants{
		tensor.Float32: {module.Kernel(name + "_float"), module.Kernel(name + "_float_packs")},
		tensor.Float16: {module.Kernel(name + "_half"), module.Kernel(name + "_half_packs")},
	}
}

// choose takes the length of the innermost axis, and returns the kernel with the elements in its pack.
func (v variants) choose(dtype tensor.DType, inner int, x, y param.Pointer) (_ *gpu.Kernel, pack int) {
	pack = packBytes / dtype.Size()
	if inner%pack == 0 && (x|y)%packBytes == 0 {
		return v[dtype][1], pack
	}
	return v[dtype][0], 1
}

var pools = newVariants(gpu.NewModule(ptx, "pool"), "pool")

func init() {
	bind.Register(bind.Operator{Supports: supports, Halves: bind.Halves{Together: bind.Every}, Prepare: bind.Strided[pooling]},
		"MaxPool", "AveragePool")
}

func supports(n *ir.Node) bool {
	return n.In[0].DType() == tensor.Float32 && len(n.Ints("kernel_shape")) <= spatialAxes && (len(n.Out) == 1 || n.Out[1] == nil)
}

type pooling struct {
	launch   gpu.Launch[poolParams]
	axes     []window.Axis
	order    []int
	channels int
}

func (k *pooling) Plan(c *backend.Call) (err error) {
	x, p := c.In[0], &k.launch.Params
	k.axes, err = nodewindow.Axes(k.axes, c.Node, x.Dims[2:], c.Ints("kernel_shape"), false)
	if err != nil {
		return err
	}
	// Planes are pooled where they lie, as images of one channel.
	k.order, k.channels = dims.ChannelsLast(k.order, x.Rank()), 1
	if x.Packed(k.order) || !x.Packed(nil) {
		k.channels = x.Dims[1]
		c.Require(0, k.order)
		c.Arrange(0, k.order)
	}
	for i := range p.Axes {
		a := window.Unit
		if given := i - spatialAxes + len(k.axes); given >= 0 {
			a = k.axes[given]
		}
		p.Axes[i] = axis{param.NewDivider(a.Out), int32(a.In), int32(a.Kernel), int32(a.Stride), int32(a.Dilation), int32(a.PadBefore), int32(a.PadAfter)}
	}
	p.Averages, p.CountsPadding = c.Op == "AveragePool", c.Flag("count_include_pad")
	return nil
}

func (k *pooling) Run(c *backend.Call) error {
	l, p, y := &k.launch, &k.launch.Params, c.Out[0]
	p.X, p.Y = param.Of(c.In[0]), param.Of(y)
	var pack int
	l.Kernel, pack = pools.choose(y.DType, k.channels, p.X, p.Y)
	p.Count, p.Packs = int64(y.Count()/pack), param.NewDivider(k.channels/pack)
	p.Wide = y.Count()/pack > param.NarrowLimit
	l.Grid[0], l.Block[0] = gpu.Blocks(y.Count()/pack, poolThreads), poolThreads
	return l.Run(gpu.QueueOf(c))
}
