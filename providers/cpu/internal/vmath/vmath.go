// Package vmath is float32 arithmetic over contiguous runs.
//
// A destination may be the very same run as a source, but may not overlap one otherwise. NaN
// propagates, and an element's result does not depend on where in a run it lies. Kernels cannot be
// preempted, so callers keep runs under about 64 Ki elements.
package vmath

//go:generate go -C ../../../../internal/asmgen run ./vmath -pkg vmath -out ../../providers/cpu/internal/vmath/avx2_amd64.s -stubs ../../providers/cpu/internal/vmath/avx2_amd64.go

import (
	"github.com/ortgo/ortgo/internal/isa"
)

// Unary sets dst[i] = f(x[i]) for i below n.
type Unary func(dst, x *float32, n int)

// Binary sets dst[i] = f(a[i], b[i]) for i below n.
type Binary func(dst, a, b *float32, n int)

// BinaryOp is one operation, for each way that its operands can be broadcast.
type BinaryOp struct {
	Vectors Binary
	ScalarA Binary // a points to a single value
	ScalarB Binary // b points to a single value
}

// kernels is everything that one instruction set implements.
type kernels struct {
	neg, abs, sqrt, reciprocal, floor, ceil, round Unary
	exp, log, erf, sin, cos, relu, sigmoid, tanh   Unary
	add, sub, mul, div, min, max, prelu            BinaryOp

	activations [kinds]activationKernel

	sum, sumSquares, sumAbs, largest, smallest func(x *float32, n int) float32

	dot        func(a, b *float32, n int) float32
	deviations func(x *float32, n int, centre float32) (sum, squares float32)
	axpy       func(y, x *float32, n int, alpha float32)
	mulAdd     func(dst, a, b, c *float32, n int)
	normalise  func(dst, x, scale, bias *float32, n int, centre, factor float32)
	expRow     func(dst, x, mask *float32, n int, scale float32) (sum, peak float32)

	addDeviations func(sums, squares, x, centres *float32, n int)
	normaliseEach func(dst, x, centres, scale, bias *float32, n int)
}

var best = *isa.Pick(table)

// The unary functions. Round rounds halves to even. Exp and Sigmoid may give zero for a result below 2e-38.
var (
	Neg        = best.neg
	Abs        = best.abs
	Sqrt       = best.sqrt
	Reciprocal = best.reciprocal
	Floor      = best.floor
	Ceil       = best.ceil
	Round      = best.round
	Exp        = best.exp
	Log        = best.log
	Erf        = best.erf
	Sin        = best.sin
	Cos        = best.cos
	Relu       = best.relu
	Sigmoid    = best.sigmoid
	Tanh       = best.tanh
)

// The binary functions. PRelu's second operand is the slope.
var (
	Add   = best.add
	Sub   = best.sub
	Mul   = best.mul
	Div   = best.div
	Min   = best.min
	Max   = best.max
	PRelu = best.prelu
)
