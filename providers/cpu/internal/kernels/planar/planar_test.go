package planar

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestMain(m *testing.M) { guard.Main(m, table) }

func randomAxes(random *rand.Rand) (axes []window.Axis) {
	for rank := 1 + random.IntN(3); len(axes) < rank; {
		size := 1 + random.IntN(9)
		if len(axes) == rank-1 {
			size = 1 + random.IntN(90)
		}
		spec := window.Spec{
			Strides: []int{1 + random.IntN(3)}, Dilations: []int{1 + random.IntN(2)},
			Pads: []int{random.IntN(3), random.IntN(3)}, Ceil: random.IntN(2) == 0,
		}
		if a, err := spec.Axis(0, size, 1+random.IntN(4)); err == nil {
			axes = append(axes, a)
		}
	}
	return axes
}

// expected pools one pixel of a plane.
func expected(op Operation, axes []window.Axis, plane []float32, pixel int) float32 {
	largest, sum, count := float32(math.Inf(-1)), float32(0), 0
	window.Visit(axes, pixel, func(in, _ int) { largest, sum, count = max(largest, plane[in]), sum+plane[in], count+1 })
	switch op {
	case Max:
		return largest
	case PaddedMean:
		count = 1
		for i := len(axes) - 1; i >= 0; i-- {
			count, pixel = count*axes[i].PaddedTaps(pixel%axes[i].Out), pixel/axes[i].Out
		}
	}
	return sum / float32(count)
}

func TestPoolingMatchesTheDefinition(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 400 {
		axes, planes := randomAxes(random), 1+random.IntN(5)
		p := Plan{Operation: Operation(trial % 3)}
		if !p.Prepare(pool.NewTeam(2), planes, axes) {
			continue
		}
		accepted++
		in, out, _ := window.Sizes(axes)
		p.In, p.Out = guard.Make[float32](t, planes*in), guard.Make[float32](t, planes*out)
		for i := range p.In {
			p.In[i] = float32(random.IntN(200) - 150)
		}
		p.In[random.IntN(len(p.In))] = float32(math.NaN())
		p.Run()
		for i, got := range p.Out {
			if want := expected(p.Operation, axes, p.In[i/out*in:], i%out); got != want && !(math.IsNaN(float64(got)) && math.IsNaN(float64(want))) {
				t.Fatalf("operation %d over %+v: element %d is %v, want %v", p.Operation, axes, i, got, want)
			}
		}
	}
	if accepted < 100 {
		t.Errorf("only %d windows were accepted", accepted)
	}
}

func TestMergersMatchPortable(t *testing.T) {
	plain := table[isa.Portable]
	for _, set := range isa.Usable() {
		k, ok := table[set]
		for n := 1; ok && n < 80; n++ {
			src, starts := guard.Make[float32](t, n+n%3), guard.Make[int](t, 1+n%3)
			for i := range src {
				src[i] = rand.Float32()
			}
			for i := range starts {
				starts[i] = i
			}
			got, want := guard.Make[float32](t, n), make([]float32, n)
			for _, pair := range [][2]merger{{k.add, plain.add}, {k.max, plain.max}} {
				pair[0](got, src, starts)
				pair[1](want, src, starts)
				if !slices.Equal(got, want) {
					t.Fatalf("%v: merging %v at %v gave %v, want %v", set, src, starts, got, want)
				}
			}
		}
	}
}
