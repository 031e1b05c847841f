package pointwise

import (
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// vectorise replaces the plain loops of float32 by vector kernels, where there are any.
func vectorise(l library) {
	for op, f := range map[Op]vmath.Unary{
		Neg: vmath.Neg, Abs: vmath.Abs, Relu: vmath.Relu, Floor: vmath.Floor, Ceil: vmath.Ceil, Round: vmath.Round,
	} {
		l[op] = implementation{run: unaryLoop(f), cost: costVector}
	}
	for op, f := range map[Op]vmath.Unary{
		Sqrt: vmath.Sqrt, Reciprocal: vmath.Reciprocal, Exp: vmath.Exp, Log: vmath.Log, Erf: vmath.Erf, Sin: vmath.Sin, Cos: vmath.Cos,
	} {
		l[op] = implementation{run: unaryLoop(f), cost: costSeries}
	}
	for op, f := range map[Op]vmath.BinaryOp{
		Add: vmath.Add, Sub: vmath.Sub, Mul: vmath.Mul, Div: vmath.Div, Min: vmath.Min, Max: vmath.Max, PRelu: vmath.PRelu,
	} {
		l[op] = implementation{run: binaryLoop(f), cost: costVector}
	}
	l[Pow] = implementation{run: powerLoop(l[Pow].run), cost: 4 * costScalar}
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
func powerLoop(general loop) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		switch exponent := *(*float32)(b); {
		case single == right && exponent == 2:
			vmath.Mul.Vectors((*float32)(dst), (*float32)(a), (*float32)(a), n)
			return nil
		case single == right && exponent == 3:
			return zip(dst, a, a, n, neither, func(x, _ float32) float32 { return float32(float64(x) * float64(x) * float64(x)) })
		}
		return general(dst, a, b, nil, n, single)
	}
}
