package vmath

import "unsafe"

// Kind names an activation function.
type Kind uint8

// The activation functions, with what Alpha and Beta mean to each.
const (
	ActNone        Kind = iota
	ActRelu             // max(x, 0)
	ActClip             // min(max(x, Alpha), Beta)
	ActLeakyRelu        // Alpha·x below zero
	ActSigmoid          // 1 / (1 + exp(-x))
	ActTanh             // tanh(x)
	ActHardSigmoid      // Alpha·x + Beta, clipped to [0, 1]
	ActHardSwish        // x times the hard sigmoid; the usual one has Alpha 1/6 and Beta 1/2
	ActSwish            // x·sigmoid(Alpha·x)
	ActGelu             // x·(1 + erf(x/√2))/2
	ActGeluTanh         // GELU's approximation by tanh
	ActElu              // Alpha·(exp(x) - 1) below zero
	ActSoftplus         // log(1 + exp(x))
	ActMish             // x·tanh(softplus(x))
	ActAffine           // Alpha·x + Beta
	kinds
)

// Activation is a function of one value with up to two parameters. The zero value is the identity.
type Activation struct {
	Kind        Kind
	Alpha, Beta float32
}

// activationKernel works on rows whose starts are stride elements apart, in dst and in x alike.
type activationKernel[F Float] func(dst, x *F, rows, columns, stride int, alpha, beta F)

// Apply sets dst[i] = f(x[i]) for i below n.
func (a Activation) Apply(dst, x *float32, n int) {
	if a.Kind != ActNone {
		best.activations[a.Kind](dst, x, 1, n, 0, a.Alpha, a.Beta)
	} else if dst != x {
		copy(unsafe.Slice(dst, n), unsafe.Slice(x, n))
	}
}

// ApplyRows applies the function in place to rows whose starts are stride elements apart.
func (a Activation) ApplyRows(x *float32, rows, columns, stride int) {
	if a.Kind == ActNone {
		return
	}
	if stride == columns {
		rows, columns = 1, rows*columns
	}
	best.activations[a.Kind](x, x, rows, columns, stride, a.Alpha, a.Beta)
}
