package sliding

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/internal/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/conv"
)

func init() { bind.Register(schema.Internal+"SeparableConv", bind.Exact, prepareSeparable) }

// weightsInput says which input holds each layer's weights. Its bias, a constant too, is in the next.
var weightsInput = [conv.Layers]int{conv.Expand: 4, conv.Depthwise: 1, conv.Project: 6}

type separableKernel struct {
	geometry
	filters   *[conv.Layers]*conv.Filter
	channels  int
	workspace int
	plan      conv.SeparablePlan
	residual  residual
}

func prepareSeparable(n *ir.Node) (device.Binding, error) {
	layers := [conv.Layers]*ir.Node{ir.Attr[*ir.Node](n, "expand"), n, ir.Attr[*ir.Node](n, "project")}
	shared, binding := separableKernel{filters: new([conv.Layers]*conv.Filter)}, device.Binding{Strided: true}
	for i, layer := range layers {
		if layer == nil {
			continue
		}
		weights := n.In[weightsInput[i]]
		packed := packConstant(layer, weights)
		if packed == nil {
			return binding, fmt.Errorf("weights of shape %v do not suit the window", weights.ConstDims())
		}
		shared.filters[i], shared.channels = &packed.forward, weights.ConstDims()[0]
		shared.plan.Layers[i].Activation, shared.residual.activation = activationOf(layer), activationOf(layer)
		binding.Absorbed = append(binding.Absorbed, weightsInput[i])
	}
	binding.New = func() device.Kernel { return new(shared) }
	return binding, nil
}

func (k *separableKernel) Plan(c *device.Call) (err error) {
	if err := k.place(c, c.In[1].Dims[2:], false); err != nil {
		return err
	}
	k.workspace, err = k.plan.Prepare(c.Team, k.filters, c.In[0].Dims[0], k.axes)
	c.ReserveScratch(4 * (k.workspace + k.residual.plan(c, &k.geometry, k.channels)))
	return err
}

func (k *separableKernel) Run(c *device.Call) error {
	memory := scratch[float32](c, k.workspace+k.residual.scratch)
	for i, input := range weightsInput {
		k.plan.Layers[i].Bias = ir.Data[float32](c.In[input+1])
	}
	k.plan.First().In, k.plan.Workspace = ir.Data[float32](c.In[0]), memory[:k.workspace]
	k.residual.before(c, &k.plan.Last().Operands, memory[k.workspace:])
	k.plan.Run()
	k.residual.after(c, memory[k.workspace:])
	return nil
}
