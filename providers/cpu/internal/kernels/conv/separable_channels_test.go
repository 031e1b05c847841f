package conv

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/opspec/window/windowtest"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func TestSlabsMatchTheirLayers(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 16))
	var plan SeparablePlan
	for round := range 24 {
		size, channels, projects := []int{7, 14, 19}[round%3], 130+random.IntN(100), round%4 != 0
		a := padded(size, 3+2*random.IntN(2), 1+random.IntN(2))
		layers := []*problem{
			newProblem(t, random, Shape{Groups: 1, In: 11, Out: channels}, slices.Repeat([]window.Axis{padded(size, 1, 1)}, 2), false),
			newProblem(t, random, Shape{Groups: channels, In: 1, Out: 1}, []window.Axis{a, a}, false),
		}
		if projects {
			layers = append(layers, newProblem(t, random, Shape{Groups: 1, In: channels, Out: 21}, slices.Repeat([]window.Axis{padded(a.Out, 1, 1)}, 2), false))
		}
		var filters [Layers]*Filter
		var want []float64
		last := layers[len(layers)-1]
		for i, p := range layers {
			p.Out, p.batch = p.Out[:len(p.Out)/p.batch], 1
			if p != last {
				// The bounds keep the sums exact.
				p.Residual, p.Activation = nil, vmath.Activation{Kind: vmath.ActClip, Alpha: -9, Beta: 9}
			}
			for j, value := range want {
				p.In[j] = float32(value)
			}
			want, filters[i] = p.expected(), new(Filter)
			filters[i].Pack(p.weights, p.shape)
			plan.Layers[i].Operands = p.Operands
		}
		team := pool.NewTeam(1 + round/3%4)
		solve := func() {
			length, err := plan.Prepare(team, &filters, 1, nil, layers[Depthwise].axes)
			if err != nil || plan.channelSplit.parts == 0 {
				t.Fatalf("round %d: %d parts, error %v", round, plan.channelSplit.parts, err)
			}
			if len(plan.Workspace) != length {
				plan.Workspace = windowtest.Integers(t, random, length)
			}
			plan.Run()
		}
		solve()
		last.compare(t, want, 0)
		if allocations := allocs.Count(solve); allocations != 0 {
			t.Fatalf("round %d: %v allocations", round, allocations)
		}
	}
}
