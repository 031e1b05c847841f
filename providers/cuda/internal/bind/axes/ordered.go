package axes

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/order"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

func init() {
	supports := func(n *ir.Node) bool { return order.Takes(param.Type(n.In[0].DType())) }
	bind.Register(bind.Operator{Supports: supports, Prepare: bind.Dense[cumSum]}, "CumSum")
	bind.Register(bind.Operator{Supports: supports, Prepare: bind.Dense[topK]}, "TopK")
}

func linesOf(o *ir.Operand, axis int) order.Lines {
	axis = dims.ClampAxis(axis, o.Rank())
	inner := dims.Count(o.Dims[axis+1:])
	return order.Lines{Count: int64(dims.Count(o.Dims[:axis]) * inner), Length: int64(o.Dims[axis]), Inner: int64(inner)}
}

type cumSum struct{ kernel order.Scan }

func (k *cumSum) Plan(c *backend.Call) error {
	k.kernel.Params = order.ScanParams{
		Lines: linesOf(c.In[0], c.In[1].Int(0)), Type: param.Type(c.In[0].DType), Exclusive: c.Flag("exclusive"), Reverse: c.Flag("reverse"),
	}
	return nil
}

func (k *cumSum) Run(c *backend.Call) error {
	k.kernel.Params.X, k.kernel.Params.Y = bind.Address(c.In[0]), bind.Address(c.Out[0])
	return k.kernel.Run(bind.Queue(c))
}

type topK struct{ kernel order.Sort }

func (k *topK) Plan(c *backend.Call) error {
	c.ReserveScratch(k.kernel.Plan(linesOf(c.In[0], c.Int("axis")), c.In[1].Int(0), param.Type(c.In[0].DType), c.Flag("largest")))
	return nil
}

func (k *topK) Run(c *backend.Call) error {
	return k.kernel.Run(bind.Queue(c), bind.Address(c.In[0]), bind.Address(c.Out[0]), bind.Address(c.Out[1]), bind.Scratch(c))
}
