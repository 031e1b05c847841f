package pointwise

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// vectorise replaces the plain loops of float32 by vector kernels, where there are any.
func vectorise(l opTable) {
	for op, f := range map[primitive.Op]vmath.Unary{
		primitive.Neg: vmath.Neg, primitive.Abs: vmath.Abs, primitive.Relu: vmath.Relu, primitive.Floor: vmath.Floor, primitive.Ceil: vmath.Ceil, primitive.Round: vmath.Round,
	} {
		l[op] = implementation{run: unaryLoop(f), cost: costVector}
	}
	for op, f := range map[primitive.Op]vmath.Unary{
		primitive.Sqrt: vmath.Sqrt, primitive.Reciprocal: vmath.Reciprocal, primitive.Exp: vmath.Exp, primitive.Log: vmath.Log, primitive.Erf: vmath.Erf, primitive.Sin: vmath.Sin, primitive.Cos: vmath.Cos,
		primitive.Atan: vmath.Atan,
	} {
		l[op] = implementation{run: unaryLoop(f), cost: costSeries}
	}
	for op, f := range map[primitive.Op]vmath.BinaryOp{
		primitive.Add: vmath.Add, primitive.Sub: vmath.Sub, primitive.Mul: vmath.Mul, primitive.Div: vmath.Div, primitive.Min: vmath.Min, primitive.Max: vmath.Max, primitive.PRelu: vmath.PRelu,
	} {
		l[op] = implementation{run: binaryLoop(f), cost: costVector}
	}
	l[primitive.Pow] = implementation{run: powerLoop(l[primitive.Pow].run, l[cube].run), cost: 2 * costScalar}
}

func unaryLoop(f vmath.Unary) loop {
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error {
		f((*float32)(dst), (*float32)(a), n)
		return nil
	}
}

func binaryLoop(op vmath.BinaryOp) loop {
	variants := [...]vmath.Binary{neither: op.Vectors, left: op.ScalarA, right: op.ScalarB}
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		variants[single]((*float32)(dst), (*float32)(a), (*float32)(b), n)
		return nil
	}
}

func activationLoop(f vmath.Activation) loop {
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error {
		f.Apply((*float32)(dst), (*float32)(a), n)
		return nil
	}
}

// powerLoop turns the squares and cubes that models mostly ask for into products.
func powerLoop(general, cubes loop) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		switch exponent := *(*float32)(b); {
		case single == right && exponent == 2:
			vmath.Mul.Vectors((*float32)(dst), (*float32)(a), (*float32)(a), n)
			return nil
		case single == right && exponent == 3:
			return cubes(dst, a, nil, nil, n, neither)
		}
		return general(dst, a, b, nil, n, single)
	}
}
