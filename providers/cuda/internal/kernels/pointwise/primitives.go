package pointwise

import (
	"math"

	p "github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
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

var unaries = map[p.Op]func(x *Expr) *Expr{
	p.Neg: negate, p.Abs: absolute, p.Sign: sign, p.Not: not,
	p.Relu:       func(x *Expr) *Expr { return x.with(opMax, 0) },
	p.Reciprocal: func(x *Expr) *Expr { return x.Number(1).do(opDiv, x) },
	p.IsNaN:      func(x *Expr) *Expr { return not(x.do(opEqual, x)) },
	p.IsInf:      func(x *Expr) *Expr { return absolute(x).with(opEqual, math.Inf(1)) },
	p.IsPlusInf:  func(x *Expr) *Expr { return x.with(opEqual, math.Inf(1)) },
	p.IsMinusInf: func(x *Expr) *Expr { return x.with(opEqual, math.Inf(-1)) },
}

var binaries = map[p.Op]func(x, y *Expr) *Expr{
	p.Div: divide, p.Rem: remainder, p.Mod: modulus, p.Pow: power, p.PRelu: prelu,
}

// Apply returns nil for a primitive that it does not know.
func Apply(op p.Op, args ...*Expr) *Expr {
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
func nonzero(x *Expr) *Expr {
	if x.kind == constantExpr && x.bits != 0 {
		return x
	}
	return x.do(opCheck)
}

func divide(x, y *Expr) *Expr {
	if isFloat(x.dtype) {
		return x.do(opDiv, y)
	}
	return x.do(opDiv, nonzero(y))
}

func remainder(x, y *Expr) *Expr {
	if isFloat(x.dtype) {
		return x.do(opRem, y)
	}
	return x.do(opSub, divide(x, y).do(opMul, y))
}

func modulus(x, y *Expr) *Expr {
	rest := remainder(x, y)
	if isUnsigned(x.dtype) {
		return rest
	}
	opposed := rest.with(opLess, 0).do(opXor, y.with(opLess, 0)).do(opAnd, not(rest.with(opEqual, 0)))
	rest = Select(opposed, rest.do(opAdd, y), rest)
	if isFloat(x.dtype) {
		rest = absolute(rest).onBits(opOr, y.onBits(opAnd, y.signBit()))
	}
	if x.dtype == y.dtype {
		return rest.As(x.dtype) // which rounds a half
	}
	return rest
}

func power(x, y *Expr) *Expr {
	if exponent, known := y.Known(); known && exponent == 3 && x.dtype == tensor.Float32 {
		return x.do(opMul, x).do(opMul, x)
	}
	result := x.do(opPow, y)
	if isSigned(x.dtype) {
		defined := not(x.with(opEqual, 0).do(opAnd, y.with(opLess, 0)))
		return Select(nonzero(defined), result, x.Number(0))
	}
	return result
}

func prelu(x, slope *Expr) *Expr {
	if isFloat(x.dtype) {
		return x.do(opPRelu, slope)
	}
	return Select(x.with(opLess, 0), x.do(opMul, slope), x)
}

// sign leaves zero and NaN as they are.
func sign(x *Expr) *Expr {
	result := Select(x.Number(0).do(opLess, x), x.Number(1), x)
	if isUnsigned(x.dtype) {
		return result
	}
	return Select(x.with(opLess, 0), x.Number(-1), result)
}

func clip(x *Expr, low, high float64) *Expr {
	x = x.with(opMax, low)
	if math.IsInf(high, 1) {
		return x
	}
	return x.with(opMin, high)
}

// BitCast returns nil for halves, since kernels do not hold their bits.
func BitCast(x *Expr, to tensor.DType) *Expr {
	switch {
	case !Storable(to) || isHalf(to) || ComputeType(x.dtype).Size() != to.Size():
		return nil
	case to == tensor.Bool:
		return x.As(to)
	case isFloat(to):
		return operation(opOr, unsigned(to), to, x, constant(to, 0))
	}
	return x.wrapped(to)
}

// Activate returns nil for a function that it does not know.
func Activate(a param.Activation, x *Expr) *Expr {
	alpha, beta := float64(a.Alpha), float64(a.Beta)
	switch a.Kind {
	case param.NoActivation:
		return x
	case param.ClipActivation:
		return clip(x, alpha, beta)
	case param.LeakyReluActivation:
		return x.with(opPRelu, alpha)
	case param.HardSigmoidActivation:
		return clip(x.with(opMul, alpha).with(opAdd, beta), 0, 1)
	case param.HardSwishActivation:
		a.Kind = param.HardSigmoidActivation
		return Activate(a, x).do(opMul, x)
	case param.SwishActivation:
		return x.with(opSwish, alpha)
	case param.EluActivation:
		return Select(x.with(opLess, 0), x.do(opExpm1).with(opMul, alpha), x)
	case param.MishActivation:
		return x.do(opSoftplus).do(opTanh).do(opMul, x)
	}
	if op, known := plainActivations[a.Kind]; known {
		return x.do(op)
	}
	return nil
}

var plainActivations = map[param.ActivationKind]opcode{
	param.SigmoidActivation: opSigmoid, param.TanhActivation: opTanh, param.GeluActivation: opGelu, param.GeluTanhActivation: opGeluTanh, param.SoftplusActivation: opSoftplus,
}
