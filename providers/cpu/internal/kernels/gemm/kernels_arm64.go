//go:build !noasm

package gemm

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.NEON] = &kernelSet{
		Descriptor: describeF32(isa.NEON, 6, 16), lanes: 4,
		tileSet: tileSet{
			tiles: [][]func(*blockJob){
				{gemmF32Tile1x4NEON, gemmF32Tile2x4NEON, gemmF32Tile3x4NEON, gemmF32Tile4x4NEON, gemmF32Tile5x4NEON, gemmF32Tile6x4NEON},
				{gemmF32Tile1x8NEON, gemmF32Tile2x8NEON, gemmF32Tile3x8NEON, gemmF32Tile4x8NEON, gemmF32Tile5x8NEON, gemmF32Tile6x8NEON},
				{gemmF32Tile1x12NEON, gemmF32Tile2x12NEON, gemmF32Tile3x12NEON, gemmF32Tile4x12NEON, gemmF32Tile5x12NEON, gemmF32Tile6x12NEON},
				{gemmF32Tile1x16NEON, gemmF32Tile2x16NEON, gemmF32Tile3x16NEON, gemmF32Tile4x16NEON, gemmF32Tile5x16NEON, gemmF32Tile6x16NEON},
			},
			wide: [][]func(*blockJob){
				{gemmF32Tile1x32NEON, gemmF32Tile1x48NEON, gemmF32Tile1x64NEON}, {gemmF32Tile2x32NEON, gemmF32Tile2x48NEON}, {gemmF32Tile3x32NEON},
			},
		},
		packRows:    packF32Rows16NEON,
		packColumns: packF32Columns4x16NEON,
		peak:        fmaF32PeakNEON,
	}
	withBF16 := *sets[isa.NEON]
	withBF16.bfloat16 = &kernelSet{
		Descriptor: describe16("bf16", isa.NEONBF16, 6, 16, 2, 2), lanes: 4,
		tileSet: tileSet{
			tiles: [][]func(*blockJob){
				{gemmBF16Tile1x4NEON, gemmBF16Tile2x4NEON, gemmBF16Tile3x4NEON, gemmBF16Tile4x4NEON, gemmBF16Tile5x4NEON, gemmBF16Tile6x4NEON},
				{gemmBF16Tile1x8NEON, gemmBF16Tile2x8NEON, gemmBF16Tile3x8NEON, gemmBF16Tile4x8NEON, gemmBF16Tile5x8NEON, gemmBF16Tile6x8NEON},
				{gemmBF16Tile1x12NEON, gemmBF16Tile2x12NEON, gemmBF16Tile3x12NEON, gemmBF16Tile4x12NEON, gemmBF16Tile5x12NEON, gemmBF16Tile6x12NEON},
				{gemmBF16Tile1x16NEON, gemmBF16Tile2x16NEON, gemmBF16Tile3x16NEON, gemmBF16Tile4x16NEON, gemmBF16Tile5x16NEON, gemmBF16Tile6x16NEON},
			},
			wide: [][]func(*blockJob){
				{gemmBF16Tile1x32NEON, gemmBF16Tile1x48NEON, gemmBF16Tile1x64NEON}, {gemmBF16Tile2x32NEON, gemmBF16Tile2x48NEON}, {gemmBF16Tile3x32NEON},
			},
		},
	}
	sets[isa.NEONBF16] = &withBF16
	return sets
}
