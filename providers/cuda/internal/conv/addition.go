package conv

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/product"
)

// addition finishes a convolution whose residual has another shape. It is a product with no depth and two addends.
type addition struct {
	used bool
	// offset is where in the scratch memory the convolution's result waits.
	offset  int
	result  ir.Operand
	problem product.Problem
	tiles   product.Tiles
}

func (a *addition) plan(c *backend.Call, p *Problem, result, order []int) error {
	a.result.Dims, a.result.Strides = result, dims.Strides(a.result.Strides, result, order)
	y, axes := c.Out[0], a.problem.Batch[:0]
	for i := range y.Rank() {
		axes = append(axes, product.Axis{
			Size: y.Dims[y.Rank()-1-i], Y: y.Strides[y.Rank()-1-i],
			Bias: product.StrideFromEnd(c.In[residualInput], i), Residual: product.StrideFromEnd(&a.result, i),
		})
	}
	slices.SortStableFunc(axes, func(a, b product.Axis) int { return a.Y - b.Y })
	a.problem = product.Problem{Half: p.Half, Columns: axes[0], Alpha: 1, HasBias: true, HasResidual: true, Activation: p.Activation}
	a.problem.Batch = slices.Delete(axes, 0, 1)
	a.problem.Fold()
	_, err := a.tiles.Plan(gpu.QueueOf(c), &a.problem)
	return err
}

func (a *addition) run(c *backend.Call, result param.Pointer) error {
	return a.tiles.Run(gpu.QueueOf(c), product.Operands{Y: param.Of(c.Out[0]), Bias: param.Of(c.In[residualInput]), Residual: result}, 0)
}
