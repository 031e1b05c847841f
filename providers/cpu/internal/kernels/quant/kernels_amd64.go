//go:build !noasm

package quant

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		step: 32, quantize: quantizeF32U8AVX2, dequantize: dequantizeU8F32AVX2, span: spanF32AVX2, flip: flipU8AVX2, most: maxU8AVX2,
	}
	wide := *sets[isa.AVX2]
	wide.quantize, wide.dequantize, wide.span = quantizeF32U8AVX512, dequantizeU8F32AVX512, spanF32AVX512
	sets[isa.AVX512] = &wide
	return sets
}
