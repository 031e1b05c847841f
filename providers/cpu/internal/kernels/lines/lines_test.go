package lines

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// array is a tensor in a random layout, perhaps with gaps.
type array[T any] struct {
	data          []T
	dims, strides []int
}

func newArray[T any](random *rand.Rand, dims []int) array[T] {
	strides, size := make([]int, len(dims)), 1
	for _, axis := range random.Perm(len(dims)) {
		strides[axis] = size
		size *= dims[axis] + random.IntN(8)/7
	}
	return array[T]{make([]T, size+1), dims, strides}
}

func (a array[T]) first() unsafe.Pointer { return unsafe.Pointer(&a.data[0]) }

func (a array[T]) offsets(include func(axis int) bool) []int {
	offsets := []int{0}
	for axis, dim := range a.dims {
		if include(axis) {
			var next []int
			for _, offset := range offsets {
				for i := range dim {
					next = append(next, offset+i*a.strides[axis])
				}
			}
			offsets = next
		}
	}
	return offsets
}

func (a array[T]) lines(axes []int) (all [][]T) {
	within := a.offsets(func(axis int) bool { return slices.Contains(axes, axis) })
	for _, start := range a.offsets(func(axis int) bool { return !slices.Contains(axes, axis) }) {
		line := make([]T, len(within))
		for i, offset := range within {
			line[i] = a.data[start+offset]
		}
		all = append(all, line)
	}
	return all
}

func sumOf(x []float64, f func(float64) float64) (sum float64) {
	for _, v := range x {
		sum += f(v)
	}
	return sum
}

func mapped(x []float64, f func(i int, v float64) float64) []float64 {
	y := make([]float64, len(x))
	for i, v := range x {
		y[i] = f(i, v)
	}
	return y
}

func same(v float64) float64    { return v }
func squared(v float64) float64 { return v * v }

func standardised(x []float64, inside, outside float64) []float64 {
	mean := sumOf(x, same) / float64(len(x))
	variance := sumOf(x, func(v float64) float64 { return squared(v - mean) }) / float64(len(x))
	return mapped(x, func(_ int, v float64) float64 { return (v - mean) / (math.Sqrt(variance+inside) + outside) })
}

type definition struct {
	kernel Kernel
	line   func(x []float64) []float64
	reduce func(x []float64) float64
}

func definitions() []definition {
	each := func(k Kernel, whole func(x []float64) float64, f func(v, whole float64) float64) definition {
		return definition{kernel: k, line: func(x []float64) []float64 {
			w := whole(x)
			return mapped(x, func(_ int, v float64) float64 { return f(v, w) })
		}}
	}
	reduction := func(op Reduction, f func(x []float64) float64) definition {
		return definition{kernel: &Reduce[float32]{op}, reduce: f}
	}
	logSumExp := func(x []float64) float64 { return math.Log(sumOf(x, math.Exp)) }
	l1 := func(x []float64) float64 { return sumOf(x, math.Abs) }
	l2 := func(x []float64) float64 { return math.Sqrt(sumOf(x, squared)) }
	return []definition{
		each(&Softmax[float32]{}, logSumExp, func(v, w float64) float64 { return math.Exp(v - w) }),
		each(&Softmax[float32]{Log: true}, logSumExp, func(v, w float64) float64 { return v - w }),
		each(&LpNorm[float32]{L1: true}, l1, func(v, w float64) float64 { return v / w }),
		each(&LpNorm[float32]{}, l2, func(v, w float64) float64 { return v / w }),
		{kernel: &LayerNorm[float32]{Epsilon: 0.1}, line: func(x []float64) []float64 { return standardised(x, 0.1, 0) }},
		{kernel: &MeanVarianceNorm[float32]{0.1}, line: func(x []float64) []float64 { return standardised(x, 0, 0.1) }},
		{kernel: &LRN[float32]{4, 2, 0.75, 1.5}, line: func(x []float64) []float64 {
			return mapped(x, func(i int, v float64) float64 {
				return v / math.Pow(1.5+sumOf(x[max(i-1, 0):min(i+3, len(x))], squared)/2, 0.75)
			})
		}},
		{kernel: &Scan[float32]{Exclusive: true, Reverse: true}, line: func(x []float64) []float64 {
			y := make([]float64, len(x))
			for i := len(x) - 2; i >= 0; i-- {
				y[i] = float64(float32(y[i+1] + x[i+1]))
			}
			return y
		}},
		{kernel: &Scan[float32]{}, line: func(x []float64) []float64 {
			for i := 1; i < len(x); i++ {
				x[i] = float64(float32(x[i-1] + x[i]))
			}
			return x
		}},
		reduction(Total, func(x []float64) float64 { return sumOf(x, same) }),
		reduction(Average, func(x []float64) float64 { return sumOf(x, same) / float64(max(len(x), 1)) }),
		reduction(LogTotal, func(x []float64) float64 { return math.Log(sumOf(x, same)) }),
		reduction(SumSquares, func(x []float64) float64 { return sumOf(x, squared) }),
		reduction(Product, func(x []float64) float64 { return math.Exp(sumOf(x, math.Log)) }),
		reduction(Largest, func(x []float64) float64 { return slices.Max(append(x, math.Inf(-1))) }),
		reduction(Smallest, func(x []float64) float64 { return slices.Min(append(x, math.Inf(1))) }),
		reduction(L1, l1), reduction(L2, l2), reduction(LogSumExp, logSumExp),
	}
}

