//go:build !noasm

package quant

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	neon := portable
	neon.step, neon.quantize, neon.dequantize = 16, quantizeF32U8NEON, dequantizeU8F32NEON
	neon.span, neon.flip, neon.most = spanF32NEON, flipU8NEON, maxU8NEON
	sets[isa.NEON] = &neon
	return sets
}
