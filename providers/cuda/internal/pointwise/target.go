package pointwise

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/formula"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/tensor"
)

type value = formula.Value

// target turns formulas into terms.
type target struct {
	terms       []*term // by value
	unsupported bool
}

// expressionOf returns nil for a node with a type or a step that kernels do not have.
func expressionOf(n *ir.Node) *term {
	var t target
	for i, in := range n.In {
		if in != nil && !storable(in.DType()) {
			return nil
		}
		t.terms = append(t.terms, termOf(i, in))
	}
	result, err := formula.Build(&t, n)
	if err != nil || t.unsupported {
		return nil
	}
	return t.terms[result]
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

// add takes nil for what kernels cannot compute, and lets the formula go on with any value.
func (t *target) add(x *term) value {
	if x == nil {
		t.unsupported, x = true, constant(tensor.Float32, 0)
	}
	t.terms = append(t.terms, x)
	return value(len(t.terms) - 1)
}

func (t *target) Type(x value) tensor.DType { return t.terms[x].dtype }

func (t *target) Known(x value) (float64, bool) { return t.terms[x].known() }

func (t *target) Constant(number float64, like value) value {
	return t.add(t.terms[like].number(number))
}

func (t *target) Apply(op primitive.Op, args ...value) value {
	terms := make([]*term, len(args))
	for i, arg := range args {
		terms[i] = t.terms[arg]
	}
	return t.add(apply(op, terms))
}

func (t *target) Activate(f ir.Activation, x value) value { return t.add(activate(f, t.terms[x])) }

func (t *target) Select(condition, yes, no value) value {
	return t.add(choose(t.terms[condition], t.terms[yes], t.terms[no]))
}

func (t *target) Widen(x value) value { return t.Narrow(x, t.Type(x)) }

// Narrow leaves halves in float32, until they are stored.
func (t *target) Narrow(x value, to tensor.DType) value { return t.add(t.terms[x].as(held(to))) }

func (t *target) Cast(x value, to tensor.DType, _ formula.CastRules) value {
	if !storable(to) {
		return t.add(nil)
	}
	return t.add(t.terms[x].as(to))
}

func (t *target) BitCast(x value, to tensor.DType) value { return t.add(bitCast(t.terms[x], to)) }