func TestKernelsInRandomLayouts(t *testing.T) {
	shapes := [][]int{{}, {5}, {3, 4}, {2, 37, 3}, {300, 2}, {2, 19, 5, 7}, {70, 130}, {3, 0, 20}, {1, 33, 1}}
	teams := []*pool.Team{pool.NewTeam(1), pool.NewTeam(3)}
	var w Iterator // shared, so that stale state shows
	for seed := range 1000 {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		dims, team := shapes[random.IntN(len(shapes))], teams[seed%2]
		d := definitions()[random.IntN(len(definitions()))]
		axes, short := random.Perm(len(dims))[:random.IntN(len(dims)+1)], slices.Clone(dims)
		for _, axis := range axes {
			if d.reduce != nil {
				short[axis] = 1
			}
		}
		x, y := newArray[float32](random, dims), newArray[float32](random, short)
		for i := range x.data {
			x.data[i] = float32(math.Exp(random.NormFloat64() / 8))
		}
		before := x.lines(axes)
		w.Begin(dims, axes)
		w.Input(X, 4, x.strides)
		if d.reduce != nil {
			w.ShortOutput(Y, 4, y.strides, 1)
		} else {
			if random.IntN(3) == 0 {
				y = x
			}
			w.Output(Y, 4, y.strides)
		}
		w.Plan(team, d.kernel)
		w.SetAddress(X, x.first())
		w.SetAddress(Y, y.first())
		w.Run(team)
		for i, got := range y.lines(axes) {
			want := make([]float64, len(before[i]))
			for j, v := range before[i] {
				want[j] = float64(v)
			}
			if d.reduce != nil {
				want = []float64{d.reduce(want)}
			} else {
				want = d.line(want)
			}
			if !slices.EqualFunc(got, want, func(g float32, w float64) bool {
				return cmp.Compare(float64(g), w) == 0 || math.Abs(float64(g)-w) <= 1e-5*math.Abs(w)+2e-6
			}) {
				t.Fatalf("seed %d: %T%+[2]v along %v of %v, strides %v: got %.6v, want %.6v", seed, d.kernel, axes, dims, x.strides, got, want)
			}
		}
	}
}

func TestSelectionAgreesWithSorting(t *testing.T) {
	team := pool.NewTeam(2)
	var w Iterator
	for seed := range 200 {
		random := rand.New(rand.NewPCG(uint64(seed), 3))
		n, smallest, axes := 1+random.IntN(400), seed%2 == 0, []int{1}
		k := random.IntN(n + 1)
		x, values, places := newArray[float32](random, []int{3, n}), newArray[float32](random, []int{3, k}), newArray[int64](random, []int{3, k})
		for i := range x.data {
			x.data[i] = float32(random.IntN(90) - 45)
			if random.IntN(300) == 0 {
				x.data[i] = float32(math.NaN())
			}
		}
		w.Begin(x.dims, axes)
		w.Input(X, 4, x.strides)
		w.ShortOutput(Y, 4, values.strides, k)
		w.ShortOutput(Indices, 8, places.strides, k)
		w.Plan(team, &TopK[float32]{smallest})
		w.SetAddress(X, x.first())
		w.SetAddress(Y, values.first())
		w.SetAddress(Indices, places.first())
		w.Run(team)
		for i, line := range x.lines(axes) {
			order := make([]int64, n)
			for j := range order {
				order[j] = int64(j)
			}
			slices.SortStableFunc(order, func(a, b int64) int {
				if smallest {
					a, b = b, a
				}
				return cmp.Compare(-line[a], -line[b])
			})
			wide := heap[float64]{make([]float64, n), make([]int64, n), smallest}
			for j, v := range line {
				wide.values[j] = float64(v)
			}
			doubles := slices.Clone(wide.values)
			wide.values, wide.places = wide.values[:max(k, 1)], wide.places[:max(k, 1)]
			wide.choose(nil, doubles)
			if got := places.lines(axes)[i]; !slices.Equal(got, order[:k]) || !slices.Equal(wide.places[:k], got) {
				t.Fatalf("seed %d: chose %v, and of doubles %v, want %v", seed, got, wide.places, order[:k])
			}
			for j, v := range values.lines(axes)[i] {
				if cmp.Compare(v, line[order[j]]) != 0 {
					t.Fatalf("seed %d: value %d is %v", seed, j, v)
				}
			}
		}
	}
}

