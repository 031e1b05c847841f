package conv

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/platform/isa"
)

func dilated(size, kernel, dilation, before, after int) []window.Axis {
	out := size + before + after - (kernel-1)*dilation
	return []window.Axis{{In: size, Out: out, Kernel: kernel, Stride: 1, Dilation: dilation, PadBefore: before, PadAfter: after}}
}

func TestLinesStayNearDefinition(t *testing.T) {
	for _, set := range isa.Usable() {
		if transformSets[set] == nil {
			continue
		}
		random := rand.New(rand.NewPCG(9, 10))
		plan := Plan{line: winograd1DPlan{transforms: transformSets[set]}}
		for _, axes := range [][]window.Axis{
			dilated(101, 3, 1, 1, 1), dilated(203, 3, 5, 10, 0), dilated(96, 4, 1, 0, 3), dilated(150, 7, 2, 6, 6),
			dilated(1501, 5, 3, 6, 6), dilated(130, 9, 1, -3, 0), dilated(171, 11, 5, 25, 25), dilated(1, 13, 2, 300, 24),
		} {
			p := newProblem(t, random, Shape{Groups: 1, In: 32, Out: 40}, axes, false)
			filter, team := Filter{Constant: true}, pool.NewTeam([]int{1, 2, 3, 16}[random.IntN(4)])
			filter.Pack(p.weights, p.shape)
			want := p.expected()
			for _, forced := range policies {
				plan.line.weights.forced = &forced
				p.solveBy(t, line, &plan, team, &filter, want)
			}
		}
	}
}

// BenchmarkLine times the direct method, which weights that are not constant get, beside Winograd's.
func BenchmarkLine(b *testing.B) {
	for _, c := range []struct{ size, kernel, dilation, channels int }{
		{32000, 3, 1, 16}, {32000, 7, 1, 16}, {32000, 3, 2, 32}, {32000, 7, 12, 32}, {8000, 5, 6, 64},
		{6000, 3, 1, 128}, {6000, 11, 5, 128}, {1000, 7, 3, 256}, {256, 5, 1, 192}, {100, 3, 1, 512},
	} {
		for _, constant := range []bool{false, true} {
			b.Run(fmt.Sprint(c, constant), func(b *testing.B) {
				pad, s := c.kernel/2*c.dilation, Shape{1, c.channels, c.channels, c.kernel}
				filter := Filter{Constant: constant}
				filter.Pack(noise(s.In*s.Out*s.Taps), s)
				plan := Plan{Operands: Operands{In: noise(c.size * s.In), Out: noise(c.size * s.Out), Bias: noise(s.Out)}}
				workspace, err := plan.Prepare(pool.NewTeam(1), &filter, 1, dilated(c.size, c.kernel, c.dilation, pad, pad))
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
}
