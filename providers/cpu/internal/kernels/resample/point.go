package resample

import (
	"math"
	"slices"
)

// Edge says what lies outside an image.
type Edge uint8

// A mirror stands either on the last pixel's centre or just beyond that pixel.
const (
	Zeros Edge = iota
	Border
	MirrorAtCentre
	MirrorAtRim
)

// Taps are weighted places along one axis.
type Taps struct {
	Index   []int32
	Weights []float64
}

// Reserve makes room for that many taps.
func (t *Taps) Reserve(n int) { t.Index, t.Weights = sized(t.Index, n)[:0], sized(t.Weights, n)[:0] }

// Clear removes all taps.
func (t *Taps) Clear() { t.Index, t.Weights = t.Index[:0], t.Weights[:0] }

// Add adds weight to a place. It joins a tap that is among the last four.
func (t *Taps) Add(index int, weight float64) {
	if weight == 0 {
		return
	}
	for i := len(t.Index) - 1; i >= max(len(t.Index)-4, 0); i-- {
		if t.Index[i] == int32(index) {
			t.Weights[i] += weight
			return
		}
	}
	t.Index, t.Weights = append(t.Index, int32(index)), append(t.Weights, weight)
}

// Sampler reads an axis between its pixels.
type Sampler struct {
	Nearest, Cubic bool // or else linear
	Edge           Edge
}

// Width is the most taps that one place has.
func (s Sampler) Width() int {
	switch {
	case s.Nearest:
		return 1
	case s.Cubic:
		return 4
	}
	return 2
}

// At sets the taps for a place on an axis of n pixels. A place that is no number gets a weight of NaN.
func (s Sampler) At(t *Taps, x float64, n int) {
	t.Clear()
	if n == 0 {
		return
	}
	if !(x >= -3 && x <= float64(n)+2) {
		if s.Edge >= MirrorAtCentre {
			x = math.Mod(x, float64(s.period(n)))
		} else {
			x = min(max(x, -3), float64(n)+2)
		}
		if math.IsNaN(x) {
			t.Add(0, x)
			return
		}
	}
	floor := math.Floor(x)
	switch first, fraction := int(floor), x-floor; {
	case s.Nearest:
		s.add(t, int(math.RoundToEven(x)), n, 1)
	case s.Cubic:
		for i := -1; i <= 2; i++ {
			s.add(t, first+i, n, Filter{Cubic: true, A: -0.75, Stretch: 1}.Weight(fraction-float64(i)))
		}
	case first >= 0 && first+1 < n && fraction != 0:
		t.Index, t.Weights = append(t.Index, int32(first), int32(first+1)), append(t.Weights, 1-fraction, fraction)
	default:
		s.add(t, first, n, 1-fraction)
		s.add(t, first+1, n, fraction)
	}
}

func (s Sampler) period(n int) int {
	if s.Edge == MirrorAtRim {
		return 2 * n
	}
	return max(2*(n-1), 1)
}

func (s Sampler) add(t *Taps, i, n int, weight float64) {
	switch {
	case i >= 0 && i < n:
	case s.Edge == Zeros:
		return
	case s.Edge == Border:
		i = min(max(i, 0), n-1)
	default:
		period := s.period(n)
		i = (i%period + period) % period
		if i >= n {
			i = period - i
			if s.Edge == MirrorAtRim {
				i--
			}
		}
	}
	t.Add(i, weight)
}

// Point is weighted pixels of an image of any rank: the product of some taps along each axis.
type Point[F Float] struct {
	Index   []int32
	Weights []F
}

// Reserve makes room for that many pixels.
func (p *Point[F]) Reserve(n int) { p.Index, p.Weights = sized(p.Index, n), sized(p.Weights, n) }

// Start makes the point that of an image with no axes.
func (p *Point[F]) Start(weight F) {
	p.Index, p.Weights = append(p.Index[:0], 0), append(p.Weights[:0], weight)
}

// Extend adds an inner axis of n pixels.
func (p *Point[F]) Extend(t *Taps, n int) {
	had, taps := len(p.Index), len(t.Index)
	index, weights := slices.Grow(p.Index[:0], had*taps)[:had*taps], slices.Grow(p.Weights[:0], had*taps)[:had*taps]
	for i, at := had-1, had*taps; i >= 0; i-- {
		start, weight := p.Index[i]*int32(n), p.Weights[i]
		for j := taps - 1; j >= 0; j-- {
			at--
			index[at], weights[at] = start+t.Index[j], weight*F(t.Weights[j])
		}
	}
	p.Index, p.Weights = index, weights
}
