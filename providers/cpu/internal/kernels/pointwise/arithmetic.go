package pointwise

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/tensor"
)

// These operations are not primitives, but have loops of their own.
const (
	cube    primitive.Op = "cube"
	tanh    primitive.Op = "hyperbolic tangent"
	sigmoid primitive.Op = "sigmoid"
)

// An arithmeticKernel is a loop in assembly. One of a single operand reads neither b nor single.
type arithmeticKernel func(dst, a, b *byte, n int, single uint8)

// arithmetic is a vector kernel for an operation that package vmath lacks.
type arithmetic struct {
	dtype tensor.DType
	op    primitive.Op
	run   arithmeticKernel
}

func (k arithmeticKernel) loop() loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		k((*byte)(dst), (*byte)(a), (*byte)(b), n, uint8(single))
		return nil
	}
}

// accelerate replaces plain loops by those of some kernels.
func accelerate(all map[tensor.DType]opTable, kernels []arithmetic) {
	for _, k := range kernels {
		plain := all[k.dtype][k.op]
		fast := implementation{run: k.run.loop(), cost: 2 * costVector}
		switch {
		case plain.cost == costMathCall:
			fast.cost = 3 * costSeries
		case k.dtype == tensor.Int32 && k.op == primitive.Div:
			fast = dividing[int32](fast.run)
			fast.cost = costScalar
		case k.dtype == tensor.Int32 || k.dtype == tensor.Int64:
			fast.run = unlessShort(fast.run, plain.run)
		}
		all[k.dtype][k.op] = fast
		if bools, ok := all[tensor.Bool][k.op]; ok && k.dtype == tensor.Int32 {
			all[tensor.Bool][k.op] = implementation{run: fourAtOnce(k.run, bools.run), cost: costVector / 2}
		}
	}
}

// unlessShort spares the arithmetic of shapes a masked store, which is slow on some processors.
func unlessShort(vector, plain loop) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		if n < 8 {
			return plain(dst, a, b, nil, n, single)
		}
		return vector(dst, a, b, nil, n, single)
	}
}

// fourBools has a word of falses and a word of trues.
var fourBools = [2][4]byte{1: {1, 1, 1, 1}}

// fourAtOnce makes a loop over bools of a bitwise kernel for words that is symmetric in its operands.
func fourAtOnce(words arithmeticKernel, rest loop) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		if single == left {
			a, b, single = b, a, right
		}
		whole, second := n&^3, (*byte)(b)
		if single == right {
			second = &fourBools[*second&1][0]
		}
		words((*byte)(dst), (*byte)(a), second, whole/4, uint8(single))
		if whole == n {
			return nil
		}
		if single == neither {
			b = unsafe.Add(b, whole)
		}
		return rest(unsafe.Add(dst, whole), unsafe.Add(a, whole), b, nil, n-whole, single)
	}
}

// compose builds an operation from others that have vector kernels, and reports whether it is one of those.
func (b *Builder) compose(op primitive.Op, x Value) (Value, bool) {
	dtype := b.Type(x)
	number := func(value float64) Value { return b.Constant(value, dtype) }
	below := func() Value { return b.Apply(primitive.Sub, number(1), x) }
	above := func() Value { return b.Apply(primitive.Add, x, number(1)) }
	single, float := dtype == tensor.Float32, dtype == tensor.Float32 || dtype == tensor.Float64
	switch {
	case op == primitive.IsInf && float:
		return b.Apply(primitive.IsPlusInf, b.Apply(primitive.Abs, x)), true
	case op == primitive.IsPlusInf && float:
		return b.Apply(primitive.Equal, x, number(math.Inf(1))), true
	case op == primitive.IsMinusInf && float:
		return b.Apply(primitive.Equal, x, number(math.Inf(-1))), true
	case op == primitive.Tan && single:
		quotient := b.Apply(primitive.Div, b.Apply(primitive.Sin, x), b.Apply(primitive.Cos, x))
		return b.Select(b.Apply(primitive.Equal, x, number(0)), x, quotient), true // the sine loses the sign of zero
	case op == primitive.Asin && single:
		cosine := b.Apply(primitive.Sqrt, b.Apply(primitive.Mul, below(), above()))
		return b.Apply(primitive.Atan, b.Apply(primitive.Div, x, cosine)), true
	case op == primitive.Acos && single:
		half := b.Apply(primitive.Atan, b.Apply(primitive.Sqrt, b.Apply(primitive.Div, below(), above())))
		return b.Apply(primitive.Add, half, half), true
	}
	return 0, false
}
