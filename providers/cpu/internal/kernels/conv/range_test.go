package conv

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/guard"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// realProblem has operands that are not integers, and no activation, which would hide a NaN or an error.
func realProblem(t *testing.T, random *rand.Rand, s Shape, axes []window.Axis, transposed bool) *problem {
	p := newProblem(t, random, s, axes, transposed)
	p.Activation = vmath.Activation{}
	for _, values := range [][]float32{p.In, p.weights} {
		for i := range values {
			values[i] = float32(random.NormFloat64())
		}
	}
	return p
}

// solveAt runs a constant filter, and returns how.
func (p *problem) solveAt(t *testing.T, level precision.Level, threads int) *Plan {
	team, plan, transposedPlan := pool.NewTeam(threads), new(Plan), new(TransposedPlan)
	var length int
	var err error
	run := plan.Run
	if p.transposed {
		filter := TransposedFilter{Constant: true}
		filter.Pack(p.weights, p.shape, p.axes)
		filter.Finish(level)
		length, err = transposedPlan.Prepare(team, &filter, p.batch, p.axes)
		plan, run = &transposedPlan.phases[0].Plan, transposedPlan.Run
	} else {
		filter := Filter{Constant: true}
		filter.Pack(p.weights, p.shape)
		filter.Finish(level)
		length, err = plan.Prepare(team, &filter, p.batch, p.axes)
	}
	if err != nil {
		t.Fatal(err)
	}
	p.Workspace = make([]float32, length)
	plan.Operands, transposedPlan.Operands = p.Operands, p.Operands
	guard.Move(t, team)
	before := slices.Clone(p.Out) // which may be the residual
	if allocations := allocs.Count(func() { copy(p.Out, before); run() }); allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
	return plan
}

// compareByPixel holds each output to a part of the size of its own pixel, and to the same NaN or infinity.
func (p *problem) compareByPixel(t *testing.T, want []float64, tolerance float64) {
	t.Helper()
	channels := p.shape.Groups * p.shape.Out
	for first := 0; first < len(want); first += channels {
		var square float64
		for _, value := range want[first:][:channels] {
			square += value * value / float64(channels)
		}
		for i := first; i < first+channels; i++ {
			got := float64(p.Out[i])
			same := got == want[i] || got != got && want[i] != want[i]
			if !same && (math.IsInf(want[i], 0) || !(math.Abs(got-want[i]) <= tolerance*math.Sqrt(square))) {
				t.Fatalf("channel %d of pixel %d is %v, want %v", i%channels, i/channels, got, want[i])
			}
		}
	}
}

var tolerances = map[precision.Level]float64{precision.Float32: 1e-4, precision.TF32: 1e-2, precision.BF16: 3e-2}

func TestValuesStayInsideTheirWindows(t *testing.T) {
	square := func(size, kernel, stride int) []window.Axis {
		return []window.Axis{padded(size, kernel, stride), padded(size+1, kernel, stride)}
	}
	upsampling := window.Axis{In: 60, Out: 120, Kernel: 6, Stride: 2, Dilation: 1, PadBefore: 2, PadAfter: 2}
	for _, c := range []struct {
		name   string
		axes   []window.Axis
		method method
	}{
		{"3x3", square(10, 3, 1), winograd},
		{"5x5", square(9, 5, 1), winograd},
		{"3x1", []window.Axis{padded(24, 3, 1), padded(4, 1, 1)}, winograd},
		{"causal", dilated(90, 3, 1, 2, 0), line},
		{"dilated in pieces", dilated(100, 11, 3, 30, 0), line},
		{"transposed", []window.Axis{upsampling}, line},
		{"strided", square(13, 3, 2), direct},
	} {
		for level, tolerance := range tolerances {
			t.Run(fmt.Sprint(c.name, "/", level), func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, 2))
				for i, outlier := range []float64{3e2, -1e4, 1e6, 1e20, 1e36, math.Inf(1), math.NaN()} {
					p := realProblem(t, random, Shape{Groups: 1, In: 64, Out: 64}, c.axes, c.name == "transposed")
					if i == 2 { // nothing at all may reach an output whose window is silent
						clear(p.In)
						p.Bias, p.Residual = nil, nil
					}
					for range 2 {
						at := random.IntN(len(p.In))
						p.In[at] = float32(outlier)
						for channel := 0; channel < p.shape.In && i%2 == 1; channel++ {
							p.In[at-at%p.shape.In+channel] = float32(outlier)
						}
					}
					want := p.expected()
					if plan := p.solveAt(t, level, 1+i%3); level == precision.Float32 && plan.method != c.method {
						t.Fatalf("the method is %d, want %d", plan.method, c.method)
					}
					p.compareByPixel(t, want, tolerance)
				}
			})
		}
	}
}

