//go:build !noasm

package nbits

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	neon := *sets[isa.Portable]
	neon.dot = [...]func(*panelJob){dotF32U2Panel16NEON, dotF32U4Panel16NEON, dotF32U8Panel16NEON}
	neon.expand = [...]func(*panelJob){expandU2F32Panel16NEON, expandU4F32Panel16NEON, expandU8F32Panel16NEON}
	dot := neon
	dot.coarse = [...]func(*panelJob){gemmI8U4Tile1x16NEONDot, gemmI8U4Tile2x16NEONDot, gemmI8U4Tile3x16NEONDot, gemmI8U4Tile4x16NEONDot}
	sets[isa.NEON], sets[isa.NEONDot] = &neon, &dot
	return sets
}
