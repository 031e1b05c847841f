//go:build !noasm

package nbits

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		dot:    [...]func(*panelJob){dotF32U2Panel16AVX2, dotF32U4Panel16AVX2, dotF32U8Panel16AVX2},
		coarse: [...]func(*panelJob){gemmI8U4Tile1x16AVX2, gemmI8U4Tile2x16AVX2, gemmI8U4Tile3x16AVX2, gemmI8U4Tile4x16AVX2},
		expand: [...]func(*panelJob){expandU2F32Panel16AVX2, expandU4F32Panel16AVX2, expandU8F32Panel16AVX2},
	}
	return sets
}
