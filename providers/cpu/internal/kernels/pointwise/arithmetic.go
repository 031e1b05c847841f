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
// Those for uint8 count words of four elements.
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
		fast := implementation{run: k.run.loop(), cost: 2 * costVector, predicate: plain.predicate}
		switch {
		case plain.cost == costMathCall:
			fast.cost = 3 * costSeries
		case k.dtype == tensor.Uint8:
			fast.run, fast.cost = inWords(fast.run, plain.run), costVector/2
		case k.dtype == tensor.Int32 && k.op == primitive.Div:
			fast = dividing[int32](fast.run)
			fast.cost = costScalar
		case k.dtype == tensor.Int32 || k.dtype == tensor.Int64:
			fast.run = unlessShort(fast.run, plain.run)
		}
		all[k.dtype][k.op] = fast
		if _, logical := all[tensor.Bool][k.op]; logical && k.dtype == tensor.Uint8 {
			all[tensor.Bool][k.op] = fast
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

// inWords makes a loop over bytes of one over words of four, and one for the rest.
func inWords(words, rest loop) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		whole := n &^ 3
		err := words(dst, a, b, nil, whole/4, single)
		if whole == n {
			return err
		}
		if single != left {
			a = unsafe.Add(a, whole)
		}
		if single != right {
			b = unsafe.Add(b, whole)
		}
		return rest(unsafe.Add(dst, whole), a, b, nil, n-whole, single)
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
	case op == primitive.Asin && single:
		cosine := b.Apply(primitive.Sqrt, b.Apply(primitive.Mul, below(), above()))
		return b.Apply(primitive.Atan, b.Apply(primitive.Div, x, cosine)), true
	case op == primitive.Acos && single:
		half := b.Apply(primitive.Atan, b.Apply(primitive.Sqrt, b.Apply(primitive.Div, below(), above())))
		return b.Apply(primitive.Add, half, half), true
	}
	return 0, false
}
