package conv

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

// policies cut even small filters into several blocks, the last of them shorter.
var policies = []policy{{perFilter, 1 << 20}, {perRun, 5 << 10}, {perBlock, 5 << 10}}

// solveBy checks that a form of Winograd's method is chosen, is accurate, and does not allocate.
func (p *problem) solveBy(t *testing.T, chosen method, plan *Plan, team *pool.Team, filter *Filter, want []float64) {
	t.Helper()
	var workspace []float32
	move := sync.OnceFunc(func() { guard.Move(t, plan, team) })
	solve := func() {
		length, err := plan.Prepare(team, filter, p.batch, p.axes)
		if err != nil || plan.method != chosen {
			t.Fatalf("%+v: method %d, %v", p.axes, plan.method, err)
		}
		workspace = grown(workspace, length)
		plan.Operands, plan.Workspace = p.Operands, workspace
		move()
		plan.Run()
	}
	defer copy(p.Out, slices.Clone(p.Out)) // it may be the residual
	solve()
	typical := 20.0 / 3 * math.Sqrt(float64(p.shape.In*p.shape.Taps))
	p.compare(t, want, 2e-5*typical)
	if allocations := allocs.Count(solve); allocations != 0 {
		t.Fatalf("%+v: %v allocations", p.axes, allocations)
	}
}

func TestLargeFiltersKeepNoFormThatGainsLittle(t *testing.T) {
	filter := Filter{Constant: true}
	filter.Pack(noise(512*512*9), Shape{Groups: 1, In: 512, Out: 512, Taps: 9})
	for _, axes := range [][]window.Axis{
		{padded(7, 3, 1), padded(7, 3, 1)}, {padded(90, 3, 1), padded(90, 3, 1)},
		{padded(100, 9, 1)}, {padded(9000, 9, 1)},
	} {
		if _, err := new(Plan).Prepare(pool.NewTeam(2), &filter, 1, axes); err != nil || len(filter.transformed) > 0 {
			t.Errorf("%+v: %d forms are kept, %v", axes, len(filter.transformed), err)
		}
	}
}

func TestEveryPieceOfALargeFilterIsCheckedForInfinities(t *testing.T) {
	s := Shape{Groups: 1, In: 2048, Out: 1100, Taps: 1}
	for _, at := range []int{-1, 0, s.In*s.Out - 1} {
		filter, weights := Filter{Constant: true}, make([]float32, s.In*s.Out)
		if at >= 0 {
			weights[at] = float32(math.Inf(1))
		}
		filter.Pack(weights, s)
		if first, again := filter.finite(nil), filter.finite(nil); first != (at < 0) || again != first {
			t.Errorf("with an infinity at %d, finite says %v and then %v", at, first, again)
		}
	}
}
