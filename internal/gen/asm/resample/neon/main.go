// Command neon generates the arm64 kernel that blends runs.
package main

import (
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

func main() {
	f := new(File)
	f.Function("blendFloat32x16NEON", "func(dst, src *float32, index *int32, weights *float32, count, taps, n, stride int)",
		"is blend for runs of at least a vector, with at least one tap.")
	dst, src, index, weights := f.Integer("dst"), f.Integer("src"), f.Integer("index"), f.Integer("weights")
	taps, n, stride := f.Integer("taps"), f.Integer("n"), f.Integer("stride")
	from, left, nextIndex, nextWeight, tapsLeft := f.Register(), f.Register(), f.Register(), f.Register(), f.Register()
	const weight V = 8

	piece := func(vectors int) {
		sums, values := Vectors(0, vectors), Vectors(4, 4+vectors)
		tap := func(form *Form) {
			f.Go("MOVW.P", nextIndex.At(4), Temp)
			f.Go("MUL", stride, Temp)
			f.Go("ADD", Temp.Times(4), from, Temp)
			f.Go("FMOVS.P", nextWeight.At(4), weight)
			f.Load(Temp.At(0), values...)
			for i, sum := range sums {
				f.Do(form, sum, values[i], weight, 0)
			}
		}
		f.Get(index, nextIndex)
		f.Get(weights, nextWeight)
		tap(FMULLane)
		f.Go("SUB", 1, taps, tapsLeft)
		f.Times("taps", tapsLeft, func() { tap(FMLALane) })
		f.Store(dst.At(0), sums...)
		f.Go("ADD", vectors*VectorBytes, dst)
		f.Go("ADD", vectors*VectorBytes, from)
		f.Go("SUB", 4*vectors, left)
	}
	f.Times("runs", f.Integer("count"), func() {
		f.Get(src, from)
		f.Get(n, left)
		for _, vectors := range []int{4, 1} {
			top := f.NewLabel("pieces")
			f.Place(top)
			f.Go("CMP", 4*vectors, left)
			f.Unless(func() {
				piece(vectors)
				f.Go("B", top)
			}, "BLT")
		}
		f.If(left, func() { // the last vector overlaps the one before
			f.Go("SUB", 4, left)
			f.Go("ADD", left.Times(4), dst, dst)
			f.Go("ADD", left.Times(4), from, from)
			piece(1)
		})
		f.Go("ADD", taps.Times(4), index, index)
		f.Go("ADD", taps.Times(4), weights, weights)
	})
	f.Go("RET")
	f.Write(os.Args[1], "resample")
}
