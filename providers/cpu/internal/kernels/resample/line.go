package resample

import (
	"slices"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// line resizes a row of pixels, each a run of depth elements. Its units are pixels where those fill
// a vector, and otherwise blocks of lanes elements, whatever pixels they belong to.
type line[T any] struct {
	*Kernels[T]
	in, out     int // elements
	depth, taps int
	units, unit int // how many, and the elements in each
	index       []int32
	weights     []T
	whole       blockKernel[T] // for full blocks, if there is one
	team        *pool.Team
	memory      polled.Allocation
}

// adopt copies a table into an index and weights.
func (l *line[T]) adopt(index *[]int32, weights *[]T, t *Table) {
	*index = polled.Sized(l.team, &l.memory, *index, len(t.index))
	*weights = polled.Sized(l.team, &l.memory, *weights, len(t.weights))
	polled.Copy(l.team, *index, t.index)
	for i, w := range t.weights {
		l.team.PollAt(i)
		(*weights)[i] = l.weight(w)
	}
}

func (l *line[T]) plan(team *pool.Team, k *Kernels[T], t *Table, depth int) {
	l.team = team
	l.Kernels, l.in, l.out, l.depth, l.taps = k, t.in*depth, t.out*depth, depth, t.taps
	if depth >= lanes {
		l.units, l.unit = t.out, depth
		l.adopt(&l.index, &l.weights, t)
		return
	}
	l.units, l.unit = (l.out+lanes-1)/lanes, lanes
	l.index, l.weights = polled.Sized(team, &l.memory, l.index, l.units*l.taps*lanes), l.weights[:0]
	far, near := k.pickFar, k.pickNear
	if len(t.weights) > 0 {
		far, near, l.weights = k.mixFar, k.mixNear, polled.Sized(team, &l.memory, l.weights, len(l.index))
	}
	meter := team.Meter()
	for pixel := range t.out {
		for channel := range depth {
			o := pixel*depth + channel
			for tap := range l.taps {
				meter.Advance(5)
				at := (o/lanes*l.taps+tap)*lanes + o%lanes
				l.index[at] = t.index[pixel*l.taps+tap]*int32(depth) + int32(channel)
				if len(l.weights) > 0 {
					l.weights[at] = k.weight(t.weights[pixel*l.taps+tap])
				}
			}
		}
	}
	l.whole = far
	if near != nil && l.toWindows(l.index[:l.out/lanes*l.taps*lanes]) {
		l.whole = near
	}
}

// rowsIndex appends the index for a rowsKernel, or nothing if none can make the line.
func (l *line[T]) rowsIndex(index []int32, t *Table) []int32 {
	if l.nearRows == nil || l.depth >= lanes || l.out < lanes || l.out > spanLength {
		return index
	}
	for block := range l.units {
		first := min(block*lanes, l.out-lanes)
		for o := first; o < first+lanes; o++ {
			index = append(index, t.index[o/l.depth]*int32(l.depth)+int32(o%l.depth))
		}
	}
	if !l.toWindows(index) {
		return index[:0]
	}
	return index
}

// toWindows rewrites the index of full blocks for the near kernels, if every block suits them.
func (l *line[T]) toWindows(index []int32) bool {
	if l.in < lanes || l.in >= 1<<31/lanes {
		return false
	}
	for at := 0; at < len(index); at += lanes {
		l.team.PollAt(at / lanes)
		if places := index[at : at+lanes]; slices.Max(places)-slices.Min(places) >= lanes {
			return false
		}
	}
	for at := 0; at < len(index); at += lanes {
		l.team.PollAt(at / lanes)
		places := index[at : at+lanes]
		start := min(slices.Min(places), int32(l.in-lanes))
		for i := range places {
			places[i] += start*lanes - start
		}
	}
	return true
}

// run makes the units from first up to end of the row dst.
func (l *line[T]) run(dst, src []T, first, end int) {
	dst, src = dst[:l.out], src[:l.in]
	switch {
	case l.depth < lanes:
		l.runBlocks(dst, src, first, end)
	case len(l.weights) == 0 && l.depth <= spanLength:
		for o := first; o < end; o++ {
			copy(dst[o*l.depth:][:l.depth], src[int(l.index[o])*l.depth:])
		}
	case len(l.weights) == 0:
		for o := first; o < end; o++ {
			polled.Copy(l.team, dst[o*l.depth:][:l.depth], src[int(l.index[o])*l.depth:])
		}
	case l.depth > spanLength:
		for o := first; o < end; o++ {
			l.Blend(l.team, dst[o*l.depth:][:l.depth], src, l.index[o*l.taps:][:l.taps], l.weights[o*l.taps:], l.depth)
		}
	default:
		l.blend(dst[first*l.depth:], src, l.index[first*l.taps:], l.weights[first*l.taps:], end-first, l.taps, l.depth, l.depth)
	}
}

func (l *line[T]) runBlocks(dst, src []T, first, end int) {
	entries := l.taps * lanes
	if full := min(end, l.out/lanes); l.whole != nil && first < full {
		var weights *T
		if len(l.weights) > 0 {
			weights = &l.weights[first*entries]
		}
		l.whole(&dst[first*lanes], &src[0], &l.index[first*entries], weights, full-first, l.taps)
		first = full
	}
	if len(l.weights) == 0 {
		for o := first * lanes; o < min(end*lanes, l.out); o++ {
			dst[o] = src[l.index[o]]
		}
		return
	}
	for block := first; block < end; block++ {
		l.mix(dst[block*lanes:min((block+1)*lanes, l.out)], src, l.index[block*entries:][:entries], l.weights[block*entries:])
	}
}
