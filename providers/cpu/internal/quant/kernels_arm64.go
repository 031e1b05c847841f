//go:build !noasm

package quant

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.NEON] = &kernelSet{
		step: 16, quantize: quantizeF32U8NEON, dequantize: dequantizeU8F32NEON, span: spanF32NEON, flip: flipU8NEON, most: maxU8NEON,
	}
	return sets
}
