package resample

import (
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// largestTable bounds the entries of a table.
const largestTable = 1 << 28

// Table says where the outputs along one axis come from.
type Table struct {
	// Team, if set, is polled while the table is made.
	Team *pool.Team

	memory  polled.Allocation
	in, out int
	taps    int       // for each output, all within that many adjacent inputs; 0 if the axis is unchanged
	index   []int32   // by output, then by tap
	weights []float64 // the same, or empty for a copy of the one tap
}

func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Identity leaves an axis unchanged.
func (t *Table) Identity(length int) { t.in, t.out, t.taps = length, length, 0 }

// SelectNearest copies the inputs at the places that round gives, or at the nearest edge.
func (t *Table) SelectNearest(in int, places []float64, round func(float64) float64) {
	t.in, t.out, t.taps = in, len(places), 1
	t.index, t.weights = polled.Sized(t.Team, &t.memory, t.index, t.out), t.weights[:0]
	for o, x := range places {
		t.Team.PollAt(o)
		t.index[o] = int32(min(max(round(x), 0), float64(in-1)))
	}
}

// Filter weighs an input by its distance from a place.
type Filter struct {
	Cubic bool    // or else linear
	A     float64 // the cubic's slope at a distance of 1
	// Stretch is at least 1, and widens the filter against aliasing.
	Stretch float64
	// Inside drops the taps beyond an edge, which otherwise repeat it.
	Inside bool
}

// Radius is the distance from which the weight is zero.
func (f Filter) Radius() float64 {
	if f.Cubic {
		return 2 * f.Stretch
	}
	return f.Stretch
}

// Weight is the filter's value at a distance.
func (f Filter) Weight(distance float64) float64 {
	switch d := math.Abs(distance) / f.Stretch; {
	case !f.Cubic && d < 1:
		return 1 - d
	case d < 1:
		return ((f.A+2)*d-f.A-3)*d*d + 1
	case f.Cubic && d < 2:
		return f.A * (d - 1) * (d - 2) * (d - 2)
	}
	return 0
}

// Interpolate applies a filter at each of the places.
func (t *Table) Interpolate(in int, places []float64, f Filter) error {
	radius := f.Radius()
	if math.Ceil(2*radius)*float64(len(places)) > largestTable {
		return fmt.Errorf("%d outputs with a filter of radius %g are too many", len(places), radius)
	}
	t.in, t.out, t.taps = in, len(places), min(int(math.Ceil(2*radius)), in)
	t.index = polled.Sized(t.Team, &t.memory, t.index, t.out*t.taps)
	t.weights = polled.Sized(t.Team, &t.memory, t.weights, t.out*t.taps)
	polled.Clear(t.Team, t.weights)
	meter := t.Team.Meter()
	for o, x := range places {
		x = min(max(x, -radius), float64(in)+radius)
		first := int(math.Floor(x-radius)) + 1
		start := min(max(first, 0), in-t.taps)
		weights, sum := t.weights[o*t.taps:][:t.taps], 0.0
		for i := first; float64(i) < x+radius; i++ {
			meter.Advance(20)
			if !f.Inside || i >= 0 && i < in {
				w := f.Weight(float64(i) - x)
				weights[min(max(i-start, 0), t.taps-1)] += w
				sum += w
			}
		}
		normalizeTaps(t.Team, t.index[o*t.taps:][:t.taps], weights, start, sum)
	}
	return nil
}

// normalizeTaps numbers and normalises one output's taps. Taps of no weight share that of the heaviest
// instead, since zero times an infinity that they should not see would be NaN.
func normalizeTaps(watcher *pool.Team, index []int32, weights []float64, start int, sum float64) {
	heaviest, sharers := 0, 1.0
	for i := range weights {
		watcher.PollAt(i)
		index[i] = int32(start + i)
		if sum != 0 {
			weights[i] /= sum
		}
		if weights[i] == 0 {
			sharers++
		} else if weights[i] > weights[heaviest] {
			heaviest = i
		}
	}
	weights[heaviest] /= sharers
	for i, w := range weights {
		watcher.PollAt(i)
		if w == 0 {
			index[i], weights[i] = index[heaviest], weights[heaviest]
		}
	}
}
