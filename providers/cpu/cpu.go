// Package cpu runs models on the host's processor. It is the default provider, and runs every
// supported operator.
//
// A program needs it only to choose a precision, or to name the CPU, in session.WithProviders.
// The instruction set is chosen when
// the program starts, and session.WithThreads sets the number of threads.
package cpu

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

// Precision bounds the error of a model's float32 matrix products, convolutions and recurrent layers. The provider
// takes the fastest kernels that stay within it. Inputs, outputs and all other operators keep their types.
type Precision int

const (
	// Float32 rounds nothing to fewer bits. It is the default.
	Float32 = Precision(precision.Float32)
	// TF32 allows the error of rounding the operands to 10 bits of mantissa. On amd64 the products are then
	// computed in int16, about twice as fast and with half the memory for weights.
	TF32 = Precision(precision.TF32)
	// BFloat16 allows the error of 7 bits of mantissa. Where no kernel gains from that, it is TF32.
	BFloat16 = Precision(precision.BF16)
)

// Option configures the provider.
type Option struct{ apply func(*bind.Backend) }

// WithPrecision trades accuracy for speed.
func WithPrecision(p Precision) Option {
	return Option{func(b *bind.Backend) { b.Precision = precision.Level(p) }}
}

// New returns the CPU provider.
func New(options ...Option) providers.Provider {
	var b bind.Backend
	for _, option := range options {
		if option.apply != nil {
			option.apply(&b)
		}
	}
	return backend.Seal(b)
}
