//go:build !noasm

package fold

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

func withAssembly(sets map[isa.Set]accelerated) map[isa.Set]accelerated {
	sets[isa.AVX2] = accelerated{
		Kernels[uint8]{
			inWords(sumUint8AVX2, func(a, b uint8) uint8 { return a + b }),
			inWords(smallestUint8AVX2, func(a, b uint8) uint8 { return min(a, b) }),
			inWords(largestUint8AVX2, func(a, b uint8) uint8 { return max(a, b) }),
		},
		Kernels[int32]{sumInt32AVX2, smallestInt32AVX2, largestInt32AVX2},
		Kernels[int64]{sumInt64AVX2, smallestInt64AVX2, largestInt64AVX2},
		Kernels[float64]{sumFloat64AVX2, smallestFloat64AVX2, largestFloat64AVX2},
	}
	return sets
}

// inWords completes a kernel that takes words of four bytes, and gives a result for each place in a word.
func inWords(kernel func([]uint32) uint32, combine func(a, b uint8) uint8) func([]uint8) uint8 {
	return func(x []uint8) uint8 {
		result, rest := x[0], x[1:]
		if words := len(x) / 4; words > 0 {
			four := kernel(unsafe.Slice((*uint32)(unsafe.Pointer(&x[0])), words))
			result, rest = combine(combine(uint8(four), uint8(four>>8)), combine(uint8(four>>16), uint8(four>>24))), x[4*words:]
		}
		for _, v := range rest {
			result = combine(result, v)
		}
		return result
	}
}
