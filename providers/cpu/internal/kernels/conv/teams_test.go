package conv

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
)

func TestOneImageOccupiesALargeTeam(t *testing.T) {
	for _, layer := range []struct{ size, in, out, kernel, stride int }{
		{224, 3, 64, 7, 2}, {56, 64, 64, 3, 1}, {56, 128, 128, 3, 2}, {28, 128, 128, 3, 1}, {28, 256, 256, 3, 2}, {14, 256, 256, 3, 1}, {7, 512, 512, 3, 1},
	} {
		filter, s := Filter{Constant: true}, Shape{Groups: 1, In: layer.in, Out: layer.out, Taps: layer.kernel * layer.kernel}
		filter.Pack(nil, s)
		filter.Finish(0)
		// A small image has too few of Winograd's tiles for 64 threads.
		for threads, want := range map[int]int{16: 16, 64: 32} {
			plan, a := new(Plan), padded(layer.size, layer.kernel, layer.stride)
			if _, err := plan.Prepare(pool.NewTeam(threads), &filter, 1, []window.Axis{a, a}); err != nil {
				t.Fatal(err)
			}
			chunks := plan.winograd.chunks()
			if plan.method == direct {
				chunks, want = plan.direct.chunks(), threads
			}
			if chunks < want {
				t.Errorf("%+v on %d threads has %d chunks", layer, threads, chunks)
			}
		}
	}
}

func TestLargeTeamsMatchDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, threads := range []int{16, 64} {
		for _, stride := range []int{1, 2} {
			a := padded(19, 3, stride)
			newProblem(t, random, Shape{Groups: 1, In: 32, Out: 48, Taps: 9}, []window.Axis{a, a}, false).check(t, pool.NewTeam(threads), new(Plan), new(TransposedPlan))
		}
	}
}
