// Command gemm generates the matrix product and packing kernels.
package main

import "github.com/ortgo/ortgo/internal/asmgen/argblock"

const (
	lanes       = 8
	vectorBytes = 4 * lanes
	tileRows    = 6
	tileVectors = 2
	panelBytes  = tileVectors * vectorBytes // one row of a packed panel
)

func main() {
	f := argblock.NewFile()
	for vectors := 1; vectors <= tileVectors; vectors++ {
		for rows := 1; rows <= tileRows; rows++ {
			newTile(f, rows, vectors).generate()
		}
	}
	for rows := 1; rows <= 3; rows++ {
		for panels := 2; panels <= 5-rows; panels++ {
			newTile(f, rows, panels*tileVectors).generate()
		}
	}
	for panels := 3; panels <= 6; panels++ {
		sparseRow(f, panels)
	}
	compress(f)
	packRows(f)
	packColumns(f)
	peak(f)
	f.Write()
}
