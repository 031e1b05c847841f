package elementwise

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/formula"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/pointwise"
	"github.com/ortgo/ortgo/tensor"
)

type value = formula.Value

// target turns formulas into a pointwise program, whose values have the same numbers.
type target struct {
	b      *pointwise.Builder
	inputs []*ir.Value
}

func compile(n *ir.Node) (*pointwise.Program, error) {
	types := make([]tensor.DType, len(n.In))
	for i, in := range n.In {
		types[i] = in.DType()
	}
	b := pointwise.NewBuilder(types...)
	result, err := formula.Build(target{b, n.In}, n)
	if err != nil {
		return nil, err
	}
	return b.Finish(result)
}

func (t target) Type(x value) tensor.DType { return t.b.Type(x) }

func (t target) Known(x value) (float64, bool) {
	if int(x) >= len(t.inputs) {
		return 0, false
	}
	return t.inputs[x].Scalar()
}

func (t target) Constant(number float64, like value) value { return t.b.Constant(number, t.Type(like)) }

func (t target) Apply(op primitive.Op, args ...value) value { return t.b.Apply(op, args...) }

func (t target) Activate(f ir.Activation, x value) value { return t.b.Activate(bind.Activation(f), x) }

func (t target) Select(condition, yes, no value) value { return t.b.Select(condition, yes, no) }

func (t target) Widen(x value) value { return t.b.Widen(x) }

func (t target) Narrow(x value, to tensor.DType) value { return t.b.Cast(x, to, convert.Rules{}) }

func (t target) Cast(x value, to tensor.DType, rules formula.CastRules) value {
	return t.b.Cast(x, to, convert.Rules(rules))
}

// BitCast also fills the rest of the byte properly, for the types that do not use all of it.
func (t target) BitCast(x value, to tensor.DType) value {
	switch to {
	case tensor.Bool, tensor.Int4, tensor.Uint4, tensor.Int2, tensor.Uint2:
		return t.Narrow(t.b.Reinterpret(x, tensor.Uint8), to)
	case tensor.Float4E2M1:
		return t.b.Reinterpret(t.Narrow(x, tensor.Uint4), to)
	}
	return t.b.Reinterpret(x, to)
}
