//go:build !noasm

package nbits

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	neon := kernelSet{
		Descriptor: describe(isa.NEON, 4, width, 120),
		fewRows:    3,
		dot:        byBits[func(*stripJob)]{dotF32U2Panel16NEON, dotF32U4Panel16NEON, dotF32U8Panel16NEON},
		expand:     byBits[func(*stripJob)]{expandU2F32Panel16NEON, expandU4F32Panel16NEON, expandU8F32Panel16NEON},
	}
	dot := neon
	dot.ISA, dot.quantize, dot.longestRun = isa.NEONDot, quantizeBlocks, longestRun
	dot.tiles = byBits[[]func(*stripJob)]{
		{gemmI8U2Tile1x16NEONDot, gemmI8U2Tile2x16NEONDot, gemmI8U2Tile3x16NEONDot, gemmI8U2Tile4x16NEONDot},
		{gemmI8U4Tile1x16NEONDot, gemmI8U4Tile2x16NEONDot, gemmI8U4Tile3x16NEONDot, gemmI8U4Tile4x16NEONDot},
		{gemmI8U8Tile1x16NEONDot, gemmI8U8Tile2x16NEONDot, gemmI8U8Tile3x16NEONDot, gemmI8U8Tile4x16NEONDot},
	}
	sets[isa.NEON], sets[isa.NEONDot] = &neon, &dot
	return sets
}
