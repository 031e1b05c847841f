package formula

import (
	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	p "github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/tensor"
)

type formula func(c call) Value

var formulas = map[string]formula{
	"Add": fold(p.Add), "Sub": fold(p.Sub), "Mul": fold(p.Mul), "Div": fold(p.Div),
	"Min": fold(p.Min), "Max": fold(p.Max), "PRelu": fold(p.PRelu), "Pow": power, "Mod": modulus,

	"Neg": unary(p.Neg), "Abs": unary(p.Abs), "Sign": unary(p.Sign), "Relu": unary(p.Relu),
	"Floor": unary(p.Floor), "Ceil": unary(p.Ceil), "Round": unary(p.Round),
	"Sqrt": unary(p.Sqrt), "Reciprocal": unary(p.Reciprocal), "Exp": unary(p.Exp), "Log": unary(p.Log), "Erf": erf,
	"Sin": unary(p.Sin), "Cos": unary(p.Cos), "Tan": unary(p.Tan),
	"Asin": unary(p.Asin), "Acos": unary(p.Acos), "Atan": unary(p.Atan),
	"Sinh": unary(p.Sinh), "Cosh": unary(p.Cosh), "Expm1": unary(p.Expm1), "Log1p": unary(p.Log1p),
	"Asinh": unary(p.Asinh), "Acosh": unary(p.Acosh), "Atanh": unary(p.Atanh),

	"Equal": fold(p.Equal), "Less": fold(p.Less), "LessOrEqual": fold(p.LessOrEqual),
	"Greater": swapped(p.Less), "GreaterOrEqual": swapped(p.LessOrEqual),
	"IsNaN": unary(p.IsNaN), "IsInf": isInf, "Where": where, "Clip": clip,

	"And": fold(p.And), "Or": fold(p.Or), "Xor": fold(p.Xor), "Not": unary(p.Not),
	"BitwiseAnd": fold(p.And), "BitwiseOr": fold(p.Or), "BitwiseXor": fold(p.Xor), "BitwiseNot": unary(p.Not),
	"BitShift": shift, "Cast": cast, "BitCast": bitCast,

	"Sigmoid": activation, "Tanh": activation, "LeakyRelu": activation, "Elu": activation, "Gelu": activation,
	"HardSigmoid": activation, "HardSwish": activation, "Softplus": activation, "Mish": activation, "Swish": activation,
	"Selu": selu, "Celu": celu, "Softsign": softsign, "Shrink": shrink, "ThresholdedRelu": thresholdedRelu,
}

func unary(op p.Op) formula { return func(c call) Value { return c.Apply(op, c.in[0]) } }

func swapped(op p.Op) formula { return func(c call) Value { return c.Apply(op, c.in[1], c.in[0]) } }

// fold combines any number of inputs from the left.
func fold(op p.Op) formula {
	return func(c call) Value {
		result := c.in[0]
		for _, next := range c.in[1:] {
			result = c.Apply(op, result, next)
		}
		return result
	}
}

func modulus(c call) Value {
	if c.node.Flag("fmod") {
		return c.Apply(p.Rem, c.in...)
	}
	return c.Apply(p.Mod, c.in...)
}

func shift(c call) Value {
	if c.node.Text("direction") == "LEFT" {
		return c.Apply(p.ShiftLeft, c.in...)
	}
	return c.Apply(p.ShiftRight, c.in...)
}

// power computes in a type that holds both the base and the exponent.
func power(c call) Value {
	base := c.Widen(c.in[0])
	number, known := c.Known(c.in[1])
	if known && number == 2 && (c.isFloat(base) || !c.isFloat(c.Widen(c.in[1]))) {
		return c.likeFirst(c.Apply(p.Mul, base, base))
	}
	if known && c.Type(base) == tensor.Float32 && float64(float32(number)) == number {
		return c.likeFirst(c.with(p.Pow, base, number))
	}
	exponent, common := c.Widen(c.in[1]), tensor.Float64
	if c.Type(base) == c.Type(exponent) {
		common = c.Type(base)
	} else if !c.isFloat(base) && !c.isFloat(exponent) {
		common = tensor.Int64
	}
	return c.likeFirst(c.Apply(p.Pow, c.as(base, common), c.as(exponent, common)))
}

