package pointwise

import (
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	p "github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/tensor"
)

// opcodes has the primitives that are one instruction.
var opcodes = map[p.Op]opcode{
	p.Add: opAdd, p.Sub: opSub, p.Mul: opMul, p.Min: opMin, p.Max: opMax,
	p.Equal: opEqual, p.Less: opLess, p.LessOrEqual: opLessOrEqual,
	p.And: opAnd, p.Or: opOr, p.Xor: opXor, p.ShiftLeft: opShiftLeft, p.ShiftRight: opShiftRight,
	p.Floor: opFloor, p.Ceil: opCeil, p.Round: opRound,
	p.Sqrt: opSqrt, p.Exp: opExp, p.Expm1: opExpm1, p.Log: opLog, p.Erf: opErf,
	p.Sin: opSin, p.Cos: opCos, p.Tan: opTan, p.Asin: opAsin, p.Acos: opAcos, p.Atan: opAtan,
	p.Sinh: opSinh, p.Cosh: opCosh, p.Asinh: opAsinh, p.Acosh: opAcosh, p.Atanh: opAtanh,
}

var unaries = map[p.Op]func(x *term) *term{
	p.Neg: negate, p.Abs: absolute, p.Sign: sign, p.Not: not,
	p.Relu:       func(x *term) *term { return x.with(opMax, 0) },
	p.Reciprocal: func(x *term) *term { return x.number(1).do(opDiv, x) },
	p.IsNaN:      func(x *term) *term { return not(x.do(opEqual, x)) },
	p.IsInf:      func(x *term) *term { return absolute(x).with(opEqual, math.Inf(1)) },
	p.IsPlusInf:  func(x *term) *term { return x.with(opEqual, math.Inf(1)) },
	p.IsMinusInf: func(x *term) *term { return x.with(opEqual, math.Inf(-1)) },
}

var binaries = map[p.Op]func(x, y *term) *term{
	p.Div: divide, p.Rem: remainder, p.Mod: modulus, p.Pow: power, p.PRelu: prelu,
}

// apply returns nil for a primitive that it does not know.
func apply(op p.Op, args []*term) *term {
	if code, ok := opcodes[op]; ok {
		return args[0].do(code, args[1:]...)
	}
	if f, ok := unaries[op]; ok {
		return f(args[0])
	}
	if f, ok := binaries[op]; ok {
		return f(args[0], args[1])
	}
	return nil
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

func remainder(x, y *term) *term {
	if isFloat(x.dtype) {
		return x.do(opRem, y)
	}
	return x.do(opSub, divide(x, y).do(opMul, y))
}

func modulus(x, y *term) *term {
	rest := remainder(x, y)
	if isUnsigned(x.dtype) {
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

func power(x, y *term) *term {
	if exponent, known := y.known(); known && exponent == 3 && x.dtype == tensor.Float32 {
		return x.do(opMul, x).do(opMul, x)
	}
	result := x.do(opPow, y)
	if isSigned(x.dtype) {
		defined := not(x.with(opEqual, 0).do(opAnd, y.with(opLess, 0)))
		return choose(nonzero(defined), result, x.number(0))
	}
	return result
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

func clip(x *term, low, high float64) *term { return x.with(opMax, low).with(opMin, high) }

// bitCast returns nil for halves, since kernels do not hold their bits.
func bitCast(x *term, to tensor.DType) *term {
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
		return clip(x, alpha, beta)
	case "LeakyRelu":
		return x.with(opPRelu, alpha)
	case "HardSigmoid":
		return clip(x.with(opMul, alpha).with(opAdd, beta), 0, 1)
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
