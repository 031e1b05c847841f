//go:build !noasm

package qgemm

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		tiles: [...]func(*tileJob){
			gemmU8I8Tile1x16AVX2, gemmU8I8Tile2x16AVX2, gemmU8I8Tile3x16AVX2, gemmU8I8Tile4x16AVX2, gemmU8I8Tile5x16AVX2, gemmU8I8Tile6x16AVX2,
		},
		survey: surveyI8AVX2, spread: spreadU8I16Square6AVX2, collect: collectI32Square4AVX2,
		wordTiles: [...]func(*squareJob){
			gemmI16Tile1x16AVX2, gemmI16Tile2x16AVX2, gemmI16Tile3x16AVX2, gemmI16Tile4x16AVX2, gemmI16Tile5x16AVX2, gemmI16Tile6x16AVX2,
		},
	}
	vnni := *sets[isa.AVX2]
	vnni.tiles = [...]func(*tileJob){
		gemmU8I8Tile1x16AVX512VNNI, gemmU8I8Tile2x16AVX512VNNI, gemmU8I8Tile3x16AVX512VNNI,
		gemmU8I8Tile4x16AVX512VNNI, gemmU8I8Tile5x16AVX512VNNI, gemmU8I8Tile6x16AVX512VNNI,
	}
	vnni.wordTiles = [...]func(*squareJob){
		gemmI16Tile1x16AVX512VNNI, gemmI16Tile2x16AVX512VNNI, gemmI16Tile3x16AVX512VNNI,
		gemmI16Tile4x16AVX512VNNI, gemmI16Tile5x16AVX512VNNI, gemmI16Tile6x16AVX512VNNI,
	}
	vnni.survey = surveyI8AVX512VNNI
	sets[isa.AVX512VNNI] = &vnni
	return sets
}
