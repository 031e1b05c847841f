//go:build !noasm

package qgemm

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		Descriptor: describe(isa.AVX2, width, 300), tiles: tilesAVX2, packGroup: packCentredGroupAVX2, centred: true, prefetches: 1,
		transformInput: winogradInputAVX2, transformOutput: winogradOutputAVX2, wordTiles: wordTilesAVX2,
	}
	sets[isa.AVXVNNI] = &kernelSet{
		Descriptor: describe(isa.AVXVNNI, width, 450), tiles: tilesAVXVNNI, packGroup: packGroupAVX2, prefetches: 1,
		transformInput: winogradInputAVX2, transformOutput: winogradOutputAVX2, wordTiles: wordTilesAVXVNNI,
		depthwise: [...]func(*depthwiseJob){depthwiseU8Stride1AVXVNNI, depthwiseU8Stride2AVXVNNI}, depthwiseBytes: 32,
	}
	sets[isa.AVX512VNNI] = &kernelSet{
		Descriptor: describe(isa.AVX512VNNI, 4*width, 900), tiles: tilesAVX512VNNI, packGroup: packGroupAVX2, masked: true, prefetches: 2,
		transformInput: winogradInputAVX512, transformOutput: winogradOutputAVX512, wordTiles: wordTilesAVX512VNNI,
		depthwise: [...]func(*depthwiseJob){depthwiseU8Stride1AVX512VNNI, depthwiseU8Stride2AVX512VNNI}, depthwiseBytes: 64,
	}
	// AMX has never run on hardware. Its bytes should outrun Winograd's int16 on VNNI, so that method is left out.
	for set, kernel := range map[isa.Set]func(*amxJob){isa.AMX: gemmU8I8StripAMX, isa.AMXTwin: gemmU8I8StripAMXTwin} {
		amx := *sets[isa.AVX512VNNI]
		amx.amx, amx.transformInput = kernel, nil
		sets[set] = &amx
	}
	return sets
}
