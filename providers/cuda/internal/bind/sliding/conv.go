// Package sliding binds the operators that slide a window: convolution and pooling.
package sliding

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/conv"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/dispatch"
	"github.com/ortgo/ortgo/tensor"
)

const (
	biasInput     = 2
	residualInput = 3
)

func init() {
	operator := bind.Operator{Supports: supports, Worthwhile: true, Halves: bind.Halves{Together: bind.Every}, Prepare: prepare}
	bind.Register(operator, "Conv")
	// The weights are rounded once, after they have been scaled.
	operator.Halves.Together = []int{0, biasInput, residualInput}
	bind.Register(operator, schema.Internal+"Conv")
}

func supports(n *ir.Node) bool {
	_, known := bind.Activation(n)
	rank := max(n.In[0].Rank, n.In[1].Rank, len(n.Ints("kernel_shape"))+2)
	return known && n.In[0].DType() == tensor.Float32 && (rank == 3 || rank == 4) && (n.In[1].IsConst() || len(n.Floats("scale")) == 0)
}

type convolution struct {
	problem conv.Problem
	engine  dispatch.Conv
	// weights are packed at load if they are constant.
	weights        param.Pointer
	images, filter staged
	residualAdd    residualAdd
	// workspace is where the engine's part of the scratch memory starts.
	workspace     int
	axes          []window.Axis
	order, result []int
}

// staged is an input that may be repacked into the scratch memory on every run.
type staged struct {
	repack conv.Repack
	used   bool
	offset int
}

func prepare(s *gpu.Session, n *ir.Node) (binding backend.Binding, err error) {
	shared := convolution{problem: conv.Problem{Half: gpu.IsHalf(n.In[0].DType()), Groups: n.Int("group")}}
	if shape := n.In[1].ConstDims(); (len(shape) == 3 || len(shape) == 4) && !slices.Contains(shape, 0) {
		type packing struct {
			layout conv.Repacking
			// scaledBy keeps the weights of a node that has scales to itself.
			scaledBy *ir.Node
		}
		how := packing{layout: filterRepacking(ir.OperandOf(n.In[1].Const), isDepthwise(shape, shared.problem.Groups), shared.problem.Half)}
		if len(n.Floats("scale")) > 0 {
			how.scaledBy = n
		}
		shared.weights, err = bind.UploadPacked(s, n.In[1], how, func(w *ir.Operand) []byte {
			return packFilters(how.layout, n.In[0].DType(), w, n.Floats("scale"))
		})
		binding.Absorbed = []int{1}
	}
	binding.Strided, binding.New = true, func() backend.Kernel { k := shared; return &k }
	return binding, err
}

func residualOf(c *backend.Call) *ir.Operand {
	if len(c.In) <= residualInput {
		return nil
	}
	return c.In[residualInput]
}

func (k *convolution) Plan(c *backend.Call) error {
	if err := k.describe(c); err != nil {
		return err
	}
	p, q, w := &k.problem, bind.Queue(c), c.In[1]
	k.planInputs(c, w.Dims[1], filterRepacking(w, p.Depthwise, p.Half))
	if err := k.planResidual(c); err != nil {
		return err
	}
	scratch, err := k.engine.Plan(q, p)
	c.ReserveScratch(k.workspace + scratch)
	return err
}

// planInputs takes the channels of a group before padding. It starts the scratch memory afresh.
func (k *convolution) planInputs(c *backend.Call, channels int, filters conv.Repacking) {
	p, x := &k.problem, c.In[0]
	k.order, k.workspace = dims.ChannelsLast(k.order, x.Rank()), 0
	k.images.used = p.In != channels
	if k.images.used {
		k.images.offset = k.reserve(k.images.repack.Plan(repackingOf(x, p.Groups, p.Half), gpu.IsHalf(x.DType)))
	} else {
		c.Require(0, k.order)
	}
	k.filter.used = k.weights == 0
	if k.filter.used {
		k.filter.offset = k.reserve(k.filter.repack.Plan(filters, gpu.IsHalf(c.In[1].DType)))
	}
	c.Require(biasInput, nil)
}

