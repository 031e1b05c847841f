package resample

import "math"

const (
	// fractionBits is the precision of a weight. It is Pillow's, so that the results are too.
	fractionBits = 22
	// manyTaps is where the rounding errors of that precision begin to add up to a visible one.
	manyTaps = 2048
	// tapStep is the least number of taps that a kernel takes at a time.
	tapStep = 2
)

// A Filter is the curve that weighs pixels by their distance. Its value is its radius.
type Filter int

// The filters.
const (
	Triangle   Filter = 1
	CatmullRom Filter = 2
)

func (f Filter) at(x float64) float64 {
	switch {
	case x >= float64(f):
		return 0
	case f == Triangle:
		return 1 - x
	case x < 1:
		return (1.5*x-2.5)*x*x + 1
	}
	return -0.5 * (((x-5)*x+8)*x - 4)
}

// Extent describes one axis: Size pixels are resized to Scaled, and the central Kept of those are wanted.
// Scaled is a whole number, but a sliver's can exceed an int.
type Extent struct {
	Size   int
	Scaled float64
	Kept   int
}

// axis resamples the source's indices from first up to end. With no weights it leaves them as they are.
type axis struct {
	first, end int
	// Result i is the sum of counts[i] pixels from first+starts[i] on, by the weights from i*taps on.
	// Zeros fill those up to taps, which is a multiple of tapStep.
	starts, counts, weights []int32
	taps                    int
}

func (a *axis) inputs() int { return a.end - a.first }

func newAxis(filter Filter, e Extent) *axis {
	skipped := math.Floor((e.Scaled - float64(e.Kept)) / 2)
	if e.Scaled == float64(e.Size) {
		return &axis{first: int(skipped), end: int(skipped) + e.Kept}
	}
	step := float64(e.Size) / e.Scaled
	blur := max(step, 1) // shrinking widens the filter, which is what antialiases
	reach := float64(filter) * blur
	centre := func(i int) float64 { return (skipped + float64(i) + 0.5) * step }
	a := &axis{first: max(int(centre(0)-reach+0.5), 0), starts: make([]int32, e.Kept), counts: make([]int32, e.Kept)}
	for i := range a.starts {
		start := max(int(centre(i)-reach+0.5), 0)
		a.end = min(int(centre(i)+reach+0.5), e.Size)
		a.starts[i], a.counts[i], a.taps = int32(start-a.first), int32(a.end-start), max(a.taps, a.end-start)
	}
	a.taps = roundUp(a.taps, tapStep)
	a.weights = make([]int32, e.Kept*a.taps)
	curve, narrowing := make([]float64, a.taps), 1/blur
	for i, count := range a.counts {
		start, middle := a.first+int(a.starts[i]), centre(i)
		for k := range curve[:count] {
			curve[k] = filter.at(math.Abs((float64(start+k) - middle + 0.5) * narrowing))
		}
		normalize(a.weights[i*a.taps:], curve[:count])
	}
	return a
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// normalize writes fixed-point weights that add up to one.
func normalize(weights []int32, curve []float64) {
	sum, carried := 0.0, 0.0
	for _, w := range curve {
		sum += w
	}
	for k, w := range curve {
		exact := w/sum*(1<<fractionBits) + carried
		weights[k] = int32(exact + math.Copysign(0.5, exact))
		if len(curve) > manyTaps {
			carried = exact - float64(weights[k])
		}
	}
}
