// Command gemm generates the matrix product and packing kernels.
package main

import (
	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

const (
	tileRows   = 6
	panelBytes = 64 // one row of a packed panel
	// Tiles up to this height wait for memory, and prefetch nothing if they span several panels.
	streamedRows = 3
)

var (
	lanes       = target.Lanes
	vectorBytes = target.VectorBytes
	tileVectors = panelBytes / vectorBytes // in a panel
	mostVectors = target.Choose(2, 4)      // in a row of the tallest tile
)

func main() {
	f := argblock.NewFile()
	for vectors := 1; vectors <= mostVectors; vectors++ {
		for rows := 1; rows <= tileRows; rows++ {
			newTile(f, rows, vectors).generate()
		}
	}
	for rows := 1; rows <= streamedRows && !target.Wide; rows++ {
		for panels := 2; panels <= 5-rows; panels++ {
			newTile(f, rows, panels*tileVectors).generate()
		}
	}
	for panels := 3; panels <= 6; panels++ {
		sparseRow(f, panels)
	}
	if !target.Wide { // AVX-512 has the same panels and lists, and shares these
		compress(f)
		packRows(f)
		packColumns(f)
		interleavedKernels(f)
	}
	peak(f)
	f.Write()
}
