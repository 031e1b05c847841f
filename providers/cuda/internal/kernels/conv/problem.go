// Package conv convolves on the device, with the channels innermost.
package conv

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

// Problem is Y = Activation(conv(A, B) + Bias + Residual), with operands of one type and no gaps. A, Y and the
// residual are NHWC. B is KRSC, unless the problem is depthwise.
type Problem struct {
	Half           bool
	Images, Groups int
	// In and Out count the channels of one group. In includes the zeros that make it a multiple of gemm.Vector.
	In, Out       int
	Height, Width window.Axis
	// Depthwise says that In is 1, and that B has a row for each tap, padded to whole vectors.
	Depthwise            bool
	HasBias, HasResidual bool
	Activation           param.Activation
}

// Pointwise reports whether each pixel of Y depends on just the same one of A, which makes the problem a plain GEMM.
func (p *Problem) Pointwise() bool {
	same := func(a window.Axis) bool { return a.Kernel == 1 && a.Stride == 1 && a.PadBefore == 0 && a.In == a.Out }
	return same(p.Height) && same(p.Width)
}

// ImplicitGEMM is a convolution as a GEMM whose kernel gathers the patches of the images as it loads them.
type ImplicitGEMM struct {
	gemm.Problem
	window gemm.Window
}

// Describe makes a row of each pixel of Y, and a matrix of the batch of each group.
func (e *ImplicitGEMM) Describe(p *Problem) {
	in, out, depth := p.Groups*p.In, p.Groups*p.Out, p.Height.Kernel*p.Width.Kernel*p.In
	bias, residual := 0, 0
	if p.HasBias {
		bias = 1
	}
	if p.HasResidual {
		residual = 1
	}
	e.Problem = gemm.Problem{
		Half: p.Half, Alpha: 1, HasBias: p.HasBias, HasResidual: p.HasResidual, Activation: p.Activation,
		Rows:    gemm.Axis{Size: p.Images * p.Height.Out * p.Width.Out, A: in, Y: out, Residual: residual * out},
		Columns: gemm.Axis{Size: p.Out, B: depth, Y: 1, Bias: bias, Residual: residual},
		Depth:   gemm.Axis{Size: depth, A: 1, B: 1},
		Batch:   e.Batch[:0],
	}
	if p.Groups > 1 {
		e.Batch = append(e.Batch,
			gemm.Axis{Size: p.Groups, A: p.In, B: p.Out * depth, Y: p.Out, Bias: bias * p.Out, Residual: residual * p.Out})
	}
	if !p.Pointwise() {
		e.window = gemm.Window{Height: p.Height, Width: p.Width, Channels: p.In, RowStride: p.Width.In * in, PixelStride: in}
		e.Window, e.Rows.A = &e.window, p.Height.In*e.window.RowStride
	}
}