func TestAChannelInLargeUnitsHidesNoOutlier(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	p := realProblem(t, random, Shape{Groups: 1, In: 32, Out: 32}, []window.Axis{padded(20, 3, 1), padded(20, 3, 1)}, false)
	for i := 0; i < len(p.In); i += p.shape.In {
		p.In[i] *= 1e6
	}
	for i := range p.weights {
		if i/p.shape.Taps%p.shape.In == 0 {
			p.weights[i] /= 1e6
		}
	}
	p.In[150*p.shape.In+1] = 1e6
	want := p.expected()
	p.solveAt(t, precision.Float32, 1)
	p.compareByPixel(t, want, tolerances[precision.Float32])
}

func TestWeightsThatAreNotFiniteReachOnlyTheirChannel(t *testing.T) {
	unpadded := window.Axis{In: 18, Out: 16, Kernel: 3, Stride: 1, Dilation: 1}
	for level := range tolerances {
		p := realProblem(t, rand.New(rand.NewPCG(5, 6)), Shape{Groups: 1, In: 32, Out: 32}, []window.Axis{unpadded, unpadded}, false)
		p.weights[4] = float32(math.Inf(1))
		want := p.expected()
		p.solveAt(t, level, 2)
		for i, got := range p.Out {
			if i%32 == 0 && float64(got) != want[i] || i%32 > 0 && !(math.Abs(float64(got)-want[i]) < 1e-3) {
				t.Fatalf("element %d is %v, want %v", i, got, want[i])
			}
		}
	}
}

func TestRoundedFiltersStayNearDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	uneven := window.Axis{In: 17, Out: 6, Kernel: 3, Stride: 3, Dilation: 2, PadBefore: 3}
	unpadded := window.Axis{In: 11, Out: 5, Kernel: 2, Stride: 2, Dilation: 1}
	for i, c := range []struct {
		Shape
		axes []window.Axis
	}{
		{Shape{Groups: 1, In: 67, Out: 70}, []window.Axis{padded(9, 1, 1), padded(30, 1, 1)}},
		{Shape{Groups: 1, In: 67, Out: 70}, []window.Axis{padded(9, 1, 2), padded(11, 1, 2)}},
		{Shape{Groups: 2, In: 96, Out: 64}, []window.Axis{padded(7, 1, 1), padded(5, 1, 1)}},
		{Shape{Groups: 3, In: 18, Out: 20}, []window.Axis{uneven, padded(8, 3, 1)}},
		{Shape{Groups: 1, In: 34, Out: 33}, []window.Axis{unpadded, unpadded, unpadded}},
		{Shape{Groups: 1, In: 200, Out: 24}, []window.Axis{padded(7, 3, 2), padded(7, 3, 2)}},
		{Shape{Groups: 1, In: 192, Out: 200}, []window.Axis{padded(9, 3, 2), padded(10, 3, 2)}},
		{Shape{Groups: 1, In: 96, Out: 80}, []window.Axis{padded(18, 3, 1), padded(15, 3, 1)}},
		{Shape{Groups: 1, In: 128, Out: 96}, dilated(120, 5, 1, 2, 2)},
		{Shape{Groups: 1, In: 32, Out: 40}, dilated(700, 7, 2, 6, 6)},
	} {
		p := realProblem(t, random, c.Shape, c.axes, false)
		want := p.expected()
		p.solveAt(t, precision.TF32, 1+i%3)
		p.compareByPixel(t, want, tolerances[precision.TF32])
	}
}

func TestOneImageNeverChangesAnother(t *testing.T) {
	for _, stride := range []int{1, 2} {
		random := rand.New(rand.NewPCG(9, 10))
		p := &problem{}
		for p.batch != 3 {
			p = realProblem(t, random, Shape{Groups: 1, In: 64, Out: 64}, []window.Axis{padded(8, 3, stride), padded(8, 3, stride)}, false)
		}
		p.Residual = nil
		p.solveAt(t, precision.TF32, 1)
		before, image := slices.Clone(p.Out), len(p.In)/3
		vmath.ScaleShift(p.In[:image], p.In[:image], 1000, 0)
		p.In[len(p.In)-1] = float32(math.NaN())
		p.solveAt(t, precision.TF32, 1)
		if size := len(p.Out) / 3; !slices.Equal(p.Out[size:2*size], before[size:2*size]) {
			t.Errorf("stride %d: the middle image has changed", stride)
		}
	}
}
