// Package pointwise runs elementwise operators, casts and chains of them on the device.
//
// A node becomes an expression, and that a short program for a kernel that interprets it. The
// program has an accumulator in registers, and slots in shared memory for the values that must wait.
package pointwise

//go:generate go run ../ptxgen

import (
	"embed"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
)

//go:embed ptx
var ptx embed.FS

var (
	narrowKernel = gpu.NewModule(ptx, "narrow").Kernel("chain_narrow")
	wideKernel   = gpu.NewModule(ptx, "wide").Kernel("chain_wide")
)

const chainOp = schema.Internal + "Elementwise"

func init() {
	operator := bind.Operator{
		Supports: func(n *ir.Node) bool { return expressionOf(n) != nil },
		Halves:   bind.Halves{Free: true},
		Prepare:  prepare,
	}
	bind.Register(operator, chainOp)
	for op := range formulas {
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

// stepsOf treats a single operator as a chain of one step.
func stepsOf(n *ir.Node) []ir.Step {
	if n.Op == chainOp {
		return ir.Attr[[]ir.Step](n, "steps")
	}
	step := ir.Step{Op: n.Op, Attrs: n.Attrs}
	for i := range n.In {
		step.Args = append(step.Args, i)
	}
	return []ir.Step{step}
}

// expressionOf returns nil for a node with a type or a step that kernels do not have.
func expressionOf(n *ir.Node) *term {
	if slices.ContainsFunc(n.In, func(in *ir.Value) bool { return in != nil && !storable(in.DType()) }) {
		return nil
	}
	values := make([]*term, len(n.In))
	for i, in := range n.In {
		values[i] = termOf(i, in)
	}
	for _, step := range stepsOf(n) {
		args := make([]*term, len(step.Args))
		for i, arg := range step.Args {
			if arg != ir.OmittedArg {
				args[i] = values[arg]
			}
		}
		var result *term
		if f, known := formulas[step.Op]; known {
			result = f(&ir.Node{Attrs: step.Attrs}, args)
		}
		if result == nil {
			return nil
		}
		values = append(values, result)
	}
	return values[len(values)-1]
}

// termOf makes a constant of one element part of the program.
func termOf(index int, v *ir.Value) *term {
	if v == nil {
		return nil
	}
	t := input(index, v.DType())
	value, single := v.Scalar()
	switch {
	case !single:
		return t
	case isFloat(t.dtype):
		return constant(t.dtype, t.number(value).bits)
	}
	return constant(t.dtype, uint64(ir.OperandOf(v.Const).Int64(0)))
}
