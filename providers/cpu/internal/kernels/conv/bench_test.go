package conv

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func noise(n int) []float32 {
	values := aligned.Make[float32](n)
	for i := range values {
		values[i] = rand.Float32() - 0.5
	}
	return values
}

// BenchmarkLayer counts the operations of the direct method, so Winograd's can exceed the core's peak.
func BenchmarkLayer(b *testing.B) {
	for _, c := range []struct{ size, kernel, stride, groups, in, out int }{
		{224, 7, 2, 1, 3, 64}, {224, 3, 2, 1, 3, 32}, {56, 3, 2, 1, 128, 128}, {14, 3, 2, 1, 512, 512}, {56, 1, 2, 1, 256, 512},
		{56, 3, 1, 1, 64, 64}, {28, 3, 1, 1, 128, 128}, {14, 3, 1, 1, 256, 256}, {7, 3, 1, 1, 512, 512},
		{56, 3, 1, 1, 32, 32}, {56, 3, 1, 1, 16, 16}, {56, 3, 1, 32, 4, 4},
		{112, 3, 1, 32, 1, 1}, {112, 3, 2, 96, 1, 1}, {56, 3, 1, 144, 1, 1}, {14, 3, 1, 384, 1, 1}, {7, 3, 1, 960, 1, 1}, {14, 7, 1, 384, 1, 1},
		{56, 7, 1, 96, 1, 1}, {7, 7, 1, 768, 1, 1}, {28, 5, 1, 240, 1, 1}, {14, 5, 1, 672, 1, 1}, {7, 5, 1, 1152, 1, 1}, {14, 5, 2, 672, 1, 1},
		{28, 3, 1, 32, 8, 8}, {14, 3, 1, 32, 16, 16}, {28, 3, 1, 7, 24, 24}, {7, 3, 1, 32, 32, 32}, {128, 3, 1, 1, 16, 1}, {128, 1, 1, 1, 16, 1},
	} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			a, s := padded(c.size, c.kernel, c.stride), Shape{c.groups, c.in, c.out, c.kernel * c.kernel}
			filter := Filter{Constant: true}
			filter.Pack(noise(s.Groups*s.In*s.Out*s.Taps), s)
			plan := Plan{Operands: Operands{
				In: noise(a.In * a.In * s.Groups * s.In), Out: noise(a.Out * a.Out * s.Groups * s.Out),
				Bias: noise(s.Groups * s.Out), Activation: vmath.Activation{Kind: vmath.ActRelu},
			}}
			workspace, err := plan.Prepare(pool.NewTeam(1), &filter, 1, []window.Axis{a, a})
			if err != nil {
				b.Fatal(err)
			}
			plan.Workspace = make([]float32, workspace)
			for b.Loop() {
				plan.Run()
			}
			b.ReportMetric(2*float64(len(plan.Out))*float64(s.In*s.Taps)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}
