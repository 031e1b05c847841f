//go:build !noasm

package quant

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		step: 32, quantize: quantizeF32U8AVX2, dequantize: dequantizeU8F32AVX2, span: spanF32AVX2, flip: flipU8AVX2, most: maxU8AVX2,
	}
	return sets
}
