// Package conv convolves on the device, with the channels innermost.
package conv

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/cudnn"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/product"
)

//go:embed ptx
var ptx embed.FS

// Problem is Y = Activation(conv(A, B) + Bias + Residual), with operands of one type and no gaps. A, Y and the
// residual are NHWC. B is KRSC, unless the problem is depthwise.
type Problem struct {
	Half           bool
	Images, Groups int
	// In and Out count the channels of one group. In includes the zeros that make it a multiple of product.Vector.
	In, Out       int
	Height, Width window.Axis
	// Depthwise says that In is 1, and that B has a row for each tap, padded to whole vectors.
	Depthwise            bool
	HasBias, HasResidual bool
	Activation           param.Activation
}

// Pointwise reports whether each pixel of Y depends on just the same one of A, which makes the problem a plain product.
func (p *Problem) Pointwise() bool {
	same := func(a window.Axis) bool { return a.Kernel == 1 && a.Stride == 1 && a.PadBefore == 0 && a.In == a.Out }
	return same(p.Height) && same(p.Width)
}

// engine runs a Problem. cuBLASLt has the first go at a pointwise one, and cuDNN at any other that is not depthwise.
type engine struct {
	isDepthwise bool
	depthwise   depthwise
	window      product.Window
	product     product.Problem
	sums        product.Engine
	cudnn       cudnn.Convolution
}

// plan returns the bytes of scratch memory that run needs.
func (e *engine) plan(q *gpu.Queue, p *Problem) (scratch int, err error) {
	e.isDepthwise = p.Depthwise
	if e.isDepthwise {
		e.depthwise.plan(p)
		return 0, nil
	}
	e.describe(p)
	scratch, err = e.sums.Plan(q, &e.product)
	if err != nil || e.sums.Settled {
		return scratch, err
	}
	if e.cudnn.Plan(q, &cudnn.Problem{
		Half: p.Half, Images: p.Images, Groups: p.Groups, In: p.In, Out: p.Out, Height: p.Height, Width: p.Width, Epilogue: e.product.Epilogue(),
	}) {
		scratch = max(scratch, e.sums.Prefer(&e.cudnn))
	}
	return scratch, nil
}

// describe makes a row of each pixel of Y, and a member of the batch of each group.
func (e *engine) describe(p *Problem) {
	in, out, depth := p.Groups*p.In, p.Groups*p.Out, p.Height.Kernel*p.Width.Kernel*p.In
	bias, residual := 0, 0
	if p.HasBias {
		bias = 1
	}
	if p.HasResidual {
		residual = 1
	}
	e.product = product.Problem{
		Half: p.Half, Alpha: 1, HasBias: p.HasBias, HasResidual: p.HasResidual, Activation: p.Activation,
		Rows:    product.Axis{Size: p.Images * p.Height.Out * p.Width.Out, A: in, Y: out, Residual: residual * out},
		Columns: product.Axis{Size: p.Out, B: depth, Y: 1, Bias: bias, Residual: residual},
		Depth:   product.Axis{Size: depth, A: 1, B: 1},
		Batch:   e.product.Batch[:0],
	}
	if p.Groups > 1 {
		e.product.Batch = append(e.product.Batch,
			product.Axis{Size: p.Groups, A: p.In, B: p.Out * depth, Y: p.Out, Bias: bias * p.Out, Residual: residual * p.Out})
	}
	if !p.Pointwise() {
		e.window = product.Window{Height: p.Height, Width: p.Width, Channels: p.In, LineStride: p.Width.In * in, PixelStride: in}
		e.product.Window, e.product.Rows.A = &e.window, p.Height.In*e.window.LineStride
	}
}

func (e *engine) run(q *gpu.Queue, o product.Operands, scratch param.Pointer) error {
	if e.isDepthwise {
		return e.depthwise.run(q, o)
	}
	return e.sums.Run(q, o, scratch)
}
