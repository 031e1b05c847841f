package pointwise

import (
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A formula says what an operator makes of its inputs, or returns nil if kernels cannot compute it.
// The node has only the attributes, and an omitted input is nil.
type formula func(n *ir.Node, in []*term) *term

var formulas = map[string]formula{
	"Add": fold(opAdd), "Sub": fold(opSub), "Mul": fold(opMul), "Min": fold(opMin), "Max": fold(opMax),
	"Div": binary(divide), "Pow": binary(power), "PRelu": binary(prelu), "Mod": modulus,

	"Neg": unary(negate), "Abs": unary(absolute), "Sign": unary(sign),
	"Floor": direct(opFloor), "Ceil": direct(opCeil), "Round": direct(opRound),
	"Sqrt": direct(opSqrt), "Exp": direct(opExp), "Log": direct(opLog),
	"Sin": direct(opSin), "Cos": direct(opCos), "Tan": direct(opTan),
	"Asin": direct(opAsin), "Acos": direct(opAcos), "Atan": direct(opAtan),
	"Sinh": direct(opSinh), "Cosh": direct(opCosh), "Tanh": direct(opTanh),
	"Asinh": direct(opAsinh), "Acosh": direct(opAcosh), "Atanh": direct(opAtanh),
	"Reciprocal": unary(func(x *term) *term { return x.number(1).do(opDiv, x) }),
	"Erf":        unary(func(x *term) *term { return floating(x).do(opErf).as(held(x.dtype)) }),

	"Equal": fold(opEqual), "Less": fold(opLess), "LessOrEqual": fold(opLessOrEqual),
	"Greater": swapped(opLess), "GreaterOrEqual": swapped(opLessOrEqual),
	"IsNaN": unary(func(x *term) *term { return not(x.do(opEqual, x)) }), "IsInf": isInf,
	"Where": func(_ *ir.Node, in []*term) *term { return choose(in[0], in[1], in[2]) },
	"Clip":  func(_ *ir.Node, in []*term) *term { return clip(in[0], in[1], in[2]) },

	"And": fold(opAnd), "Or": fold(opOr), "Xor": fold(opXor), "Not": unary(not),
	"BitwiseAnd": fold(opAnd), "BitwiseOr": fold(opOr), "BitwiseXor": fold(opXor), "BitwiseNot": unary(not),
	"BitShift": shift, "Cast": cast, "BitCast": bitCast,

	"Relu": activation("Relu"), "LeakyRelu": activation("LeakyRelu"), "Sigmoid": activation("Sigmoid"),
	"HardSigmoid": activation("HardSigmoid"), "Swish": activation("Swish"), "Elu": activation("Elu"),
	"Softplus": activation("Softplus"), "Mish": activation("Mish"),
	"HardSwish": unary(func(x *term) *term { return activate(ir.Activation{Op: "HardSwish", Alpha: 1.0 / 6, Beta: 0.5}, x) }),
	"Softsign":  unary(func(x *term) *term { return x.do(opDiv, absolute(x).with(opAdd, 1)) }),
	"Gelu":      gelu, "Selu": selu, "Celu": celu, "Shrink": shrink, "ThresholdedRelu": thresholdedRelu,
}

func unary(f func(x *term) *term) formula {
	return func(_ *ir.Node, in []*term) *term { return f(in[0]) }
}

func binary(f func(x, y *term) *term) formula {
	return func(_ *ir.Node, in []*term) *term { return f(in[0], in[1]) }
}

func direct(op opcode) formula { return unary(func(x *term) *term { return x.do(op) }) }

func swapped(op opcode) formula { return binary(func(x, y *term) *term { return y.do(op, x) }) }

// fold combines any number of inputs from the left.
func fold(op opcode) formula {
	return func(_ *ir.Node, in []*term) *term {
		result := in[0]
		for _, next := range in[1:] {
			result = result.do(op, next)
		}
		return result
	}
}

func attribute(n *ir.Node, name string) float64 { return float64(n.Float(name)) }

// floating takes an integer to float64.
func floating(x *term) *term {
	if isFloat(x.dtype) {
		return x
	}
	return x.as(tensor.Float64)
}

// nonzero fails the run where an integer is 0.
func nonzero(x *term) *term {
	if x.kind == constantTerm && x.bits != 0 {
		return x
	}
	return x.do(opCheck)
}

func divide(x, y *term) *term {
	if isFloat(x.dtype) {
		return x.do(opDiv, y)
	}
	return x.do(opDiv, nonzero(y))
}

func modulus(n *ir.Node, in []*term) *term {
	x, y := in[0], in[1]
	rest := x.do(opRem, y)
	if !isFloat(x.dtype) {
		rest = x.do(opSub, divide(x, y).do(opMul, y))
	}
	if n.Flag("fmod") || isUnsigned(x.dtype) {
		return rest
	}
	opposed := rest.with(opLess, 0).do(opXor, y.with(opLess, 0)).do(opAnd, not(rest.with(opEqual, 0)))
	rest = choose(opposed, rest.do(opAdd, y), rest)
	if isFloat(x.dtype) {
		rest = absolute(rest).onBits(opOr, y.onBits(opAnd, y.signBit()))
	}
	if x.dtype == y.dtype {
		return rest.as(x.dtype) // which rounds a half
	}
	return rest
}

// power computes in a type that holds both the base and the exponent.
func power(x, y *term) *term {
	dtype := held(x.dtype)
	exponent, known := y.known()
	switch {
	case known && exponent == 2 && (isFloat(dtype) || !isFloat(y.dtype)):
		return x.do(opMul, x)
	case known && exponent == 3 && dtype == tensor.Float32:
		return x.do(opMul, x).do(opMul, x)
	case known && dtype == tensor.Float32 && float64(float32(exponent)) == exponent:
		return x.with(opPow, exponent)
	}
	common := tensor.Float64
	if dtype == held(y.dtype) {
		common = dtype
	} else if !isFloat(dtype) && !isFloat(y.dtype) {
		common = tensor.Int64
	}
	x, y = x.as(common), y.as(common)
	result := x.do(opPow, y)
	if isSigned(common) {
		defined := not(x.with(opEqual, 0).do(opAnd, y.with(opLess, 0)))
		result = choose(nonzero(defined), result, x.number(0))
	}
	return result.as(dtype)
}

func prelu(x, slope *term) *term {
	if isFloat(x.dtype) {
		return x.do(opPRelu, slope)
	}
	return choose(x.with(opLess, 0), x.do(opMul, slope), x)
}

// sign leaves zero and NaN as they are.
func sign(x *term) *term {
	result := choose(x.number(0).do(opLess, x), x.number(1), x)
	if isUnsigned(x.dtype) {
		return result
	}
	return choose(x.with(opLess, 0), x.number(-1), result)
}

func isInf(n *ir.Node, in []*term) *term {
	x := in[0]
	switch negative, positive := n.Flag("detect_negative"), n.Flag("detect_positive"); {
	case negative && positive:
		return absolute(x).with(opEqual, math.Inf(1))
	case negative:
		return x.with(opEqual, math.Inf(-1))
	case positive:
		return x.with(opEqual, math.Inf(1))
	}
	return constant(tensor.Bool, 0)
}

func clip(x, low, high *term) *term {
	if low != nil {
		x = x.do(opMax, low)
	}
	if high != nil {
		x = x.do(opMin, high)
	}
	return x
}

func shift(n *ir.Node, in []*term) *term {
	if n.Text("direction") == "LEFT" {
		return in[0].do(opShiftLeft, in[1])
	}
	return in[0].do(opShiftRight, in[1])
}

func cast(n *ir.Node, in []*term) *term {
	if to := tensor.DType(n.Int("to")); storable(to) {
		return in[0].as(to)
	}
	return nil
}

// bitCast leaves halves to the CPU, since kernels do not hold their bits.
func bitCast(n *ir.Node, in []*term) *term {
	x, to := in[0], tensor.DType(n.Int("to"))
	switch {
	case !storable(to) || isHalf(to) || held(x.dtype).Size() != to.Size():
		return nil
	case to == tensor.Bool:
		return x.as(to)
	case isFloat(to):
		return operation(opOr, unsigned(to), to, x, constant(to, 0))
	}
	return x.wrapped(to)
}

// activate returns nil for a function that it does not know.
func activate(a ir.Activation, x *term) *term {
	alpha, beta := float64(a.Alpha), float64(a.Beta)
	switch a.Op {
	case "":
		return x
	case "Relu":
		return x.with(opMax, 0)
	case "Clip":
		return clip(x, x.number(alpha), x.number(beta))
	case "LeakyRelu":
		return x.with(opPRelu, alpha)
	case "HardSigmoid":
		return clip(x.with(opMul, alpha).with(opAdd, beta), x.number(0), x.number(1))
	case "HardSwish":
		a.Op = "HardSigmoid"
		return activate(a, x).do(opMul, x)
	case "Swish":
		return x.with(opSwish, alpha)
	case "Elu":
		return choose(x.with(opLess, 0), x.do(opExpm1).with(opMul, alpha), x)
	case "Mish":
		return x.do(opSoftplus).do(opTanh).do(opMul, x)
	}
	if op, known := plainActivations[a.Op]; known {
		return x.do(op)
	}
	return nil
}

var plainActivations = map[string]opcode{
	"Sigmoid": opSigmoid, "Tanh": opTanh, "Gelu": opGelu, "GeluTanh": opGeluTanh, "Softplus": opSoftplus,
}

func activation(op string) formula {
	return func(n *ir.Node, in []*term) *term {
		return activate(ir.Activation{Op: op, Alpha: n.Float("alpha"), Beta: n.Float("beta")}, in[0])
	}
}

func gelu(n *ir.Node, in []*term) *term {
	if n.Text("approximate") == "tanh" {
		return in[0].do(opGeluTanh)
	}
	return in[0].do(opGelu)
}

func selu(n *ir.Node, in []*term) *term {
	return activation("Elu")(n, in).with(opMul, attribute(n, "gamma"))
}

func celu(n *ir.Node, in []*term) *term {
	x, alpha := in[0], attribute(n, "alpha")
	return x.with(opMax, 0).do(opAdd, x.with(opDiv, alpha).do(opExpm1).with(opMul, alpha).with(opMin, 0))
}

func shrink(n *ir.Node, in []*term) *term {
	x, bias, limit := floating(in[0]), attribute(n, "bias"), attribute(n, "lambd")
	upper := choose(x.with(opLessOrEqual, limit), x.number(0), x.with(opSub, bias))
	return choose(x.with(opLess, -limit), x.with(opAdd, bias), upper).as(in[0].dtype)
}

func thresholdedRelu(n *ir.Node, in []*term) *term {
	x := in[0]
	return choose(x.with(opLessOrEqual, attribute(n, "alpha")), x.number(0), x)
}
