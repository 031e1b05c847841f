//go:build (amd64 || arm64) && !noasm

package vmath

import "unsafe"

// finishHuge completes a sine or cosine kernel, which passes on the arguments that are too large for it.
func finishHuge(kernel Unary, exact func(float64) float64) Unary {
	return func(dst, x *float32, n int) {
		kernel(dst, x, n)
		if largestF32(dst, n) < 2 && smallestF32(dst, n) > -2 {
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
