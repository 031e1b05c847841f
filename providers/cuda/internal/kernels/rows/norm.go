package rows

import (
	"slices"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// variants are the two kernels that turn each row into another. The first keeps it in registers.
type variants struct{ cached, general *gpu.Kernel }

var norms, softmaxes = newVariants("norm"), newVariants("softmax")

func newVariants(name string) variants {
	module := gpu.NewModule(ptx, name)
	return variants{module.Kernel(name + "_cached"), module.Kernel(name + "_general")}
}

// Norm is layer or RMS normalisation. The caller fills in Params, but for Rows.
type Norm struct{ gpu.Launch[NormParams] }

// Run chooses the kernel, which depends on the addresses.
func (k *Norm) Run(q *gpu.Queue, s Shape) error {
	p := &k.Params
	p.Rows = choose(&k.Launch, norms, s, &p.X, &p.Scale, &p.Bias, &p.Residual, &p.ResidualBias, &p.Y, &p.Sum)
	return k.Launch.Run(q)
}

// Softmax is like Norm.
type Softmax struct{ gpu.Launch[SoftmaxParams] }

// Run chooses the kernel, which depends on the addresses.
func (k *Softmax) Run(q *gpu.Queue, s Shape) error {
	k.Params.Rows = choose(&k.Launch, softmaxes, s, &k.Params.X, &k.Params.Y)
	return k.Launch.Run(q)
}

// choose takes the operands that have whole rows.
func choose[P any](l *gpu.Launch[P], kernels variants, s Shape, operands ...*Operand) rowSet {
	fits := s[1]%packLength == 0 && s[1] <= maxThreads*cachedPacks*packLength && s[2] == 1
	if fits && !slices.ContainsFunc(operands, (*Operand).unaligned) {
		l.Kernel = kernels.cached
		return assignThreads(l, s, cachedPacks*packLength)
	}
	l.Kernel = kernels.general
	return assignThreads(l, s, threadShare)
}

// unaligned reports whether an operand is there, and its rows are not whole packs.
func (o *Operand) unaligned() bool {
	return o.Data != 0 && (o.Along != 1 || o.Outer%packLength != 0 || o.Data%param.Pointer(packLength*param.FloatSize(o.Half)) != 0)
}
