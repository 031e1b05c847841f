package elementwise_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// timer returns a function that times one run of the nodes from x into y.
func timer(b *testing.B, threads int, x, y *tensor.Tensor, nodes ...*graph.Node) func() float64 {
	s := mt.Must(session.New(mt.Case{Inputs: mt.Tensors{"x": x}, Nodes: nodes}.Model(), session.WithThreads(threads)))
	r := mt.Must(s.NewRunner())
	for name, t := range (mt.Tensors{"x": x, "y": y}) {
		if err := r.Bind(name, t); err != nil {
			b.Fatal(err)
		}
	}
	return func() float64 {
		began := time.Now()
		if err := r.Run(b.Context()); err != nil {
			b.Fatal(err)
		}
		return float64(time.Since(began))
	}
}

// BenchmarkTransposedData reports, as x-contiguous, the median time relative to the same operator on row-major data.
func BenchmarkTransposedData(b *testing.B) {
	for _, side := range []int{64, 256} {
		x := mt.Random(rand.New(rand.NewPCG(1, 2)), side, side+1, side-1)
		y := mt.Must(x.Clone())
		for _, op := range []string{"Tanh", "Neg"} {
			for threads := 1; threads <= 2; threads++ {
				alone := mt.Node(op, "x", "y", nil)
				contiguous := timer(b, threads, x, y, alone)
				compare := func(layout string, other func() float64) {
					b.Run(fmt.Sprintf("%d/%s/threads=%d/%s", side, op, threads, layout), func(b *testing.B) {
						var ratios []float64
						for b.Loop() {
							ratios = append(ratios, other()/contiguous())
						}
						slices.Sort(ratios)
						b.ReportMetric(ratios[len(ratios)/2], "x-contiguous")
						b.ReportMetric(0, "ns/op")
					})
				}
				compare("between-transposes", timer(b, threads, x, y,
					mt.Node("Transpose", "x", "t", mt.Attrs{"perm": []int{2, 0, 1}}),
					mt.Node(op, "t", "u", nil),
					mt.Node("Transpose", "u", "y", mt.Attrs{"perm": []int{1, 2, 0}})))
				compare("permuted-views", timer(b, threads, mt.Must(x.Permute(2, 0, 1)), mt.Must(y.Permute(2, 0, 1)), alone))
			}
		}
	}
}
