package conv

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var depthwiseKernels = channelwiseKernels("depthwise")

// Depthwise runs a Problem whose groups have one input channel.
type Depthwise struct {
	problem *Problem
	launch  gpu.Launch[depthwiseParams]
}

func (d *Depthwise) Plan(p *Problem) {
	out := p.Groups * p.Out
	d.problem, d.launch.Block[0] = p, blockThreads
	d.launch.Params = depthwiseParams{
		Multiplier: param.NewFastDivmod(p.Out), Height: axisOf(p.Height), Width: axisOf(p.Width),
		In: int32(p.Groups), Out: int32(out), TapStride: int32(Padded(out, p.Half)), Activation: p.Activation,
	}
}

func (d *Depthwise) Run(q *gpu.Queue, o gemm.Operands) error {
	p, l := d.problem, &d.launch
	pack := packFor(p.Groups, p.Half, o.A|o.Y|o.Bias|o.Residual)
	if p.Out > 1 {
		pack.channels = 1
	}
	l.Kernel = depthwiseKernels[pack]
	l.Params.Threads, l.Grid[0] = threadsFor(p.Images, p.Height.Out, gpu.CeilDiv(p.Width.Out, depthwisePixels), p.Groups*p.Out/pack.channels)
	l.Params.X, l.Params.W, l.Params.Y, l.Params.Bias, l.Params.Residual = o.A, o.B, o.Y, o.Bias, o.Residual
	return l.Run(q)
}
