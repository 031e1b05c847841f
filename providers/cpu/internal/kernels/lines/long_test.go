package lines

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
)

const longLine = 1<<18 + chunk/2 + 3

// walkLine runs a kernel on one line, which is read through a copy if its step is not 1.
// A parameter of one element is repeated.
func walkLine(k Kernel, x []float32, step, results int, parameters map[int][]float32) []float32 {
	var w Iterator
	team, y := pool.NewTeam(1), make([]float32, results*step)
	w.Begin([]int{len(x) / step}, []int{0})
	w.Input(X, 4, []int{step})
	w.ShortOutput(Y, 4, []int{step}, results)
	for role, values := range parameters {
		w.Input(role, 4, []int{min(len(values)-1, 1)})
		w.SetAddress(role, unsafe.Pointer(&values[0]))
	}
	w.Plan(team, k)
	w.SetAddress(X, unsafe.Pointer(&x[0]))
	w.SetAddress(Y, unsafe.Pointer(&y[0]))
	w.Run(team)
	return every(y, step)
}

func every(x []float32, step int) []float32 {
	y := make([]float32, len(x)/step)
	for i := range y {
		y[i] = x[i*step]
	}
	return y
}

// rising has chunks that differ in their means and their maxima.
func rising(seed uint64, n int) []float32 {
	x, random := make([]float32, n), rand.New(rand.NewPCG(seed, 5))
	for i := range x {
		x[i] = 0.5 + random.Float32()/4 + float32(i)/float32(n)
	}
	return x
}

func widened(x []float32) []float64 {
	y := make([]float64, len(x))
	for i, v := range x {
		y[i] = float64(v)
	}
	return y
}

func expectLine(t *testing.T, k Kernel, got []float32, want []float64) {
	t.Helper()
	typical := 0.0 // for errors near zero
	for _, w := range want {
		if w-w == 0 {
			typical += math.Abs(w) / float64(len(want))
		}
	}
	for i, w := range want {
		if g := float64(got[i]); cmp.Compare(g, w) != 0 && !(w-w == 0 && math.Abs(g-w) <= 1e-5*math.Abs(w)+2e-6*typical) {
			t.Fatalf("%T%+[1]v: element %d is %v, want %v", k, i, g, w)
		}
	}
}

func (d definition) expect(t *testing.T, x []float32, step int) {
	t.Helper()
	want := widened(every(x, step))
	if d.reduce != nil {
		want = []float64{d.reduce(want)}
	} else {
		want = d.line(want)
	}
	expectLine(t, d.kernel, walkLine(d.kernel, x, step, len(want), nil), want)
}

func TestLongLines(t *testing.T) {
	for step := 1; step <= 2; step++ {
		x := rising(1, step*longLine)
		for _, d := range definitions() {
			d.expect(t, x, step)
		}
	}
}

func TestLongLinesWithValuesThatAreNotFinite(t *testing.T) {
	masked, spoiled := rising(2, longLine), rising(2, longLine)
	fill(masked[:3*chunk], float32(math.Inf(-1)))
	spoiled[longLine/2] = float32(math.NaN())
	for _, d := range definitions() {
		_, softmax := d.kernel.(*Softmax[float32])
		if k, ok := d.kernel.(*Reduce[float32]); softmax || ok && slices.Contains([]Reduction{Largest, Smallest, LogSumExp}, k.Op) {
			d.expect(t, masked, 1)
			d.expect(t, spoiled, 1)
			d.expect(t, slices.Repeat(masked[:1], longLine), 1)
		}
	}
}

func TestLongLinesTakeTheirParameters(t *testing.T) {
	x, residual, shift := rising(1, longLine), rising(2, longLine), rising(3, longLine)
	sum := mapped(widened(x), func(i int, _ float64) float64 { return float64(x[i] + residual[i] + shift[i]) })
	for _, sizes := range [][2]int{{1, longLine}, {longLine, 1}} {
		k, scale, bias := &LayerNorm[float32]{RMS: sizes[0] == 1, Skip: true}, rising(4, sizes[0]), rising(5, sizes[1])
		want := standardised(sum, 0, 0)
		if root := math.Sqrt(sumOf(sum, squared) / longLine); k.RMS {
			want = mapped(sum, func(_ int, v float64) float64 { return v / root })
		}
		want = mapped(want, func(i int, v float64) float64 { return v*float64(scale[i%len(scale)]) + float64(bias[i%len(bias)]) })
		expectLine(t, k, walkLine(k, x, 1, longLine, map[int][]float32{Scale: scale, Bias: bias, Residual: residual, ResidualBias: shift}), want)
	}
}

func TestLongLinesOfIntegers(t *testing.T) {
	x := slices.Repeat([]int32{1}, 3*chunk)
	x[1], x[chunk+1], x[2*chunk+1] = -5, 7, 3
	for op, want := range map[Reduction]int32{
		Total: 3*chunk + 2, Average: 1, L1: 3*chunk + 12, SumSquares: 3*chunk + 80, Product: -105, Largest: 7, Smallest: -5,
	} {
		if got := (&ReduceIntegers[int32]{op, math.MinInt32, math.MaxInt32}).line(nil, x); got != want {
			t.Errorf("reduction %d is %d, want %d", op, got, want)
		}
	}
}
