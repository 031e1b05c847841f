package lines

import (
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func isNaN[T Number](x T) bool { return x != x }

// Extreme sets Y, an int64 for each line, to the place of the largest or smallest element.
// A NaN beats any number. Lines must not be empty.
type Extreme[T Number] struct{ Smallest, Last bool }

func (k *Extreme[T]) Needs(length int) Needs {
	_, vectors := float32s[T](nil)
	// Across, places are held as float32.
	return Needs{Nanoseconds: 0.5, Across: vectors && length <= 1<<24, Spare: 8}
}

func (k *Extreme[T]) across(b *Block) {
	peaks, places := spare[float32](b, 0), spare[float32](b, 1)
	extremes(b, peaks, k.Smallest)
	for i := range b.Length {
		b.team.PollAt(i)
		if !k.Last {
			i = b.Length - 1 - i
		}
		vmath.Mark(places, row[float32](b, X, i), peaks, float32(i))
	}
	y := row[int64](b, Y, 0)
	for i, place := range places {
		y[i] = int64(place)
	}
}

// extremes finds the largest or smallest element of each line, in a block that is Across.
func extremes[F vmath.Float](b *Block, peaks []F, smallest bool) {
	copy(peaks, row[F](b, X, 0))
	for i := 1; i < b.Length; i++ {
		b.team.PollAt(i)
		if smallest {
			vmath.MinRuns(peaks, peaks, row[F](b, X, i))
		} else {
			vmath.MaxRuns(peaks, peaks, row[F](b, X, i))
		}
	}
}

func extreme[F vmath.Float](x []F, smallest bool) F {
	if smallest {
		return vmath.Smallest(x)
	}
	return vmath.Largest(x)
}

func (k *Extreme[T]) Do(b *Block) {
	if b.Across {
		k.across(b)
		return
	}
	for i := range b.Lines {
		row[int64](b, Y, i)[0] = int64(k.find(b.team, row[T](b, X, i)))
	}
}

func (k *Extreme[T]) beats(challenger, holder T) bool {
	if k.Last {
		return isNaN(challenger) || k.Smallest && challenger <= holder || !k.Smallest && challenger >= holder
	}
	return !isNaN(holder) && (isNaN(challenger) || k.Smallest && challenger < holder || !k.Smallest && challenger > holder)
}

func (k *Extreme[T]) find(team *pool.Team, x []T) int {
	values, vectors := float32s(x)
	if !vectors {
		at := 0
		for i, v := range x {
			team.PollAt(i)
			if k.beats(v, x[at]) {
				at = i
			}
		}
		return at
	}
	// Vector kernels find the winning value, and the stretch in which to look for it.
	const stretch = 128
	var first, end int
	var winner float32
	for from := 0; from < len(x); from += stretch {
		team.PollAt(from / stretch)
		to := min(from+stretch, len(x))
		if challenger := extreme(values[from:to], k.Smallest); from == 0 || k.beats(T(challenger), T(winner)) {
			first, end, winner = from, to, challenger
		}
	}
	at, step := first, 1
	if k.Last {
		at, step = end-1, -1
	}
	for values[at] != winner && !isNaN(values[at]) {
		at += step
	}
	return at
}

// Hardmax sets Y to 1 at the first largest element of each line, and to 0 elsewhere.
type Hardmax[F vmath.Float] struct{ largest Extreme[F] }

func (k *Hardmax[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.6} }

func (k *Hardmax[F]) Do(b *Block) {
	for i := 0; i < b.Lines && b.Length > 0; i++ {
		at, y := k.largest.find(b.team, row[F](b, X, i)), row[F](b, Y, i)
		clearLine(b.team, y)
		y[at] = 1
	}
}
