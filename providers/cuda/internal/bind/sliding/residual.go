package sliding

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/conv"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// residualAdd finishes a convolution whose residual has another shape. It is a GEMM with no depth and two addends.
type residualAdd struct {
	used bool
	// offset is where in the scratch memory the convolution's result waits.
	offset  int
	result  ir.Operand
	problem gemm.Problem
	kernel  gemm.Kernel
}

func (a *residualAdd) plan(c *backend.Call, p *conv.Problem, result, order []int) error {
	a.result.Dims, a.result.Strides = result, dims.Strides(a.result.Strides, result, order)
	y, axes := c.Out[0], a.problem.Batch[:0]
	for i := range y.Rank() {
		axes = append(axes, gemm.Axis{
			Size: y.Dims[y.Rank()-1-i], Y: y.Strides[y.Rank()-1-i],
			Bias: bind.StrideFromEnd(c.In[residualInput], i), Residual: bind.StrideFromEnd(&a.result, i),
		})
	}
	slices.SortStableFunc(axes, func(a, b gemm.Axis) int { return a.Y - b.Y })
	a.problem = gemm.Problem{Half: p.Half, Columns: axes[0], Alpha: 1, HasBias: true, HasResidual: true, Activation: p.Activation}
	a.problem.Batch = slices.Delete(axes, 0, 1)
	a.problem.Fold()
	_, err := a.kernel.Plan(bind.Queue(c), &a.problem)
	return err
}

func (a *residualAdd) run(c *backend.Call, result param.Pointer) error {
	return a.kernel.Run(bind.Queue(c), gemm.Operands{Y: bind.Address(c.Out[0]), Bias: bind.Address(c.In[residualInput]), Residual: result}, 0)
}