func TestExtremesBreakTiesAndPreferNaN(t *testing.T) {
	team, axes := pool.NewTeam(2), []int{1}
	var w Iterator
	for seed := range 200 {
		random := rand.New(rand.NewPCG(uint64(seed), 4))
		k := &ArgExtreme[float32]{Smallest: seed%2 == 0, Last: seed%4 < 2}
		x, y := newArray[float32](random, []int{19, 1 + random.IntN(300)}), newArray[int64](random, []int{19, 1})
		for i := range x.data {
			x.data[i] = float32(random.IntN(90))
			if random.IntN(300) == 0 {
				x.data[i] = float32(math.NaN())
			}
		}
		w.Begin(x.dims, axes)
		w.Input(X, 4, x.strides)
		w.ShortOutput(Y, 8, y.strides, 1)
		w.Plan(team, k)
		w.SetAddress(X, x.first())
		w.SetAddress(Y, y.first())
		w.Run(team)
		for i, line := range x.lines(axes) {
			winner, want, doubles := slices.Max(line), -1, make([]float64, len(line))
			if k.Smallest {
				winner = slices.Min(line)
			}
			for j, v := range line {
				doubles[j] = float64(v)
				if cmp.Compare(v, winner) == 0 && (want < 0 || k.Last) {
					want = j
				}
			}
			if got, wide := y.data[i*y.strides[0]], (*ArgExtreme[float64])(k).find(nil, doubles); got != int64(want) || wide != want {
				t.Fatalf("seed %d: found %d, and in doubles %d, want %d", seed, got, wide, want)
			}
		}
	}
}

func TestIntegerReductions(t *testing.T) {
	const big = math.MaxInt32
	for _, c := range []struct {
		op   Reduction
		x    []int32
		want int32
	}{
		{Total, []int32{big, 1}, math.MinInt32}, {Average, []int32{big, big}, big}, {Average, []int32{-3, -4}, -3}, {Average, nil, 0},
		{L1, []int32{-3, 4}, 7}, {L2, []int32{-3, 4, 1}, 5}, {SumSquares, []int32{-3, 4}, 25}, {Product, []int32{-3, 4}, -12},
		{Largest, nil, math.MinInt32}, {Smallest, []int32{5, -2}, -2}, {LogTotal, []int32{20, 1}, 3}, {LogSumExp, []int32{900, 900, 900}, 901},
	} {
		if got := (&ReduceIntegers[int32]{c.op, math.MinInt32, big}).line(nil, c.x); got != c.want {
			t.Errorf("reduction %d of %v is %d, want %d", c.op, c.x, got, c.want)
		}
	}
}

func BenchmarkWalk(b *testing.B) {
	team := pool.NewTeam(1)
	for _, kernel := range []Kernel{&Softmax[float32]{}, &LayerNorm[float32]{}, &Reduce[float32]{Average}} {
		for _, c := range [][3]int{{128, 768, 1}, {4096, 2, 1}, {3136, 32, 0}, {49, 1024, 0}} {
			b.Run(fmt.Sprintf("%T/%v", kernel, c), func(b *testing.B) {
				var w Iterator
				x, y, strides := make([]float32, c[0]*c[1]), make([]float32, c[0]*c[1]), []int{c[1], 1}
				w.Begin(c[:2], c[2:])
				w.Input(X, 4, strides)
				if _, short := kernel.(*Reduce[float32]); short {
					w.ShortOutput(Y, 4, []int{1, 1}, 1)
				} else {
					w.Output(Y, 4, strides)
				}
				w.Plan(team, kernel)
				w.SetAddress(X, unsafe.Pointer(&x[0]))
				w.SetAddress(Y, unsafe.Pointer(&y[0]))
				for b.Loop() {
					w.Run(team)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(x)), "ns/element")
			})
		}
	}
}
