package dispatch

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/conv"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/cudnn"
)

// Conv runs a convolution. If it is large, cuBLASLt is asked first about a pointwise one, and cuDNN about any other that is not depthwise.
type Conv struct {
	isDepthwise bool
	depthwise   conv.Depthwise
	implicit    conv.ImplicitGEMM
	gemm        GEMM
	cudnn       cudnn.Convolution
}

// Plan returns the bytes of scratch memory that Run needs.
func (e *Conv) Plan(q *gpu.Queue, p *conv.Problem) (scratch int, err error) {
	e.isDepthwise = p.Depthwise
	if e.isDepthwise {
		e.depthwise.Plan(p)
		return 0, nil
	}
	e.implicit.Describe(p)
	scratch, err = e.gemm.plan(q, &e.implicit.Problem, libraryWinsConvolution(&e.implicit.Problem, q.TF32))
	if err != nil || e.gemm.settled {
		return scratch, err
	}
	if e.cudnn.Plan(q, &cudnn.Problem{
		Half: p.Half, Images: p.Images, Groups: p.Groups, In: p.In, Out: p.Out, Height: p.Height, Width: p.Width, Epilogue: epilogueOf(&e.implicit.Problem),
	}) {
		scratch = max(scratch, e.gemm.prefer(&e.cudnn))
	}
	return scratch, nil
}

// Run puts the convolution on the queue.
func (e *Conv) Run(q *gpu.Queue, o gemm.Operands, scratch param.Pointer) error {
	if e.isDepthwise {
		return e.depthwise.Run(q, o)
	}
	return e.gemm.Run(q, o, scratch)
}
