// Command neon generates the matrix product and packing kernels for arm64.
package main

import (
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

const (
	lanes       = 4
	tileRows    = 6
	tileVectors = 4
	panelBytes  = tileVectors * VectorBytes // one row of a packed panel
)

func main() {
	f := new(File)
	// A step of either format takes 32 bits from each row and each column.
	for _, in := range []format{{"F32", FMLALane}, {"BF16", BFDOTLane}} {
		for vectors := 1; vectors <= tileVectors; vectors++ {
			for rows := 1; rows <= tileRows; rows++ {
				(&tile{File: f, format: in, rows: rows, vectors: vectors}).generate()
			}
		}
		for rows := 1; rows <= 3; rows++ {
			for panels := 2; panels <= 5-rows; panels++ {
				(&tile{File: f, format: in, rows: rows, vectors: panels * tileVectors}).generate()
			}
		}
	}
	packRows(f)
	packColumns(f)
	peak(f)
	f.Write(os.Args[1], "gemm")
}

const scale V = 31

func startPacking(f *File, name, doc string) (source, target, stride, rows R) {
	f.Kernel(name, "packJob", doc)
	f.Broadcast(f.Field("scale"), scale)
	return f.Variable("source"), f.Variable("target"), f.Variable("stride"), f.Variable("rows")
}

func packRows(f *File) {
	source, target, stride, rows := startPacking(f, "packF32Rows16NEON", "copies rows of 16 adjacent values into a panel.")
	values := Vectors(0, tileVectors)
	f.Repeat("rows", rows, func() {
		f.Load(source.At(0), values...)
		f.Apply(FMUL, values, scale)
		f.Store(target.At(0), values...)
		f.Go("ADD", stride, source)
		f.Go("ADD", panelBytes, target)
	})
	f.Go("RET")
}

func packColumns(f *File) {
	source, target, stride, rows := startPacking(f, "packF32Columns4x16NEON", "transposes 16 dense columns into a panel, 4 rows at a time.")
	column, spare := f.Register(), Vectors(lanes*tileVectors, lanes*tileVectors+lanes)
	f.Go("LSR", 2, rows)
	f.Repeat("rows", rows, func() {
		f.Get(source, column)
		for vector := range V(tileVectors) {
			square := []V{vector, vector + tileVectors, vector + 2*tileVectors, vector + 3*tileVectors}
			for _, v := range square {
				f.Load(column.At(0), v)
				f.Go("ADD", stride, column)
			}
			f.Interleave(4, spare, square)
			f.Interleave(4, square, spare)
			f.Apply(FMUL, square, scale)
		}
		f.Store(target.At(0), Vectors(0, lanes*tileVectors)...)
		f.Go("ADD", VectorBytes, source)
		f.Go("ADD", lanes*panelBytes, target)
	})
	f.Go("RET")
}

// peak generates nothing but independent FMAs: the yardstick for the other kernels.
func peak(f *File) {
	f.Kernel("fmaF32PeakNEON", "blockJob", "runs depth rounds of one full tile's arithmetic, touching no memory.")
	f.Clear(Vectors(0, 32)...)
	f.Repeat("rounds", f.Variable("depth"), func() {
		for _, sum := range Vectors(0, tileRows*tileVectors) {
			f.Do(FMLALane, sum, V(30), V(31), 0)
		}
	})
	f.Go("RET")
}
