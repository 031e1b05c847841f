//go:build !noasm

package nbits

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		Descriptor: describe(isa.AVX2, len(tilesAVX2[0]), width, 250), dot: dotAVX2, expand: expandAVX2, fewRows: 4,
		tiles: tilesAVX2, quantize: quantizeBlocksAVX2, longestRun: 32, // it sums in 16 bits
	}
	sets[isa.AVXVNNI] = &kernelSet{
		Descriptor: describe(isa.AVXVNNI, len(tilesAVXVNNI[0]), width, 350), dot: dotAVX2, expand: expandAVX2, fewRows: 4,
		tiles: tilesAVXVNNI, quantize: quantizeBlocksAVX2, longestRun: longestRun,
	}
	sets[isa.AVX512VNNI] = &kernelSet{
		Descriptor: describe(isa.AVX512VNNI, len(tilesAVX512VNNI[0]), 4*width, 750), dot: dotAVX512, expand: expandAVX512, fewRows: 8,
		tiles: tilesAVX512VNNI, quantize: quantizeBlocksAVX2, longestRun: longestRun,
	}
	return sets
}
