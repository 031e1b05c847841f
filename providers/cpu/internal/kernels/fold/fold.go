// Package fold makes one value of a run of any number type.
package fold

import (
	"slices"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

//go:generate go -C ../../../../../internal/gen/asm run ./fold -pkg fold -out ../../../providers/cpu/internal/kernels/fold/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/fold/avx2_amd64.go

// Number is any type that Go can order and add.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Kernels take runs that are not empty. They pass on NaN, and sums of integers wrap around.
// They cannot be preempted, so callers keep runs under about 64 Ki elements.
type Kernels[T Number] struct {
	Sum, Smallest, Largest func(x []T) T
}

// Extreme returns Smallest or Largest.
func (k Kernels[T]) Extreme(smallest bool) func(x []T) T {
	if smallest {
		return k.Smallest
	}
	return k.Largest
}

func portable[T Number]() Kernels[T] { return Kernels[T]{sum[T], slices.Min[[]T], slices.Max[[]T]} }

func sum[T Number](x []T) (total T) {
	for _, v := range x {
		total += v
	}
	return total
}

// accelerated has the types for which this package has assembly.
type accelerated struct {
	bytes    Kernels[uint8]
	int32s   Kernels[int32]
	int64s   Kernels[int64]
	float64s Kernels[float64]
}

var (
	table = withAssembly(map[isa.Set]accelerated{isa.Portable: {portable[uint8](), portable[int32](), portable[int64](), portable[float64]()}})
	best  = isa.Pick(table)

	// all has the commonest types first.
	all = []any{
		&Kernels[float32]{vmath.Sum[float32], vmath.Smallest[float32], vmath.Largest[float32]}, &best.int64s, &best.int32s, &best.float64s,
		&best.bytes, new(portable[int8]()), new(portable[uint16]()), new(portable[int16]()), new(portable[uint32]()), new(portable[uint64]()),
	}
)

// For returns the best kernels for a type.
func For[T Number]() *Kernels[T] {
	for _, kernels := range all {
		if k, ok := kernels.(*Kernels[T]); ok {
			return k
		}
	}
	panic("every Number is listed")
}
