// Package pointwise runs elementwise operators, casts and chains of them on the device.
//
// A node becomes an expression, and that a short program for a kernel that interprets it. The
// program has an accumulator in registers, and slots in shared memory for the values that must wait.
package pointwise

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/formula"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
)

//go:embed ptx
var ptx embed.FS

var (
	narrowKernel = gpu.NewModule(ptx, "narrow").Kernel("chain_narrow")
	wideKernel   = gpu.NewModule(ptx, "wide").Kernel("chain_wide")
)

func init() {
	operator := bind.Operator{
		Supports: func(n *ir.Node) bool { return expressionOf(n) != nil },
		Halves:   bind.Halves{Free: true},
		Prepare:  prepare,
	}
	bind.Register(operator, formula.Chain)
	for op := range formula.Operators() {
		operator.Halves.Free = op != "BitCast"
		bind.Register(operator, op)
	}
}

func prepare(_ *gpu.Session, n *ir.Node) (backend.Binding, error) {
	p := compile(expressionOf(n), n.Out[0].DType())
	binding := backend.Binding{Strided: true, New: func() backend.Kernel { return &kernel{program: p} }}
	for i, in := range n.In {
		if _, single := in.Scalar(); single {
			binding.Absorbed = append(binding.Absorbed, i)
		}
	}
	return binding, nil
}
