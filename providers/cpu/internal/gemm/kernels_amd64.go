//go:build !noasm

package gemm

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		width: 16, lanes: 8, rows: 6,
		tiles: [][]func(*blockJob){
			{gemmF32Tile1x8AVX2, gemmF32Tile2x8AVX2, gemmF32Tile3x8AVX2, gemmF32Tile4x8AVX2, gemmF32Tile5x8AVX2, gemmF32Tile6x8AVX2},
			{gemmF32Tile1x16AVX2, gemmF32Tile2x16AVX2, gemmF32Tile3x16AVX2, gemmF32Tile4x16AVX2, gemmF32Tile5x16AVX2, gemmF32Tile6x16AVX2},
		},
		wide: [][]func(*blockJob){
			{gemmF32Tile1x32AVX2, gemmF32Tile1x48AVX2, gemmF32Tile1x64AVX2}, {gemmF32Tile2x32AVX2, gemmF32Tile2x48AVX2}, {gemmF32Tile3x32AVX2},
		},
		packRows:    packF32Rows16AVX2,
		packColumns: packF32Columns4x16AVX2,
		peak:        fmaF32PeakAVX2,
		sparse:      []func(*blockJob){gemmF32Sparse1x48AVX2, gemmF32Sparse1x64AVX2, gemmF32Sparse1x80AVX2, gemmF32Sparse1x96AVX2},
		compress:    compressF32AVX2,
	}
	return sets
}
