package elementwise

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/formula"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/pointwise"
	"github.com/ortgo/ortgo/tensor"
)

type value = formula.Value

// target turns formulas into expressions.
type target struct {
	values      []*pointwise.Expr // by value
	unsupported bool
}

// expressionOf returns nil for a node with a type or a step that kernels do not have.
func expressionOf(n *ir.Node) *pointwise.Expr {
	var t target
	for i, in := range n.In {
		if in != nil && !pointwise.Storable(in.DType()) {
			return nil
		}
		t.values = append(t.values, inputOf(i, in))
	}
	result, err := formula.Build(&t, n)
	if err != nil || t.unsupported {
		return nil
	}
	return t.values[result]
}

// inputOf makes a constant of one element part of the program.
func inputOf(index int, v *ir.Value) *pointwise.Expr {
	if v == nil {
		return nil
	}
	if number, single := v.Scalar(); single {
		return pointwise.Scalar(v.DType(), number, ir.OperandOf(v.Const).Int64(0))
	}
	return pointwise.Input(index, v.DType())
}

// activate returns nil for a function that kernels do not know.
func activate(f ir.Activation, x *pointwise.Expr) *pointwise.Expr {
	function, known := bind.Function(f)
	if !known {
		return nil
	}
	return pointwise.Activate(function, x)
}

// add takes nil for what kernels cannot compute, and lets the formula go on with any value.
func (t *target) add(x *pointwise.Expr) value {
	if x == nil {
		t.unsupported, x = true, pointwise.Scalar(tensor.Float32, 0, 0)
	}
	t.values = append(t.values, x)
	return value(len(t.values) - 1)
}

func (t *target) Type(x value) tensor.DType { return t.values[x].Type() }

func (t *target) Known(x value) (float64, bool) { return t.values[x].Known() }

func (t *target) Constant(number float64, like value) value {
	return t.add(t.values[like].Number(number))
}

func (t *target) Apply(op primitive.Op, args ...value) value {
	values := make([]*pointwise.Expr, len(args))
	for i, arg := range args {
		values[i] = t.values[arg]
	}
	return t.add(pointwise.Apply(op, values...))
}

func (t *target) Activate(f ir.Activation, x value) value { return t.add(activate(f, t.values[x])) }

func (t *target) Select(condition, yes, no value) value {
	return t.add(pointwise.Select(t.values[condition], t.values[yes], t.values[no]))
}

func (t *target) Widen(x value) value { return t.Narrow(x, t.Type(x)) }

// Narrow leaves halves in float32, until they are stored.
func (t *target) Narrow(x value, to tensor.DType) value {
	return t.add(t.values[x].As(pointwise.ComputeType(to)))
}

func (t *target) Cast(x value, to tensor.DType, _ formula.CastRules) value {
	if !pointwise.Storable(to) {
		return t.add(nil)
	}
	return t.add(t.values[x].As(to))
}

func (t *target) BitCast(x value, to tensor.DType) value {
	return t.add(pointwise.BitCast(t.values[x], to))
}
