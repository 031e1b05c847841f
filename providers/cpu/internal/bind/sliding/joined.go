package sliding

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() { bind.Register(schema.Internal+"JoinedConv", bind.Exact, prepareJoined) }

// joinedKernel concatenates along the channels. Convolutions write their parts in place, and the rest are copied.
type joinedKernel struct {
	parts     []joinedPart
	order     []int
	workspace int
}

type joinedPart struct {
	layer             *ir.Node // nil if the part is copied
	input             int      // a layer's weights and bias follow
	channel, channels int
	weights           *weights
	conv              *convKernel
	mover             strided.Copy
}

func prepareJoined(n *ir.Node) (backend.Binding, error) {
	var shared []joinedPart
	binding, input := backend.Binding{Strided: true}, 0
	for _, layer := range ir.Attr[[]*ir.Node](n, "layers") {
		part := joinedPart{layer: layer, input: input}
		input++
		if layer != nil {
			// Weights that cannot be packed are refused by the shape rule.
			packed, err := packConstant(layer, n.In[input], n.Precision)
			if err != nil {
				return binding, err
			}
			part.weights = packed
			binding.Absorbed, input = append(binding.Absorbed, input), input+2
		}
		shared = append(shared, part)
	}
	binding.New = func() backend.Kernel {
		k := &joinedKernel{}
		for _, part := range shared {
			if part.layer != nil {
				part.conv = newConvKernel(part.layer, part.weights)
				part.conv.operands.Activation = activationOf(part.layer)
			}
			k.parts = append(k.parts, part)
		}
		return k
	}
	return binding, nil
}

func (k *joinedKernel) Plan(c *backend.Call) error {
	out, channel := c.Out[0], 0
	k.order, k.workspace = dims.ChannelsLast(k.order, out.Rank()), 0
	c.Arrange(0, k.order)
	for i := range k.parts {
		part := &k.parts[i]
		if in := c.In[part.input]; part.layer == nil {
			part.channels = in.Dims[1]
			part.mover.Plan(c.Team, 4, in.Dims, out.Strides, in.Strides)
		} else if err := k.planLayer(c, part); err != nil {
			return fmt.Errorf("%s: %w", part.layer.Origin, err)
		}
		part.channel, channel = channel, channel+part.channels
	}
	c.ReserveScratch(4 * k.workspace)
	return nil
}

func (k *joinedKernel) planLayer(c *backend.Call, part *joinedPart) (err error) {
	c.Require(part.input, k.order)
	c.Require(part.input+2, nil)
	own, x, w := part.conv, c.In[part.input], c.In[part.input+1]
	own.axes, err = nodewindow.Axes(own.axes, part.layer, x.Dims[2:], w.Dims[2:], isTransposed(part.layer))
	if err != nil {
		return err
	}
	part.channels = c.In[part.input+2].Dims[0]
	own.forward.Pitch, own.transposed.Pitch = c.Out[0].Dims[1], c.Out[0].Dims[1]
	err = own.prepare(c.Team, part.layer, x.Dims[0])
	k.workspace = max(k.workspace, own.workspace)
	return err
}

func (k *joinedKernel) Run(c *backend.Call) error {
	out, memory := ir.Data[float32](c.Out[0]), scratch[float32](c, k.workspace)
	for i := range k.parts {
		switch part := &k.parts[i]; {
		case part.layer != nil:
			o := part.conv.operands
			o.In, o.Bias = ir.Data[float32](c.In[part.input]), ir.Data[float32](c.In[part.input+2])
			o.Out, o.Workspace = out[part.channel:], memory[:part.conv.workspace]
			part.conv.convolve(part.layer)
		case part.channels > 0:
			part.mover.Run(c.Team, unsafe.Pointer(&out[part.channel]), c.In[part.input].Ptr())
		}
	}
	return nil
}
