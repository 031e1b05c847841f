//go:build !noasm

package fold

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]accelerated) map[isa.Set]accelerated {
	sets[isa.AVX2] = accelerated{
		Kernels[int32]{sumInt32AVX2, smallestInt32AVX2, largestInt32AVX2},
		Kernels[int64]{sumInt64AVX2, smallestInt64AVX2, largestInt64AVX2},
		Kernels[float64]{sumFloat64AVX2, smallestFloat64AVX2, largestFloat64AVX2},
	}
	return sets
}
