package sliding

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/conv"
)

const (
	fedConv          = schema.Internal + "FedConv"
	firstFurtherPart = residualInput + 1
)

func newPrologue(n *ir.Node) *conv.Prologue {
	return &conv.Prologue{
		Scale: n.Floats("input_scale"), Shift: n.Floats("input_shift"),
		Activation: bind.Activation(ir.Attr[ir.Activation](n, "input_activation")),
	}
}

func bindPrologue(prologue *conv.Prologue, c *backend.Call) {
	prologue.Parts = prologue.Parts[:0]
	for i, in := range c.In {
		if i == 0 || i >= firstFurtherPart {
			prologue.Parts = append(prologue.Parts, conv.Part{Data: ir.Data[float32](in), Channels: in.Dims[1]})
		}
	}
}
