//go:build !noasm

package vmath

import "github.com/ortgo/ortgo/internal/platform/isa"

var table = map[isa.Set]*kernels[float32]{isa.Portable: &portable, isa.NEON: &neon}

// These serve finishHuge on every instruction set of the architecture.
var largestF32, smallestF32 = largestF32NEON, smallestF32NEON
