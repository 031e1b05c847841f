package assemble

import (
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// quickClone is the most elements that are copied without a look for cancellation.
const quickClone = 1 << 16

// Clone is Operand.Clone for a run, which may be cancelled meanwhile.
func Clone(team *pool.Team, o *ir.Operand) (*tensor.Tensor, error) {
	team.Poll()
	if o.Count() <= quickClone || o.Buffer.Block != nil {
		return o.Clone()
	}
	t, err := tensor.New(o.DType, o.Dims...)
	if err != nil {
		return nil, err
	}
	var plan strided.Copy
	plan.Plan(team, o.CopySize(), o.Dims, dims.Strides(nil, o.Dims, nil), o.Strides)
	plan.Run(team, tensor.Header(t).Data, o.Ptr())
	return t, nil
}

// CloneTensor is Clone for a tensor.
func CloneTensor(team *pool.Team, t *tensor.Tensor) (*tensor.Tensor, error) {
	if t.Shape().Len() > quickClone {
		return Clone(team, ir.OperandOf(t))
	}
	team.Poll()
	return t.Clone()
}
