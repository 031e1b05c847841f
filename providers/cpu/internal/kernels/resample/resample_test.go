package resample

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

// valueAt follows the tables for one element of the output.
func valueAt(tables []Table, src []float32, index, outs, from int) (sum float64) {
	if len(tables) == 0 {
		return float64(src[from])
	}
	t := &tables[0]
	outs /= t.out
	o := index / outs
	if t.taps == 0 {
		return valueAt(tables[1:], src, index%outs, outs, from*t.in+o)
	}
	for i := o * t.taps; i < (o+1)*t.taps; i++ {
		x := valueAt(tables[1:], src, index%outs, outs, from*t.in+int(t.index[i]))
		if len(t.weights) > 0 {
			x *= t.weights[i]
		}
		sum += x
	}
	return sum
}

func TestPlansFollowTheirTables(t *testing.T) {
	rng, team := rand.New(rand.NewPCG(1, 2)), pool.NewTeam(2)
	var plan Plan[float32]
	for trial := range 200 {
		tables, ins, outs := make([]Table, 1+rng.IntN(4)), 1, 1
		longest, changed := []int{40000, 70, 16, 7}[len(tables)-1], rng.IntN(len(tables))
		for axis := range tables {
			in, places := 1+rng.IntN(longest), make([]float64, 1+rng.IntN(longest))
			for o := range places {
				places[o] = (float64(o)+0.5)*float64(in)/float64(len(places)) - 0.5
			}
			if axis != changed && rng.IntN(2) == 0 {
				tables[axis].Identity(in)
			} else if trial%3 == 0 {
				tables[axis].SelectNearest(in, places, math.Round)
			} else if err := tables[axis].Interpolate(in, places, Filter{Cubic: trial%3 == 1, A: -0.75, Stretch: 1 + float64(trial%2)/3}); err != nil {
				t.Fatal(err)
			}
			ins, outs = ins*in, outs*tables[axis].out
		}
		src := guard.Make[float32](t, ins)
		for i := range src {
			src[i] = rng.Float32()
		}
		for _, set := range isa.Usable() {
			if float32Kernels[set] == nil {
				continue
			}
			dst := guard.Make[float32](t, outs)
			scratch := guard.Make[float32](t, plan.Prepare(team, float32Kernels[set], tables))
			guard.Move(t, &plan)
			plan.Run(team, dst, src, scratch)
			for i, got := range dst {
				if want := valueAt(tables, src, i, outs, 0); !(math.Abs(float64(got)-want) < 1e-5) {
					t.Fatalf("%v, trial %d: element %d is %v, want %v", set, trial, i, got, want)
				}
			}
		}
	}
}
