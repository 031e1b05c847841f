//go:build amd64 && !noasm

package vmath

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/isa"
)

var table = map[isa.Set]*kernels[float32]{isa.Portable: &portable, isa.AVX2: &avx2, isa.AVX512: &avx512}

// finishHuge completes a sine or cosine kernel, which passes on the arguments that are too large for it.
func finishHuge(kernel Unary, exact func(float64) float64) Unary {
	return func(dst, x *float32, n int) {
		kernel(dst, x, n)
		if largestF32AVX2(dst, n) < 2 && smallestF32AVX2(dst, n) > -2 {
			return
		}
		out := unsafe.Slice(dst, n)
		for i, v := range out {
			if v > 2 || v < -2 {
				out[i] = float32(exact(float64(v)))
			}
		}
	}
}
