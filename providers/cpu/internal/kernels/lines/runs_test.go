package lines

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestLinesInRunsAreReducedInPlace(t *testing.T) {
	const runs, lines, width = 3, 5, shortLine + 3
	x, y := guard.Make[float32](t, runs*lines*width), guard.Make[float32](t, lines)
	for i := range x {
		x[i] = float32(rand.IntN(1000) - 2000)
	}
	x[len(x)-1] = float32(math.NaN())
	mean := func(line []float32) (sum float32) {
		for _, v := range line {
			sum += v
		}
		return sum / float32(len(line))
	}
	for op, f := range map[Reduction]func([]float32) float32{Average: mean, Largest: slices.Max[[]float32], Smallest: slices.Min[[]float32]} {
		var w Iterator
		team := pool.NewTeam(2)
		w.Begin([]int{runs, lines, width}, []int{0, 2})
		w.Input(X, 4, []int{lines * width, width, 1})
		w.ShortOutput(Y, 4, []int{0, 1, 0}, 1)
		w.Plan(team, &Reduce[float32]{op})
		w.SetAddress(X, unsafe.Pointer(&x[0]))
		w.SetAddress(Y, unsafe.Pointer(&y[0]))
		w.Run(team)
		for i, got := range y {
			var line []float32
			for at := range runs {
				line = append(line, x[(at*lines+i)*width:][:width]...)
			}
			if want := f(line); !w.inRuns || got != want && !(isNaN(got) && isNaN(want)) {
				t.Errorf("reduction %d of line %d is %v, want %v (in runs: %v)", op, i, got, want, w.inRuns)
			}
		}
	}
}

func TestLogSumExpOfManyShortLines(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	x := slices.Repeat([]float32{0, -30, 1000, 1000, -inf, -inf, inf, 1, nan, 1, 2, -inf}, vectorLines)
	want := slices.Repeat([]float32{float32(math.Exp(-30)), 1000 + math.Ln2, -inf, inf, nan, 2}, vectorLines)
	y, team := make([]float32, len(want)), pool.NewTeam(1)
	var w Iterator
	w.Begin([]int{len(y), 2}, []int{1})
	w.Input(X, 4, []int{2, 1})
	w.ShortOutput(Y, 4, []int{1, 0}, 1)
	w.Plan(team, &Reduce[float32]{LogSumExp})
	w.SetAddress(X, unsafe.Pointer(&x[0]))
	w.SetAddress(Y, unsafe.Pointer(&y[0]))
	w.Run(team)
	for i, got := range y {
		if got != want[i] && !(isNaN(got) && isNaN(want[i])) && !(math.Abs(float64(got/want[i]-1)) < 1e-6) {
			t.Fatalf("line %v gives %v, want %v", x[2*i:][:2], got, want[i])
		}
	}
}
