//go:build !noasm

package nbits

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.NEON] = &kernelSet{
		dot:    [...]func(*panelJob){dotF32U2Panel16NEON, dotF32U4Panel16NEON, dotF32U8Panel16NEON},
		expand: [...]func(*panelJob){expandU2F32Panel16NEON, expandU4F32Panel16NEON, expandU8F32Panel16NEON},
	}
	return sets
}
