package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

// amx sums 32 rows by half a strip at a time: 2 by 2 tiles, from two of the data and two of the weights.
// A tile of weights is 16 steps of a panel.
func (f file) amx(name string, tiles argblock.Tiles) {
	f.Kernel("gemmU8I8Strip"+name, "amxJob", "sums one strip for some blocks of 32 rows.")
	sumTiles, dataTiles, weightTiles := [2][2]argblock.Tile{{0, 1}, {2, 3}}, [2]argblock.Tile{4, 5}, [2]argblock.Tile{6, 7}
	block, sums, blocksLeft, rows, stride, lineStride := RSI, RDX, R10, []GPPhysical{R8, R9}, R12, R13
	lineBytes := widestStrip * stepBytes // of a step of the strip, and of a row of sums
	tiles.Configure()
	for i, register := range []GPPhysical{block, sums, blocksLeft, stride} {
		f.MOVQ(f.Field([]string{"data", "sums", "blocks", "stride"}[i]), register)
	}
	f.MOVQ(U32(lineBytes), lineStride)
	f.Repeat("blocks", blocksLeft, func() {
		for first := 0; first < widestStrip; first += len(weightTiles) {
			panelAt := func(base Register, j int) Mem {
				return Mem{Base: base, Index: lineStride, Scale: 1, Disp: (first + j) * stepBytes}
			}
			f.MOVQ(block, rows[0])
			f.IMUL3Q(U8(argblock.TileRows), stride, rows[1])
			f.ADDQ(block, rows[1])
			f.MOVQ(f.Field("weights"), weights)
			f.MOVQ(f.Field("depth"), counter)
			for _, pair := range sumTiles {
				tiles.Zero(pair[0])
				tiles.Zero(pair[1])
			}
			f.Repeat("steps", counter, func() {
				for j, tile := range weightTiles {
					tiles.Load(tile, panelAt(weights, j))
				}
				for i, tile := range dataTiles {
					tiles.Load(tile, Mem{Base: rows[i], Index: stride, Scale: 1})
					tiles.DotBytes(sumTiles[i][0], tile, weightTiles[0])
					tiles.DotBytes(sumTiles[i][1], tile, weightTiles[1])
					f.ADDQ(U8(argblock.TileRowBytes), rows[i])
				}
				f.ADDQ(U32(argblock.TileRows*lineBytes), weights)
			})
			for i, pair := range sumTiles {
				for j, tile := range pair {
					tiles.Store(panelAt(sums, j).Offset(i*argblock.TileRows*lineBytes), tile)
				}
			}
		}
		f.IMUL3Q(U8(2*argblock.TileRows), stride, RAX)
		f.ADDQ(RAX, block)
		f.ADDQ(U32(2*argblock.TileRows*lineBytes), sums)
	})
	tiles.Release()
	f.Return()
}
