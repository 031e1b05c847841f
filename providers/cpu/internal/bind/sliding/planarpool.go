package sliding

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/lines"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/planar"
)

const (
	fewChannels = 8  // fewer do not fill a vector
	longRow     = 40 // from here on, pooling along rows beats a transpose
	largeWindow = 49 // and with so many taps it does on shorter rows, since it takes the axes one by one
)

// inPlanes is float32 pooling for an input that has few channels, or lies in planes already.
type inPlanes struct {
	geometry
	sliding planar.Plan

	global    bool
	reduction lines.Reduce[float32]
	iterator  lines.Iterator
}

// plan reports whether the input suits it.
func (k *inPlanes) plan(c *backend.Call, op planar.Operation) bool {
	x, kernel := c.In[0], c.Ints("kernel_shape")
	planes, row := x.Dims[0]*x.Dims[1], x.Dims[x.Rank()-1]
	k.global = kernel == nil
	if k.global {
		row = dims.Count(x.Dims[2:])
	}
	pays := row >= longRow || row >= fewChannels && dims.Count(kernel) >= largeWindow
	if suits := x.Dims[1] < fewChannels && row >= fewChannels || pays && x.Packed(nil); !suits {
		return false
	}
	if k.global {
		k.planGlobal(c, op, planes, row)
	} else {
		axes, err := nodewindow.Axes(k.axes, c.Node, x.Dims[2:], kernel, false)
		k.axes, k.sliding.Operation = axes, op
		if err != nil || !k.sliding.Prepare(c.Team, planes, axes) {
			return false
		}
	}
	c.Require(0, nil)
	return true
}

func (k *inPlanes) planGlobal(c *backend.Call, op planar.Operation, planes, pixels int) {
	k.reduction.Op = lines.Average
	if op == planar.Max {
		k.reduction.Op = lines.Largest
	}
	k.iterator.Begin([]int{planes, pixels}, []int{1})
	k.iterator.Input(lines.X, 4, []int{pixels, 1})
	k.iterator.ShortOutput(lines.Y, 4, []int{1, 1}, 1)
	k.iterator.Plan(c.Team, &k.reduction)
}

func (k *inPlanes) run(c *backend.Call) {
	if k.global {
		k.iterator.SetAddress(lines.X, c.In[0].Ptr())
		k.iterator.SetAddress(lines.Y, c.Out[0].Ptr())
		k.iterator.Run(c.Team)
		return
	}
	k.sliding.In, k.sliding.Out = ir.Data[float32](c.In[0]), ir.Data[float32](c.Out[0])
	k.sliding.Run()
}
