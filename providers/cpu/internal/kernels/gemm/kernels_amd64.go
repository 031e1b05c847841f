//go:build !noasm

package gemm

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		Descriptor: describe(isa.AVX2, 6, 16), lanes: 8,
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
		interleaved: &kernelSet{
			Descriptor: describe(isa.AVX2, 6, 16), lanes: 8,
			tiles: [][]func(*blockJob){
				{3: gemmF32Interleaved4x8AVX2, gemmF32Interleaved5x8AVX2, gemmF32Interleaved6x8AVX2},
				{3: gemmF32Interleaved4x16AVX2, gemmF32Interleaved5x16AVX2, gemmF32Interleaved6x16AVX2},
			},
			interleave: interleaveF32x8AVX2,
		},
	}
	sets[isa.AVX512] = widened(*sets[isa.AVX2])
	return sets
}

// widened keeps AVX2's panels, here one vector each, and takes up to four side by side. Half a panel stays
// with AVX2, because some processors take twice as long over a whole vector.
func widened(set kernelSet) *kernelSet {
	set.tiles = [][]func(*blockJob){
		set.tiles[0],
		{gemmF32Tile1x16AVX512, gemmF32Tile2x16AVX512, gemmF32Tile3x16AVX512, gemmF32Tile4x16AVX512, gemmF32Tile5x16AVX512, gemmF32Tile6x16AVX512},
	}
	set.wide = [][]func(*blockJob){
		{gemmF32Tile1x32AVX512, gemmF32Tile1x48AVX512, gemmF32Tile1x64AVX512},
		{gemmF32Tile2x32AVX512, gemmF32Tile2x48AVX512, gemmF32Tile2x64AVX512},
		{gemmF32Tile3x32AVX512, gemmF32Tile3x48AVX512, gemmF32Tile3x64AVX512},
		{gemmF32Tile4x32AVX512, gemmF32Tile4x48AVX512, gemmF32Tile4x64AVX512},
		{gemmF32Tile5x32AVX512, gemmF32Tile5x48AVX512, gemmF32Tile5x64AVX512},
		{gemmF32Tile6x32AVX512, gemmF32Tile6x48AVX512, gemmF32Tile6x64AVX512},
	}
	set.sparse = []func(*blockJob){gemmF32Sparse1x48AVX512, gemmF32Sparse1x64AVX512, gemmF32Sparse1x80AVX512, gemmF32Sparse1x96AVX512}
	set.ISA, set.peak, set.interleaved = isa.AVX512, fmaF32PeakAVX512, nil
	return &set
}
