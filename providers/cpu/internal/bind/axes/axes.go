// Package axes binds the operators that work along some axes: softmax, normalisations, reductions and selections.
package axes

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/lines"
	"github.com/ortgo/ortgo/tensor"
)

// lineKernel is the kernel of an operator that is a lines.Kernel. Its arrange function describes the operands.
type lineKernel struct {
	kernel  lines.Kernel
	arrange func(k *lineKernel, c *backend.Call)

	iterator             lines.Iterator
	operands             []operandRef
	axes, order, strides []int
}

// operandRef is where an operand of the iterator is in a call.
type operandRef struct {
	role, index int
	output      bool
}

// maker returns a node's arithmetic, which all runners share.
type maker func(n *ir.Node) lines.Kernel

type makers map[tensor.DType]maker

func floats(single, double maker) makers {
	return makers{tensor.Float32: single, tensor.Float64: double}
}

func register(op string, arrange func(*lineKernel, *backend.Call), byType makers) {
	prepares := map[tensor.DType]bind.Prepare{}
	for dtype, newKernel := range byType {
		prepares[dtype] = func(n *ir.Node) (backend.Binding, error) {
			kernel := newKernel(n)
			return backend.Binding{Strided: true, New: func() backend.Kernel { return &lineKernel{kernel: kernel, arrange: arrange} }}, nil
		}
	}
	bind.Register(op, bind.HalvesAsFloat32, bind.ByType(0, prepares))
}

func (k *lineKernel) Plan(c *backend.Call) error {
	k.operands, k.axes = k.operands[:0], k.axes[:0]
	k.arrange(k, c)
	k.iterator.Plan(c.Team, k.kernel)
	return nil
}

func (k *lineKernel) Run(c *backend.Call) error {
	for _, p := range k.operands {
		operands := c.In
		if p.output {
			operands = c.Out
		}
		k.iterator.SetAddress(p.role, operands[p.index].Ptr())
	}
	k.iterator.Run(c.Team)
	return nil
}

// along adds axes of the first input, which may count from the end.
func (k *lineKernel) along(c *backend.Call, axes ...int) {
	for _, axis := range axes {
		k.axes = append(k.axes, dims.ClampAxis(axis, c.In[0].Rank()))
	}
}

// from adds an axis and all that follow it.
func (k *lineKernel) from(c *backend.Call, first int) {
	for axis := dims.ClampAxis(first, c.In[0].Rank()); axis < c.In[0].Rank(); axis++ {
		k.axes = append(k.axes, axis)
	}
}

// begin starts the iterator over a shape that the first input broadcasts to.
func (k *lineKernel) begin(c *backend.Call, shape []int) {
	for i := range k.axes {
		k.axes[i] += len(shape) - c.In[0].Rank()
	}
	k.iterator.Begin(shape, k.axes)
	k.input(c, lines.X, 0, len(shape))
	k.order = dims.Order(k.order, shape, k.strides)
}

func (k *lineKernel) input(c *backend.Call, role, index, rank int) {
	if o := c.In[index]; o != nil {
		k.strides = dims.BroadcastStrides(k.strides, o.Dims, o.Strides, rank)
		k.iterator.Input(role, o.DType.Size(), k.strides)
		k.operands = append(k.operands, operandRef{role, index, false})
	}
}

// whole is the length of an output's lines when they are as long as the input's.
const whole = -1

// output lays an output out in the first input's order, unless it lacks the axes that were reduced.
func (k *lineKernel) output(c *backend.Call, role, index, length int) {
	o := c.Out[index]
	if o == nil {
		return
	}
	if o.Rank() == len(k.order) {
		c.Arrange(index, k.order)
		k.strides = dims.Strides(k.strides, o.Dims, k.order)
	} else {
		k.strides = dims.Strides(k.strides, o.Dims, nil)
		for axis := range k.order {
			if slices.Contains(k.axes, axis) {
				k.strides = slices.Insert(k.strides, axis, 0)
			}
		}
	}
	if length == whole {
		k.iterator.Output(role, o.DType.Size(), k.strides)
	} else {
		k.iterator.ShortOutput(role, o.DType.Size(), k.strides, length)
	}
	k.operands = append(k.operands, operandRef{role, index, true})
}

// transform arranges an operator that turns each line into another.
func (k *lineKernel) transform(c *backend.Call) {
	k.begin(c, c.In[0].Dims)
	k.output(c, lines.Y, 0, whole)
	c.InPlace(0, 0)
}

func alongAxis(k *lineKernel, c *backend.Call) {
	k.along(c, c.Int("axis"))
	k.transform(c)
}

// everyAxisIfNone applies the usual meaning of an empty list.
func (k *lineKernel) everyAxisIfNone(c *backend.Call) {
	if len(k.axes) == 0 {
		k.from(c, 0)
	}
}
