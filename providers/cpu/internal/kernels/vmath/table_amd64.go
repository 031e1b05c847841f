//go:build !noasm

package vmath

import "github.com/ortgo/ortgo/internal/platform/isa"

var table = map[isa.Set]*kernels[float32]{isa.Portable: &portable, isa.AVX2: &avx2, isa.AVX512: &avx512}

// These serve finishHuge on every instruction set of the architecture.
var largestF32, smallestF32 = largestF32AVX2, smallestF32AVX2
