// Package channels computes the moments of, and normalises, each channel of dense images, planar or channel-inner.
package channels

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Moments describes some values. The zero value describes none.
type Moments struct{ Count, Mean, SquaredDeviations float64 }

// Merge adds other values.
func (m *Moments) Merge(other Moments) {
	if other.Count == 0 {
		return
	}
	count, gap := m.Count+other.Count, other.Mean-m.Mean
	share := other.Count / count
	m.SquaredDeviations += other.SquaredDeviations + gap*gap*m.Count*share
	m.Count, m.Mean = count, m.Mean+gap*share
}

// Variance is the mean squared deviation.
func (m Moments) Variance() float64 { return m.SquaredDeviations / m.Count }

// fromDeviations makes moments of the sums of values' deviations from a centre and of their squares.
func fromDeviations(centre, sum, squares float64, count int) Moments {
	offset := sum / float64(count)
	return Moments{float64(count), centre + offset, max(squares-sum*offset, 0)}
}

// Norm is a plan for one shape. Nothing allocates once warm.
type Norm[F vmath.Float] struct {
	// Activation is the last step of Apply.
	Activation vmath.Activation

	samples, channels, pixels int
	inner                     bool

	bands int // that the pixels are cut into: each stays in the cache between two passes
	width int // of a row of parameters: few channels are repeated to fill vectors

	moments              []Moments // [sample][band][channel]
	centre, factor, bias []F       // [sample][width]

	team *pool.Team
	x, y []F
}

const (
	bandElements = 16 << 10
	shortestRow  = 128
)

// Plan takes [sample][channel][pixel], or if inner, [sample][pixel][channel].
func (m *Norm[F]) Plan(team *pool.Team, samples, channels, pixels int, inner bool) {
	m.samples, m.channels, m.pixels, m.inner, m.width = samples, channels, pixels, inner, channels
	perBand := bandElements
	if inner && channels > 0 {
		perBand = max(bandElements/channels, 16)
		m.width *= max(min(shortestRow/channels, pixels/8), 1)
		team.Reserve(3 * m.width * int(unsafe.Sizeof(F(0))))
	}
	m.bands = (pixels + perBand - 1) / perBand
	m.centre, m.factor, m.bias = resized(m.centre, samples*m.width), resized(m.factor, samples*m.width), resized(m.bias, samples*m.width)
}

// resized does not keep the elements. Unlike slices.Grow, it leaves fresh pages untouched.
func resized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, max(n, 2*min(cap(s), bandElements)))
	}
	return s[:n]
}

func (m *Norm[F]) split(team *pool.Team, work pool.Ranger) {
	items := m.samples * m.bands
	if !m.inner {
		items *= m.channels
	}
	if items > 0 && m.channels > 0 {
		m.team = team
		team.Split(work, items, 15*float64(items)+0.2*float64(m.samples*m.channels*m.pixels))
	}
}

// band locates an item of work: some pixels of one channel or, if inner, of all.
func (m *Norm[F]) band(item int) (sample, channel, first, end int) {
	plane := item / m.bands
	first, end = pool.Span(m.pixels, m.bands, item%m.bands)
	first, end = first+plane*m.pixels, end+plane*m.pixels
	if m.inner {
		return plane, 0, first * m.channels, end * m.channels
	}
	return plane / m.channels, plane % m.channels, first, end
}

// ComputeMoments takes the moments of every channel.
func (m *Norm[F]) ComputeMoments(team *pool.Team, x []F) {
	m.x, m.moments = x, resized(m.moments, m.samples*m.bands*m.channels)
	m.split(team, (*momentsTask[F])(m))
}

// Moments is what ComputeMoments found.
func (m *Norm[F]) Moments(sample, channel int) (all Moments) {
	for band := range m.bands {
		all.Merge(m.moments[(sample*m.bands+band)*m.channels+channel])
	}
	return all
}

type momentsTask[F vmath.Float] Norm[F]

func (t *momentsTask[F]) DoRange(firstItem, endItem, thread int) {
	m := (*Norm[F])(t)
	for item := firstItem; item < endItem; item++ {
		sample, channel, first, end := m.band(item)
		x, moments := m.x[first:end], m.moments[(sample*m.bands+item%m.bands)*m.channels+channel:]
		if m.inner {
			m.innerMoments(moments[:m.channels], x, unsafe.Slice((*F)(m.team.Local(thread)), 3*m.width))
			continue
		}
		centre := vmath.Sum(x) / F(len(x))
		sum, squares := vmath.Deviations(x, centre)
		moments[0] = fromDeviations(float64(centre), float64(sum), float64(squares), len(x))
	}
}

func (m *Norm[F]) innerMoments(moments []Moments, x, scratch []F) {
	clear(scratch)
	centres, sums, squares := scratch[:m.width], scratch[m.width:2*m.width], scratch[2*m.width:]
	for at := 0; at < len(x); at += m.width {
		vmath.AddRuns(centres, x[at:min(at+m.width, len(x))], centres)
	}
	pixels := len(x) / m.channels
	vmath.ScaleShift(centres, m.folded(centres), 1/F(pixels), 0)
	for at := m.channels; at < m.width; at += m.channels {
		copy(centres[at:], centres[:m.channels])
	}
	for at := 0; at < len(x); at += m.width {
		vmath.AddDeviations(sums, squares, x[at:min(at+m.width, len(x))], centres)
	}
	sums, squares = m.folded(sums), m.folded(squares)
	for c := range moments {
		moments[c] = fromDeviations(float64(centres[c]), float64(sums[c]), float64(squares[c]), pixels)
	}
}

// folded adds up the repeats in a row.
func (m *Norm[F]) folded(row []F) []F {
	first := row[:m.channels]
	for at := m.channels; at < m.width; at += m.channels {
		vmath.AddRuns(first, first, row[at:])
	}
	return first
}

// Set makes Apply compute (x - centre)·factor + bias for one channel.
func (m *Norm[F]) Set(sample, channel int, centre, factor, bias F) {
	for at := sample*m.width + channel; at < (sample+1)*m.width; at += m.channels {
		m.centre[at], m.factor[at], m.bias[at] = centre, factor, bias
	}
}

// Apply normalises x into y, which has the same layout and may be x.
func (m *Norm[F]) Apply(team *pool.Team, y, x []F) {
	m.x, m.y = x, y
	m.split(team, (*applyTask[F])(m))
}

type applyTask[F vmath.Float] Norm[F]

func (t *applyTask[F]) DoRange(firstItem, endItem, _ int) {
	m := (*Norm[F])(t)
	for item := firstItem; item < endItem; item++ {
		sample, channel, first, end := m.band(item)
		at := sample*m.width + channel
		if !m.inner {
			vmath.Rescale(m.y[first:end], m.x[first:end], m.centre[at], m.factor[at], m.bias[at])
		}
		for row := first; m.inner && row < end; row += m.width {
			vmath.NormaliseEach(m.y[row:], m.x[row:min(row+m.width, end)], m.centre[at:], m.factor[at:], m.bias[at:])
		}
		if m.Activation.Kind != vmath.ActNone {
			vmath.Activate(m.Activation, m.y[first:end], m.y[first:end])
		}
	}
}
