package pointwise

import (
	"errors"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

// ErrDivisionByZero is the failure of an integer division, remainder or negative power.
var ErrDivisionByZero = errors.New("integer division by zero")

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type number interface{ integer | float32 | float64 }

// opTables holds the operations of each element type.
var opTables = sync.OnceValue(func() map[tensor.DType]opTable {
	all := portableTables()
	accelerate(all, isa.Pick(vectorTable).arithmetic)
	vectorise(all[tensor.Float32])
	for t, run := range isa.Pick(vectorTable).tests {
		all[t.dtype][t.op] = implementation{run: run, cost: 2 * costVector, predicate: true}
	}
	all[tensor.Bool][primitive.Not] = complement(all[tensor.Bool][primitive.Xor])
	return all
})

func portableTables() map[tensor.DType]opTable {
	return map[tensor.DType]opTable{
		tensor.Int8:    integerOps[int8](),
		tensor.Int16:   integerOps[int16](),
		tensor.Int32:   integerOps[int32](),
		tensor.Int64:   integerOps[int64](),
		tensor.Uint8:   integerOps[uint8](),
		tensor.Uint16:  integerOps[uint16](),
		tensor.Uint32:  integerOps[uint32](),
		tensor.Uint64:  integerOps[uint64](),
		tensor.Float32: floatOps[float32](),
		tensor.Float64: floatOps[float64](),
		tensor.Bool:    boolOps(),
		tensor.String: {primitive.Equal: predicate(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y string) bool { return x == y })
		})},
	}
}

func cheap(run loop) implementation     { return implementation{run: run, cost: costScalar} }
func costly(run loop) implementation    { return implementation{run: run, cost: costMathCall} }
func predicate(run loop) implementation { return implementation{run, costScalar, true} }

// zip is small enough to be inlined together with a literal f. The operations that models spend
// time in call it directly for that reason, and the others go through binary.
func zip[T, R any](dst, a, b unsafe.Pointer, n int, single side, f func(x, y T) R) error {
	// The operand that is single gets a step of 0.
	stepA, stepB := unsafe.Sizeof(*(*T)(a))*uintptr(^single&1), unsafe.Sizeof(*(*T)(b))*uintptr(^single>>1&1)
	for i := range uintptr(n) {
		*(*R)(unsafe.Add(dst, i*unsafe.Sizeof(*(*R)(dst)))) = f(*(*T)(unsafe.Add(a, i*stepA)), *(*T)(unsafe.Add(b, i*stepB)))
	}
	return nil
}

func binary[T any](f func(x, y T) T) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error { return zip(dst, a, b, n, single, f) }
}

func mapLoop[T, R any](f func(T) R) loop {
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error {
		out := unsafe.Slice((*R)(dst), n)
		for i, x := range unsafe.Slice((*T)(a), n) {
			out[i] = f(x)
		}
		return nil
	}
}

func numberOps[T number]() opTable {
	return opTable{
		primitive.Add: cheap(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y T) T { return x + y })
		}),
		primitive.Sub: cheap(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y T) T { return x - y })
		}),
		primitive.Mul: cheap(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y T) T { return x * y })
		}),
		primitive.Equal: predicate(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y T) bool { return x == y })
		}),
		primitive.Less: predicate(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y T) bool { return x < y })
		}),
		primitive.LessOrEqual: predicate(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
			return zip(dst, a, b, n, single, func(x, y T) bool { return x <= y })
		}),
		primitive.Min:  cheap(binary(func(x, y T) T { return min(x, y) })),
		primitive.Max:  cheap(binary(func(x, y T) T { return max(x, y) })),
		primitive.Neg:  cheap(mapLoop(func(x T) T { return -x })),
		primitive.Relu: cheap(mapLoop(func(x T) T { return max(x, 0) })),
		primitive.Sign: cheap(mapLoop(sign[T])),
		primitive.PRelu: cheap(binary(func(x, slope T) T {
			if x < 0 {
				return x * slope
			}
			return x
		})),
	}
}

// sign leaves zero and NaN as they are.
func sign[T number](x T) T {
	one := T(1)
	switch {
	case x > 0:
		return one
	case x < 0:
		return -one
	}
	return x
}

// floored turns a remainder with the sign of the dividend into one with the sign of the divisor.
func floored[T number](remainder, divisor T) T {
	if (remainder < 0) != (divisor < 0) && remainder != 0 {
		return remainder + divisor
	}
	return remainder
}

// remainder is math.Mod. For float32, a quotient of up to 24 bits and its product with y are exact in float64.
func remainder[T float32 | float64](dividend, divisor T) float64 {
	x, y := float64(dividend), float64(divisor)
	if quotient := x / y; unsafe.Sizeof(divisor) == 4 && math.Abs(quotient) < 1<<24 && math.Abs(y) <= math.MaxFloat32 {
		return math.Copysign(x-float64(int32(quotient))*y, x)
	}
	return math.Mod(x, y)
}