func erf(c call) Value { return c.likeFirst(c.Apply(p.Erf, c.floating(c.in[0]))) }

func isInf(c call) Value {
	switch negative, positive := c.node.Flag("detect_negative"), c.node.Flag("detect_positive"); {
	case negative && positive:
		return c.Apply(p.IsInf, c.in[0])
	case negative:
		return c.Apply(p.IsMinusInf, c.in[0])
	case positive:
		return c.Apply(p.IsPlusInf, c.in[0])
	}
	return c.Apply(p.Less, c.in[0], c.in[0]) // never true
}

func where(c call) Value { return c.Select(c.in[0], c.in[1], c.in[2]) }

func clip(c call) Value {
	x := c.Widen(c.in[0])
	low, knownLow := c.known(c.in[1])
	high, knownHigh := c.known(c.in[2])
	if knownLow && knownHigh && low <= high && c.Type(x) == tensor.Float32 {
		return c.likeFirst(c.Activate(ir.Activation{Op: "Clip", Alpha: float32(low), Beta: float32(high)}, x))
	}
	for i, op := range []p.Op{p.Max, p.Min} {
		if bound := c.in[1+i]; bound != omitted {
			x = c.Apply(op, x, c.Widen(bound))
		}
	}
	return c.likeFirst(x)
}

var roundings = map[string]minifloat.Rounding{"up": minifloat.Up, "down": minifloat.Down, "nearest": minifloat.Nearest}

func cast(c call) Value {
	rules := CastRules{Overflow: !c.node.Flag("saturate"), Rounding: roundings[c.node.Text("round_mode")]}
	return c.Cast(c.in[0], tensor.DType(c.node.Int("to")), rules)
}

func bitCast(c call) Value { return c.BitCast(c.in[0], tensor.DType(c.node.Int("to"))) }

// Activation returns the function of an operator that kernels can also apply to their own results.
// Clip is one as well, but its bounds are inputs.
func Activation(n *ir.Node) (ir.Activation, bool) {
	a := ir.Activation{Op: n.Op, Alpha: n.Float("alpha"), Beta: n.Float("beta")}
	switch n.Op {
	case "Relu", "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "Tanh", "Swish", "Softplus", "Mish":
	case "HardSwish":
		a.Alpha, a.Beta = 1.0/6, 0.5
	case "Gelu":
		if n.Text("approximate") == "tanh" {
			a.Op = "GeluTanh"
		}
	default:
		return a, false
	}
	return a, true
}

func activation(c call) Value {
	f, _ := Activation(c.node)
	return c.Activate(f, c.in[0])
}

func selu(c call) Value {
	elu := c.Activate(ir.Activation{Op: "Elu", Alpha: c.node.Float("alpha")}, c.Widen(c.in[0]))
	return c.likeFirst(c.with(p.Mul, elu, c.float("gamma")))
}

func celu(c call) Value {
	alpha := c.float("alpha")
	if alpha == 1 {
		return c.Activate(ir.Activation{Op: "Elu", Alpha: 1}, c.in[0])
	}
	x := c.Widen(c.in[0])
	curve := c.with(p.Mul, c.Apply(p.Expm1, c.with(p.Div, x, alpha)), alpha)
	return c.likeFirst(c.Apply(p.Add, c.Apply(p.Relu, x), c.with(p.Min, curve, 0)))
}

func softsign(c call) Value {
	x := c.Widen(c.in[0])
	return c.likeFirst(c.Apply(p.Div, x, c.with(p.Add, c.Apply(p.Abs, x), 1)))
}

func shrink(c call) Value {
	x, bias, limit := c.floating(c.in[0]), c.float("bias"), c.float("lambd")
	upper := c.Select(c.with(p.LessOrEqual, x, limit), c.Constant(0, x), c.with(p.Sub, x, bias))
	return c.as(c.Select(c.with(p.Less, x, -limit), c.with(p.Add, x, bias), upper), c.Type(c.in[0]))
}

func thresholdedRelu(c call) Value {
	x := c.Widen(c.in[0])
	return c.likeFirst(c.Select(c.with(p.LessOrEqual, x, c.float("alpha")), c.Constant(0, x), x))
}
