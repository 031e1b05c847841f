package sliding_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

// long is more than any piece into which a row is cut for the sake of cancellation.
const long = 1<<18 + 77

func each[T any](n int, value func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func smallIntegers(n int) []float32 {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	return each(n, func(int) float32 { return float32(rng.IntN(7) - 3) })
}

func TestLongRowsOfBytesArePooled(t *testing.T) {
	x := each(2*long, func(i int) int8 { return int8(i * i % 251) })
	pool := mt.Node("MaxPool", "x", "y", mt.Attrs{"kernel_shape": []int{2, 2}, "pads": []int{0, 1, 0, 0}})
	want := each(long, func(i int) int8 { return max(x[i], x[long+i], x[max(i-1, 0)], x[long+max(i-1, 0)]) })
	mt.Case{Nodes: []*graph.Node{pool}, Inputs: mt.Tensors{"x": mt.Of(x, 1, 1, 2, long)}}.Expect(t, mt.Of(want, 1, 1, 1, long))
}

func TestLongRowsArePaddedAndActivated(t *testing.T) {
	for _, channels := range []int{1, 2} { // direct, then depthwise
		x := smallIntegers(channels * 2 * long)
		want := each(channels*3*long, func(i int) (sum float32) {
			plane, row := x[i/(3*long)*2*long:], i/long%3
			for y := max(row-1, 0); y < min(row+1, 2); y++ {
				sum += plane[y*long+i%long]
			}
			return max(sum, sum/2)
		})
		mt.Case{
			Nodes: []*graph.Node{
				mt.Node("Conv", "x,w", "c", mt.Attrs{"group": channels, "pads": []int{1, 0, 1, 0}}),
				mt.Node("LeakyRelu", "c", "y", mt.Attrs{"alpha": float32(0.5)}),
			},
			Inputs:  mt.Tensors{"x": mt.Of(x, 1, channels, 2, long)},
			Weights: mt.Tensors{"w": mt.Of(slices.Repeat([]float32{1}, 2*channels), channels, 1, 2, 1)},
		}.Expect(t, mt.Of(want, 1, channels, 3, long))
	}
}

func TestLongResidualWidensAConvolution(t *testing.T) {
	addend := smallIntegers(long)
	mt.Case{
		Nodes:   []*graph.Node{mt.Node("Conv", "x,w", "c", nil), mt.Node("Add", "c,addend", "s", nil), mt.Node("Relu", "s", "y", nil)},
		Inputs:  mt.Tensors{"x": mt.Of([]float32{1, -1}, 2, 1, 1), "addend": mt.Of(addend, 1, 1, long)},
		Weights: mt.Tensors{"w": mt.Of([]float32{2}, 1, 1, 1)},
	}.Expect(t, mt.Of(each(2*long, func(i int) float32 { return max(addend[i%long]+float32(2-i/long*4), 0) }), 2, 1, long))
}

func TestDeepFiltersArePacked(t *testing.T) {
	const in, out = 1<<14 + 5, 19
	for taps := 1; taps <= 2; taps++ {
		x, w := smallIntegers(in*taps), smallIntegers(out*in*taps)
		want := each(out, func(filter int) (sum float32) {
			for i, value := range x {
				sum += value * w[filter*len(x)+i]
			}
			return sum
		})
		inputs := mt.Tensors{"x": mt.Of(x, 1, in, taps), "w": mt.Of(w, out, in, taps)}
		mt.Case{Nodes: []*graph.Node{mt.Node("Conv", "x,w", "y", nil)}, Inputs: inputs}.Expect(t, mt.Of(want, 1, out, 1))
	}
}
