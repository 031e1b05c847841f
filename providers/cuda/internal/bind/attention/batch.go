package attention

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/flash"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// batch ties a node's operands to a kernel.
type batch struct {
	flash.Attention
	operands []*ir.Operand
	bases    []param.Pointer
}

func (b *batch) begin(sizes ...int) {
	b.Begin(sizes...)
	b.operands = b.operands[:0]
}

func (b *batch) add(m *flash.Matrices, o *ir.Operand, strides ...int) {
	b.Add(m, o.DType.Size(), strides...)
	b.operands = append(b.operands, o)
}

func (b *batch) plan(c *backend.Call, queries, keys, maskWidth, depth, width int) error {
	b.Params.Half = gpu.IsHalf(c.Out[0].DType)
	scratch, err := b.Plan(bind.Queue(c), queries, keys, maskWidth, depth, width)
	c.ReserveScratch(scratch)
	return err
}

func (b *batch) Run(c *backend.Call) error {
	b.bases = b.bases[:0]
	for _, o := range b.operands {
		b.bases = append(b.bases, bind.Address(o))
	}
	return b.Attention.Run(bind.Queue(c), b.bases, bind.Scratch(c))
}
