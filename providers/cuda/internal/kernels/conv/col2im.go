package conv

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var col2imKernels = channelwiseKernels("col2im")

// Col2Im is the second half of a transposed convolution: each output adds up what the inputs' taps put on it.
type Col2Im struct {
	problem Problem
	launch  gpu.Launch[col2imParams]
}

// Plan takes the transposed convolution. Its In is not used, and it has no residual.
func (k *Col2Im) Plan(p *Problem) {
	k.problem, k.launch.Block[0] = *p, blockThreads
	k.launch.Params = col2imParams{
		GroupChannels: param.NewFastDivmod(p.Out), StrideY: param.NewFastDivmod(p.Height.Stride), StrideX: param.NewFastDivmod(p.Width.Stride),
		Height: axisOf(p.Height), Width: axisOf(p.Width), Groups: int32(p.Groups), Activation: p.Activation,
	}
}

// Run takes the parts, which lie by input pixel, group, tap and output channel.
func (k *Col2Im) Run(q *gpu.Queue, parts, y, bias param.Pointer) error {
	p, l := &k.problem, &k.launch
	pack := packFor(p.Out, p.Half, y|bias)
	l.Kernel, l.Params.Columns, l.Params.Y, l.Params.Bias = col2imKernels[pack], parts, y, bias
	l.Params.Threads, l.Grid[0] = threadsFor(p.Images, p.Height.Out, p.Width.Out, p.Groups*p.Out/pack.channels)
	return l.Run(q)
}