func floatOps[T float32 | float64]() opTable {
	l := numberOps[T]()
	for op, f := range map[primitive.Op]func(float64) float64{
		primitive.Abs: math.Abs, primitive.Sqrt: math.Sqrt, primitive.Floor: math.Floor, primitive.Ceil: math.Ceil, primitive.Round: math.RoundToEven,
	} {
		l[op] = implementation{run: mapLoop(func(x T) T { return T(f(float64(x))) }), cost: 3 * costScalar}
	}
	for op, f := range map[primitive.Op]func(float64) float64{
		primitive.Exp: math.Exp, primitive.Log: math.Log, primitive.Erf: math.Erf, primitive.Sin: math.Sin, primitive.Cos: math.Cos,
		primitive.Tan: math.Tan, primitive.Asin: math.Asin, primitive.Acos: math.Acos, primitive.Atan: math.Atan,
		primitive.Sinh: math.Sinh, primitive.Cosh: math.Cosh, primitive.Expm1: math.Expm1, primitive.Log1p: math.Log1p,
		primitive.Asinh: math.Asinh, primitive.Acosh: math.Acosh, primitive.Atanh: math.Atanh,
		tanh: math.Tanh, sigmoid: vmath.Activation{Kind: vmath.ActSigmoid}.Of,
	} {
		l[op] = costly(mapLoop(func(x T) T { return T(f(float64(x))) }))
	}
	l[primitive.Reciprocal] = cheap(mapLoop(func(x T) T { return 1 / x }))
	l[primitive.Div] = cheap(func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		return zip(dst, a, b, n, single, func(x, y T) T { return x / y })
	})
	l[primitive.Rem] = costly(binary(func(x, y T) T { return T(remainder(x, y)) }))
	l[primitive.Mod] = costly(binary(func(x, y T) T {
		return T(math.Copysign(floored(remainder(x, y), float64(y)), float64(y)))
	}))
	l[primitive.Pow] = costly(binary(power[T]))
	l[primitive.IsNaN] = predicate(mapLoop(func(x T) bool { return math.IsNaN(float64(x)) }))
	l[cube] = cheap(mapLoop(func(x T) T { return T(float64(x) * float64(x) * float64(x)) }))
	return l
}

func integerOps[T integer]() opTable {
	l := numberOps[T]()
	l[primitive.Abs] = cheap(mapLoop(func(x T) T { return x * sign(x) }))
	l[primitive.Div] = dividing[T](func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		return zip(dst, a, b, n, single, func(x, y T) T { return x / y })
	})
	l[primitive.Rem] = dividing[T](func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		return zip(dst, a, b, n, single, func(x, y T) T { return x % y })
	})
	l[primitive.Mod] = dividing[T](func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		return zip(dst, a, b, n, single, func(x, y T) T { return floored(x%y, y) })
	})
	l[primitive.Pow] = costly(integerPower[T])
	l[primitive.And] = cheap(binary(func(x, y T) T { return x & y }))
	l[primitive.Or] = cheap(binary(func(x, y T) T { return x | y }))
	l[primitive.Xor] = cheap(binary(func(x, y T) T { return x ^ y }))
	l[primitive.Not] = cheap(mapLoop(func(x T) T { return ^x }))
	l[primitive.ShiftLeft] = cheap(binary(func(x, y T) T { return x << uint64(y) }))
	l[primitive.ShiftRight] = cheap(binary(func(x, y T) T { return x >> uint64(y) }))
	return l
}

// dividing checks the divisors before a loop reads them.
func dividing[T integer](run loop) implementation {
	return implementation{cost: 3 * costScalar, run: func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		divisors := n
		if single == right {
			divisors = 1
		}
		if slices.Contains(unsafe.Slice((*T)(b), divisors), 0) {
			return ErrDivisionByZero
		}
		return run(dst, a, b, nil, n, single)
	}}
}

// integerPower wraps around like multiplication, and truncates a negative power like division.
func integerPower[T integer](dst, a, b, _ unsafe.Pointer, n int, single side) (err error) {
	_ = zip(dst, a, b, n, single, func(base, exponent T) T {
		if exponent < 0 {
			if base == 0 {
				err = ErrDivisionByZero
			}
			if base != sign(base) {
				return 0
			}
			exponent &= 1
		}
		result := T(1)
		for ; exponent != 0; exponent, base = exponent>>1, base*base {
			if exponent&1 != 0 {
				result *= base
			}
		}
		return result
	})
	return err
}

func copyLoop(dtype tensor.DType) loop {
	if dtype == tensor.String {
		return mapLoop(func(x string) string { return x })
	}
	size := dtype.Size()
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error {
		copy(unsafe.Slice((*byte)(dst), n*size), unsafe.Slice((*byte)(a), n*size))
		return nil
	}
}
