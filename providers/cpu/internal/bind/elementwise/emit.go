package elementwise

import (
	"math"

	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	pw "github.com/ortgo/ortgo/providers/cpu/internal/kernels/pointwise"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

type argument struct {
	pw.Value
	input   *ir.Value // nil for the result of an earlier step
	omitted bool
}

// emission is one operator being turned into instructions.
type emission struct {
	*pw.Builder
	node *ir.Node // has only the attributes
	args []argument
}

type emitter func(e emission) pw.Value

var emitters = map[string]emitter{
	"Add": fold(pw.Add), "Sub": fold(pw.Sub), "Mul": fold(pw.Mul), "Div": fold(pw.Div),
	"Min": fold(pw.Min), "Max": fold(pw.Max), "PRelu": fold(pw.PRelu), "Pow": power, "Mod": modulus,

	"Neg": unary(pw.Neg), "Abs": unary(pw.Abs), "Sign": unary(pw.Sign), "Relu": unary(pw.Relu),
	"Floor": unary(pw.Floor), "Ceil": unary(pw.Ceil), "Round": unary(pw.Round),
	"Sqrt": unary(pw.Sqrt), "Reciprocal": unary(pw.Reciprocal), "Exp": unary(pw.Exp), "Log": unary(pw.Log),
	"Sin": unary(pw.Sin), "Cos": unary(pw.Cos), "Erf": erf,
	"Tan": formula(math.Tan), "Asin": formula(math.Asin), "Acos": formula(math.Acos), "Atan": formula(math.Atan),
	"Sinh": formula(math.Sinh), "Cosh": formula(math.Cosh),
	"Asinh": formula(math.Asinh), "Acosh": formula(math.Acosh), "Atanh": formula(math.Atanh),

	"Equal": fold(pw.Equal), "Less": fold(pw.Less), "LessOrEqual": fold(pw.LessOrEqual),
	"Greater": swapped(pw.Less), "GreaterOrEqual": swapped(pw.LessOrEqual),
	"IsNaN": unary(pw.IsNaN), "IsInf": isInf, "Where": where, "Clip": clip,

	"And": fold(pw.And), "Or": fold(pw.Or), "Xor": fold(pw.Xor), "Not": unary(pw.Not),
	"BitwiseAnd": fold(pw.And), "BitwiseOr": fold(pw.Or), "BitwiseXor": fold(pw.Xor), "BitwiseNot": unary(pw.Not),
	"BitShift": shift, "Cast": cast, "BitCast": bitCast,

	"Sigmoid": activation(vmath.ActSigmoid), "Tanh": activation(vmath.ActTanh), "LeakyRelu": activation(vmath.ActLeakyRelu),
	"Elu": activation(vmath.ActElu), "HardSigmoid": activation(vmath.ActHardSigmoid), "Softplus": activation(vmath.ActSoftplus),
	"Mish": activation(vmath.ActMish), "Swish": activation(vmath.ActSwish),
	"HardSwish": hardSwish, "Gelu": gelu, "Selu": selu, "Celu": celu,
	"Softsign": softsign, "Shrink": shrink, "ThresholdedRelu": thresholdedRelu,
}

func (e emission) x() pw.Value { return e.args[0].Value }

func (e emission) as(v pw.Value, dtype tensor.DType) pw.Value {
	return e.Cast(v, dtype, convert.Rules{})
}

// likeX rounds a result to the type of the first input.
func (e emission) likeX(v pw.Value) pw.Value { return e.as(v, e.Type(e.x())) }

func (e emission) float(name string) float64 { return float64(e.node.Float(name)) }

func isFloat(dtype tensor.DType) bool {
	return dtype == tensor.Float32 || dtype == tensor.Float64 || convert.IsSmallFloat(dtype)
}

func unary(op pw.Op) emitter { return func(e emission) pw.Value { return e.Apply(op, e.x()) } }

func formula(f func(float64) float64) emitter {
	return func(e emission) pw.Value { return e.Map(f, e.x()) }
}

// fold combines any number of inputs from the left.
func fold(op pw.Op) emitter {
	return func(e emission) pw.Value {
		result := e.x()
		for _, arg := range e.args[1:] {
			result = e.Apply(op, result, arg.Value)
		}
		return result
	}
}

func swapped(op pw.Op) emitter {
	return func(e emission) pw.Value { return e.Apply(op, e.args[1].Value, e.x()) }
}

func modulus(e emission) pw.Value {
	if e.node.Flag("fmod") {
		return fold(pw.Rem)(e)
	}
	return fold(pw.Mod)(e)
}

func shift(e emission) pw.Value {
	if e.node.Text("direction") == "LEFT" {
		return fold(pw.ShiftLeft)(e)
	}
	return fold(pw.ShiftRight)(e)
}

// power computes in a type that holds both the base and the exponent.
func power(e emission) pw.Value {
	base, exponent := e.Widen(e.x()), e.Widen(e.args[1].Value)
	constant, known := e.args[1].input.Scalar()
	common := tensor.Float64
	switch dtype := e.Type(base); {
	case dtype == e.Type(exponent), dtype == tensor.Float32 && known && float64(float32(constant)) == constant:
		common = dtype
	case !isFloat(dtype) && !isFloat(e.Type(exponent)):
		common = tensor.Int64
	}
	return e.likeX(e.Apply(pw.Pow, e.as(base, common), e.as(exponent, common)))
}

func erf(e emission) pw.Value {
	if isFloat(e.Type(e.x())) {
		return e.Apply(pw.Erf, e.x())
	}
	return e.Map(math.Erf, e.x())
}

func isInf(e emission) pw.Value {
	switch negative, positive := e.node.Flag("detect_negative"), e.node.Flag("detect_positive"); {
	case negative && positive:
		return e.Apply(pw.IsInf, e.x())
	case negative:
		return e.Apply(pw.IsMinusInf, e.x())
	case positive:
		return e.Apply(pw.IsPlusInf, e.x())
	}
	return e.Apply(pw.Less, e.x(), e.x()) // never true
}

func where(e emission) pw.Value { return e.Select(e.x(), e.args[1].Value, e.args[2].Value) }

func clip(e emission) pw.Value {
	x := e.Widen(e.x())
	low, knownLow := e.args[1].input.Scalar()
	high, knownHigh := e.args[2].input.Scalar()
	if knownLow && knownHigh && low <= high && e.Type(x) == tensor.Float32 {
		return e.likeX(e.Activate(vmath.Activation{Kind: vmath.ActClip, Alpha: float32(low), Beta: float32(high)}, x))
	}
	for i, op := range []pw.Op{pw.Max, pw.Min} {
		if bound := e.args[1+i]; !bound.omitted {
			x = e.Apply(op, x, e.Widen(bound.Value))
		}
	}
	return e.likeX(x)
}

func cast(e emission) pw.Value {
	rounding := map[string]minifloat.Rounding{"up": minifloat.Up, "down": minifloat.Down, "nearest": minifloat.Nearest}
	rules := convert.Rules{Overflow: !e.node.Flag("saturate"), Rounding: rounding[e.node.Text("round_mode")]}
	return e.Cast(e.x(), tensor.DType(e.node.Int("to")), rules)
}

// bitCast also fills the rest of the byte properly, for the types that do not use all of it.
func bitCast(e emission) pw.Value {
	switch to := tensor.DType(e.node.Int("to")); to {
	case tensor.Bool, tensor.Int4, tensor.Uint4, tensor.Int2, tensor.Uint2:
		return e.as(e.Reinterpret(e.x(), tensor.Uint8), to)
	case tensor.Float4E2M1:
		return e.Reinterpret(e.as(e.x(), tensor.Uint4), to)
	default:
		return e.Reinterpret(e.x(), to)
	}
}

func activation(kind vmath.Kind) emitter {
	return func(e emission) pw.Value {
		return e.Activate(vmath.Activation{Kind: kind, Alpha: e.node.Float("alpha"), Beta: e.node.Float("beta")}, e.x())
	}
}

func hardSwish(e emission) pw.Value {
	return e.Activate(vmath.Activation{Kind: vmath.ActHardSwish, Alpha: 1.0 / 6, Beta: 0.5}, e.x())
}

func gelu(e emission) pw.Value {
	if e.node.Text("approximate") == "tanh" {
		return activation(vmath.ActGeluTanh)(e)
	}
	return activation(vmath.ActGelu)(e)
}

func selu(e emission) pw.Value {
	elu := e.Activate(vmath.Activation{Kind: vmath.ActElu, Alpha: e.node.Float("alpha")}, e.Widen(e.x()))
	return e.likeX(e.Activate(vmath.Activation{Kind: vmath.ActAffine, Alpha: e.node.Float("gamma")}, elu))
}

func celu(e emission) pw.Value {
	alpha := e.float("alpha")
	if alpha == 1 {
		return activation(vmath.ActElu)(e)
	}
	return e.Map(func(x float64) float64 { return max(x, 0) + min(0, alpha*math.Expm1(x/alpha)) }, e.x())
}

func softsign(e emission) pw.Value {
	x := e.Widen(e.x())
	divisor := e.Activate(vmath.Activation{Kind: vmath.ActAffine, Alpha: 1, Beta: 1}, e.Apply(pw.Abs, x))
	return e.likeX(e.Apply(pw.Div, x, divisor))
}

func shrink(e emission) pw.Value {
	bias, limit := e.float("bias"), e.float("lambd")
	return e.Map(func(x float64) float64 {
		switch {
		case x < -limit:
			return x + bias
		case x <= limit:
			return 0
		}
		return x - bias
	}, e.x())
}

func thresholdedRelu(e emission) pw.Value {
	threshold := e.float("alpha")
	return e.Map(func(x float64) float64 {
		if x <= threshold {
			return 0
		}
		return x
	}, e.x())
}
