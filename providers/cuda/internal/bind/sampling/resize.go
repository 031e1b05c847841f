// Package sampling binds Resize.
package sampling

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/resizing"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/pool"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(bind.Operator{Supports: supportsResize, Halves: bind.Halves{Together: []int{0}}, Prepare: bind.Strided[resizer]}, "Resize")
}

func supportsResize(n *ir.Node) bool {
	linear := n.Text("mode") == "linear" && !n.Flag("antialias") && !n.Flag("exclude_outside")
	return n.In[0].DType() == tensor.Float32 && (linear || n.Text("mode") == "nearest") && n.Text("coordinate_transformation_mode") != resizing.Crop
}

// resizer keeps its input's layout.
type resizer struct {
	axes         []resizing.Axis
	order, sizes []int
	changed      []pool.Axis
	resize       pool.Resize
}

func (k *resizer) Plan(c *backend.Call) error {
	x := c.In[0]
	k.axes, k.changed = k.axes[:0], k.changed[:0]
	if err := resizing.Each(&c.Call, func(a resizing.Axis) { k.axes = append(k.axes, a) }); err != nil {
		return err
	}
	k.order = dims.ChannelsLast(k.order, x.Rank())
	if x.Rank() < 4 || !x.Packed(k.order) {
		k.order = dims.Order(k.order, x.Dims, x.Strides)
	}
	k.sizes = dims.Permute(k.sizes, x.Dims, k.order)
	for place, axis := range k.order {
		if !k.axes[axis].Unchanged() {
			k.changed = append(k.changed, axisOf(c.Node, k.axes[axis], place))
		}
	}
	if len(k.changed) == 0 {
		c.View(0, 0, x.Strides, 0)
		return nil
	}
	c.Require(0, k.order)
	c.Arrange(0, k.order)
	c.ReserveScratch(k.resize.Plan(gpu.IsHalf(x.DType), k.sizes, k.changed))
	return nil
}

var roundings = map[string]pool.Rounding{
	"floor": pool.Floor, "ceil": pool.Ceil, "round_prefer_floor": pool.RoundPreferFloor, "round_prefer_ceil": pool.RoundPreferCeil,
}

func axisOf(n *ir.Node, a resizing.Axis, place int) pool.Axis {
	nearest := n.Text("mode") == "nearest"
	s := pool.Axis{Place: place, In: a.In, Out: a.Out, Mapping: a.Mapping(n.Text("coordinate_transformation_mode"), nearest)}
	switch named, ok := roundings[n.Text("nearest_mode")]; {
	case !nearest:
		s.Rounding = pool.Linear
	case ok:
		s.Rounding = named
	case a.Scale() < 1:
		s.Rounding = pool.Ceil
	default:
		s.Rounding = pool.Floor
	}
	return s
}

func (k *resizer) Run(c *backend.Call) error {
	return k.resize.Run(bind.Queue(c), bind.Address(c.In[0]), bind.Address(c.Out[0]), bind.Scratch(c))
}
