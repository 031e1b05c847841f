//go:build amd64 && !noasm

package vmath

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/isa"
)

var table = map[isa.Set]*kernels[float32]{isa.Portable: &portable, isa.AVX2: &avx2}

var avx2 = kernels[float32]{
	neg:        negF32AVX2,
	abs:        absF32AVX2,
	sqrt:       sqrtF32AVX2,
	reciprocal: reciprocalF32AVX2,
	floor:      floorF32AVX2,
	ceil:       ceilF32AVX2,
	round:      roundF32AVX2,
	exp:        expF32AVX2,
	log:        logF32AVX2,
	erf:        erfF32AVX2,
	sin:        finishHuge(sinF32AVX2, math.Sin),
	cos:        finishHuge(cosF32AVX2, math.Cos),
	relu:       reluF32AVX2,
	sigmoid:    sigmoidF32AVX2,
	tanh:       tanhF32AVX2,

	add:   BinaryOp{addF32AVX2, addScalarAF32AVX2, addScalarBF32AVX2},
	sub:   BinaryOp{subF32AVX2, subScalarAF32AVX2, subScalarBF32AVX2},
	mul:   BinaryOp{mulF32AVX2, mulScalarAF32AVX2, mulScalarBF32AVX2},
	div:   BinaryOp{divF32AVX2, divScalarAF32AVX2, divScalarBF32AVX2},
	min:   BinaryOp{minF32AVX2, minScalarAF32AVX2, minScalarBF32AVX2},
	max:   BinaryOp{maxF32AVX2, maxScalarAF32AVX2, maxScalarBF32AVX2},
	prelu: BinaryOp{preluF32AVX2, preluScalarAF32AVX2, preluScalarBF32AVX2},

	activations: [kinds]activationKernel[float32]{
		ActRelu:        reluRowsF32AVX2,
		ActClip:        clipRowsF32AVX2,
		ActLeakyRelu:   leakyReluRowsF32AVX2,
		ActSigmoid:     sigmoidRowsF32AVX2,
		ActTanh:        tanhRowsF32AVX2,
		ActHardSigmoid: hardSigmoidRowsF32AVX2,
		ActHardSwish:   hardSwishRowsF32AVX2,
		ActSwish:       swishRowsF32AVX2,
		ActGelu:        geluRowsF32AVX2,
		ActGeluTanh:    geluTanhRowsF32AVX2,
		ActElu:         eluRowsF32AVX2,
		ActSoftplus:    softplusRowsF32AVX2,
		ActMish:        mishRowsF32AVX2,
		ActAffine:      affineRowsF32AVX2,
	},

	sum:           sumF32AVX2,
	sumSquares:    sumSquaresF32AVX2,
	sumAbs:        sumAbsF32AVX2,
	largest:       largestF32AVX2,
	smallest:      smallestF32AVX2,
	dot:           dotF32AVX2,
	deviations:    deviationsF32AVX2,
	axpy:          axpyF32AVX2,
	mulAdd:        mulAddF32AVX2,
	normalise:     normaliseF32AVX2,
	expRow:        expRowF32AVX2,
	rescale:       rescaleF32AVX2,
	addRows:       addRowsF32AVX2,
	sumRows:       sumRowsF32AVX2,
	mark:          markF32AVX2,
	addDeviations: addDeviationsF32AVX2,
	normaliseEach: normaliseEachF32AVX2,
}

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
