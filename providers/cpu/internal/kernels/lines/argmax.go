package lines

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/fold"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func isNaN[T Number](x T) bool { return x != x }

// ArgExtreme sets Y, an int64 for each line, to the index of the largest or smallest element.
// A NaN beats any number. Lines must not be empty.
type ArgExtreme[T Number] struct{ Smallest, Last bool }

func (k *ArgExtreme[T]) Needs(length int) Needs {
	_, vectors := float32s[T](nil)
	// In a Transposed block, indices are held as float32.
	return Needs{Nanoseconds: 0.5, Transposed: vectors && length <= 1<<24, Spare: 8}
}

func (k *ArgExtreme[T]) doTransposed(b *Block) {
	maxima, places := scratchRow[float32](b, 0), scratchRow[float32](b, 1)
	extremes(b, maxima, k.Smallest)
	for i := range b.Length {
		b.team.PollAt(i)
		if !k.Last {
			i = b.Length - 1 - i
		}
		vmath.Mark(places, row[float32](b, X, i), maxima, float32(i))
	}
	y := row[int64](b, Y, 0)
	for i, place := range places {
		y[i] = int64(place)
	}
}

// extremes finds the largest or smallest element of each line, in a block that is Transposed.
func extremes[F vmath.Float](b *Block, maxima []F, smallest bool) {
	copy(maxima, row[F](b, X, 0))
	for i := 1; i < b.Length; i++ {
		b.team.PollAt(i)
		if smallest {
			vmath.MinRuns(maxima, maxima, row[F](b, X, i))
		} else {
			vmath.MaxRuns(maxima, maxima, row[F](b, X, i))
		}
	}
}

// extreme is the largest or smallest element. That of nothing is an infinity.
func extreme[F vmath.Float](x []F, smallest bool) F {
	switch {
	case len(x) > 0:
		return fold.For[F]().Extreme(smallest)(x)
	case smallest:
		return F(math.Inf(1))
	}
	return F(math.Inf(-1))
}

func (k *ArgExtreme[T]) Do(b *Block) {
	if b.Transposed {
		k.doTransposed(b)
		return
	}
	for i := range b.Lines {
		row[int64](b, Y, i)[0] = int64(k.find(b.team, row[T](b, X, i)))
	}
}

func (k *ArgExtreme[T]) beats(challenger, holder T) bool {
	if k.Last {
		return isNaN(challenger) || k.Smallest && challenger <= holder || !k.Smallest && challenger >= holder
	}
	return !isNaN(holder) && (isNaN(challenger) || k.Smallest && challenger < holder || !k.Smallest && challenger > holder)
}

func (k *ArgExtreme[T]) find(team *pool.Team, x []T) int {
	// Vector kernels find the winning value, and the stretch in which to look for it.
	const stretch = 128
	var first, end int
	var winner T
	best := fold.For[T]().Extreme(k.Smallest)
	for from := 0; from < len(x); from += stretch {
		team.PollAt(from / stretch)
		to := min(from+stretch, len(x))
		if challenger := best(x[from:to]); from == 0 || k.beats(challenger, winner) {
			first, end, winner = from, to, challenger
		}
	}
	if !k.Last && !isNaN(winner) {
		return first + slices.Index(x[first:end], winner)
	}
	at, step := first, 1
	if k.Last {
		at, step = end-1, -1
	}
	for x[at] != winner && !isNaN(x[at]) {
		at += step
	}
	return at
}

// Hardmax sets Y to 1 at the first largest element of each line, and to 0 elsewhere.
type Hardmax[F vmath.Float] struct{ largest ArgExtreme[F] }

func (k *Hardmax[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.6} }

func (k *Hardmax[F]) Do(b *Block) {
	for i := 0; i < b.Lines && b.Length > 0; i++ {
		at, y := k.largest.find(b.team, row[F](b, X, i)), row[F](b, Y, i)
		clearLine(b.team, y)
		y[at] = 1
	}
}
