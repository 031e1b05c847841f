//go:build !noasm

package qgemm

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		tiles: [...]func(*tileJob){
			gemmU8I8Tile1x16AVX2, gemmU8I8Tile2x16AVX2, gemmU8I8Tile3x16AVX2, gemmU8I8Tile4x16AVX2, gemmU8I8Tile5x16AVX2, gemmU8I8Tile6x16AVX2,
		},
		survey: surveyI8AVX2,
	}
	return sets
}
