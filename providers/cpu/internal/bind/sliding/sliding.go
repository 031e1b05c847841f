// Package sliding binds convolution and pooling. Its kernels keep the channels innermost.
package sliding

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/internal/dims"
	"github.com/ortgo/ortgo/internal/window"
	"github.com/ortgo/ortgo/internal/window/nodewindow"
)

// geometry is what every kernel here plans first.
type geometry struct {
	order []int
	axes  []window.Axis
}

// place slides a kernel over the first input, and asks for that input with the channels innermost.
func (g *geometry) place(c *device.Call, kernel []int, transposed bool) (err error) {
	g.requireChannelsLast(c)
	g.axes, err = nodewindow.Axes(g.axes, c.Node, c.In[0].Dims[2:], kernel, transposed)
	return err
}

func (g *geometry) requireChannelsLast(c *device.Call) {
	g.order = dims.ChannelsLast(g.order, c.In[0].Rank())
	c.Require(0, g.order)
}

func scratch[T any](c *device.Call, length int) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(c.Scratch()), length)
}
