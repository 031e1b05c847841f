//go:build !noasm

package qgemm

import "github.com/ortgo/ortgo/internal/platform/isa"

// Winograd's method is left out: SDOT does four times as many products as a multiplication of int16.
// So the tiles never meet a job that is summed.
func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.NEONDot] = &kernelSet{
		Descriptor: describe(isa.NEONDot, width, 150), packGroup: packGroupNEON, prefetches: 1,
		tiles: [][tileRows]func(*tileJob){{
			gemmU8I8Tile1x16NEONDot, gemmU8I8Tile2x16NEONDot, gemmU8I8Tile3x16NEONDot,
			gemmU8I8Tile4x16NEONDot, gemmU8I8Tile5x16NEONDot, gemmU8I8Tile6x16NEONDot,
		}},
	}
	matrices := *sets[isa.NEONDot]
	matrices.ISA, matrices.tiles = isa.NEONI8MM, [][tileRows]func(*tileJob){{
		gemmU8I8Tile1x16NEONDot, gemmU8I8Tile2x16NEONI8MM, gemmU8I8Tile3x16NEONI8MM,
		gemmU8I8Tile4x16NEONI8MM, gemmU8I8Tile5x16NEONI8MM, gemmU8I8Tile6x16NEONI8MM,
	}}
	sets[isa.NEONI8MM] = &matrices
	return sets
}
