package movement

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/move"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

type rangeOp struct{ launch gpu.Launch[move.RangeParams] }

func (k *rangeOp) Plan(c *backend.Call) error {
	start, delta, count := c.In[0], c.In[2], c.Out[0].Count()
	k.launch = move.Range(move.RangeParams{
		Count: int64(count), Type: param.Type(c.Out[0].DType),
		Start: start.Int64(0), Delta: delta.Int64(0), FloatStart: start.Float(0), FloatDelta: delta.Float(0),
	})
	return nil
}

func (k *rangeOp) Run(c *backend.Call) error {
	k.launch.Params.To = bind.Address(c.Out[0])
	return k.launch.Run(bind.Queue(c))
}

type trilu struct{ launch gpu.Launch[move.TriluParams] }

func (k *trilu) Plan(c *backend.Call) error {
	c.Require(0, nil)
	c.InPlace(0, 0)
	out := c.Out[0]
	matrix := out.Dims[out.Rank()-2:]
	k.launch = move.Trilu(move.TriluParams{
		Count: int64(out.Count()), Rows: param.NewFastDivmod(matrix[0]), Cols: param.NewFastDivmod(matrix[1]),
		Size: int32(out.DType.Size()), Upper: c.Flag("upper"),
	})
	return nil
}

func (k *trilu) Run(c *backend.Call) error {
	p := &k.launch.Params
	p.To, p.From, p.Diagonal = bind.Address(c.Out[0]), bind.Address(c.In[0]), bind.Address(c.In[1])
	return k.launch.Run(bind.Queue(c))
}
