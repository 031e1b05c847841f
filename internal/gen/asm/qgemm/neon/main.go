// Command neon generates the arm64 kernels that multiply bytes with SDOT, or with USMMLA.
package main

import (
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

const (
	vectors    = 4 // in a panel's width
	stepBytes  = vectors * VectorBytes
	groupSteps = 4
	patchSteps = 2
	tileRows   = 6
)

func main() {
	f := new(File)
	for rows := 1; rows <= tileRows; rows++ {
		(&tile{File: f, rows: rows}).generate()
		if rows > 1 {
			(&tile{File: f, rows: rows, matrices: true}).generate()
		}
	}
	packGroup(f)
	f.Write(os.Args[1], "qgemm")
}

func packGroup(f *File) {
	f.Kernel("packGroupNEON", "groupJob", "takes the zero points from a group's weights, which fit if they stay int8.")
	raw, weights, table := f.Variable("raw"), f.Variable("weights"), f.Constants(f.Register())
	zeros, values, wrapped := Vectors(0, vectors), Vectors(4, 4+vectors), Vectors(8, 8+vectors)
	const flip, saturated, unfit V = 12, 13, 14
	f.Load(f.Variable("zeros").At(0), zeros...)
	f.Go("FMOVS", f.Field("flip"), flip)
	f.Do(DUPByte, flip, flip)
	f.Clear(append(wrapped, unfit)...)
	for step := range groupSteps {
		f.Load(raw.At(step*stepBytes), values...)
		f.Apply(EOR, values, flip)
		for i, value := range values {
			f.Do(SQSUB[1], saturated, value, zeros[i])
			f.Do(SUBBytes, value, value, zeros[i])
			f.Do(EOR, saturated, saturated, value)
			f.Do(ORR, wrapped[i], wrapped[i], saturated)
		}
		f.Store(weights.At(step*stepBytes), values...)
	}
	for i, columns := range wrapped {
		f.Do(CMTST, columns, columns, columns)
		f.Load(table.At(f.Constant([4]uint32{1 << (4 * i), 2 << (4 * i), 4 << (4 * i), 8 << (4 * i)})), values[i])
		f.Do(AND, columns, columns, values[i])
		f.Do(ORR, unfit, unfit, columns)
	}
	f.Fold(ORR, unfit, saturated)
	f.Go("FMOVS", unfit, Temp)
	f.Go("MOVD", Temp, f.Field("unfit"))
	f.Go("RET")
}