// reserve returns the offset of a part of the scratch memory.
func (k *convolution) reserve(bytes int) int {
	const alignment = 256
	offset := k.workspace
	k.workspace += gpu.CeilDiv(bytes, alignment) * alignment
	return offset
}

func (k *convolution) describe(c *backend.Call) (err error) {
	p, x, w := &k.problem, c.In[0], c.In[1]
	k.axes, err = nodewindow.Axes(k.axes, c.Node, x.Dims[2:], w.Dims[2:], false)
	if err != nil {
		return err
	}
	k.result = append(k.result[:0], x.Dims[0], w.Dims[0])
	p.Height, p.Width = window.Unit, window.Unit
	for _, a := range k.axes {
		if err := checkLength(a.In, a.PadBefore, a.PadAfter); err != nil {
			return err
		}
		if a.Out == 1 {
			a.Stride = 1
		}
		if a.Kernel == 1 {
			a.Dilation = 1
		}
		k.result, p.Height, p.Width = append(k.result, a.Out), p.Width, a
	}
	p.Images, p.In, p.Out = x.Dims[0], conv.Padded(w.Dims[1], p.Half), w.Dims[0]/p.Groups
	p.Depthwise = isDepthwise(w.Dims, p.Groups)
	if p.Depthwise {
		p.In = 1
	}
	p.HasBias = c.In[biasInput] != nil
	return nil
}

// checkLength is needed because the kernels work out places in 32 bits.
func checkLength(pixels, before, after int) error {
	const longest = 1 << 30
	if length := int64(pixels) + int64(before) + int64(max(after, 0)); length > longest {
		return fmt.Errorf("an axis of a convolution on the GPU may have %d pixels with its padding, not %d", longest, length)
	}
	return nil
}

func (k *convolution) planResidual(c *backend.Call) error {
	p, residual, y := &k.problem, residualOf(c), c.Out[0]
	if y.Rank() == len(k.order) {
		c.Arrange(0, k.order)
	}
	p.Activation, _ = bind.Activation(c.Node)
	p.HasResidual = residual != nil && slices.Equal(residual.Dims, k.result)
	if p.HasResidual {
		c.Require(residualInput, k.order)
	}
	k.residualAdd.used = residual != nil && !p.HasResidual
	if !k.residualAdd.used {
		return nil
	}
	k.residualAdd.offset = k.reserve(dims.Count(k.result) * param.FloatSize(p.Half))
	err := k.residualAdd.plan(c, p, k.result, k.order)
	p.Activation = param.Activation{}
	return err
}

// address returns where the kernel finds an input.
func (s *staged) address(c *backend.Call, input int) (param.Pointer, error) {
	if !s.used {
		return bind.Address(c.In[input]), nil
	}
	to := bind.Scratch(c).Add(s.offset)
	return to, s.repack.Run(bind.Queue(c), to, bind.Address(c.In[input]))
}

// operands repacks the images and the filters, if it must, and returns their addresses.
func (k *convolution) operands(c *backend.Call) (o gemm.Operands, err error) {
	o.B = k.weights
	o.A, err = k.images.address(c, 0)
	if err == nil && k.filter.used {
		o.B, err = k.filter.address(c, 1)
	}
	return o, err
}

func (k *convolution) Run(c *backend.Call) error {
	o, err := k.operands(c)
	if err != nil {
		return err
	}
	o.Y, o.Bias = bind.Address(c.Out[0]), bind.Address(c.In[biasInput])
	if k.residualAdd.used {
		o.Y = bind.Scratch(c).Add(k.residualAdd.offset)
	} else {
		o.Residual = bind.Address(residualOf(c))
	}
	if err := k.engine.Run(bind.Queue(c), o, bind.Scratch(c).Add(k.workspace)); err != nil || !k.residualAdd.used {
		return err
	}
	return k.residualAdd.run(c, o.Y)
}
