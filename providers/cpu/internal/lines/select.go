package lines

import (
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/vmath"
)

func isNaN[T Number](x T) bool { return x != x } //nolint:staticcheck // the test that suits every type

// Extreme sets Y, an int64 for each line, to the place of the largest or smallest element.
// A NaN beats any number. Lines must not be empty.
type Extreme[T Number] struct{ Smallest, Last bool }

func (k *Extreme[T]) Needs(int) Needs { return Needs{Nanoseconds: 0.5} }

func (k *Extreme[T]) Do(b *Block) {
	for i := range b.Lines {
		row[int64](b, Y, i)[0] = int64(k.find(row[T](b, X, i)))
	}
}

func (k *Extreme[T]) beats(challenger, holder T) bool {
	if k.Last {
		return isNaN(challenger) || k.Smallest && challenger <= holder || !k.Smallest && challenger >= holder
	}
	return !isNaN(holder) && (isNaN(challenger) || k.Smallest && challenger < holder || !k.Smallest && challenger > holder)
}

func (k *Extreme[T]) find(x []T) int {
	const piece = 128
	first := 0
	if _, single := any(T(0)).(float32); single && len(x) > piece {
		// Vector kernels find the piece that holds the winner.
		var holder T
		for from := 0; from < len(x); from += piece {
			part := unsafe.Slice((*float32)(unsafe.Pointer(&x[from])), min(piece, len(x)-from))
			var challenger T
			if k.Smallest {
				challenger = T(vmath.Smallest(part))
			} else {
				challenger = T(vmath.Largest(part))
			}
			if from == 0 || k.beats(challenger, holder) {
				first, holder = from, challenger
			}
		}
		x = x[first:min(first+piece, len(x))]
	}
	at, holder := 0, x[0]
	for i, v := range x {
		if loses := k.Smallest && v > holder || !k.Smallest && v < holder; !loses && k.beats(v, holder) {
			at, holder = i, v
		}
	}
	return first + at
}

// Hardmax sets Y to 1 at the first largest element of each line, and to 0 elsewhere.
type Hardmax[F vmath.Float] struct{ largest Extreme[F] }

func (k *Hardmax[F]) Needs(int) Needs { return Needs{Nanoseconds: 0.6} }

func (k *Hardmax[F]) Do(b *Block) {
	for i := 0; i < b.Lines && b.Length > 0; i++ {
		at, y := k.largest.find(row[F](b, X, i)), row[F](b, Y, i)
		clear(y)
		y[at] = 1
	}
}

// Indices is Top's int64 output.
const Indices = Y + 1

// Top fills Y with the largest or smallest elements in order, and Indices with their places. Of equal
// elements the earlier comes first, and NaN counts as larger than any number.
type Top[T Number] struct{ Smallest bool }

func (k *Top[T]) Needs(int) Needs { return Needs{Nanoseconds: 3} }

func (k *Top[T]) Do(b *Block) {
	for i := range b.Lines {
		if h := (heap[T]{row[T](b, Y, i), row[int64](b, Indices, i), k.Smallest}); len(h.values) > 0 {
			h.choose(row[T](b, X, i))
		}
	}
}

// heap keeps the worst of the chosen elements at its root.
type heap[T Number] struct {
	values   []T
	places   []int64
	smallest bool
}

func (h *heap[T]) choose(x []T) {
	n := copy(h.values, x)
	for i := range h.places {
		h.places[i] = int64(i)
	}
	for i := n/2 - 1; i >= 0; i-- {
		h.sink(i, n, h.values[i], h.places[i])
	}
	for i, worst := n, h.values[0]; i < len(x); i++ {
		if v := x[i]; h.better(v, worst) {
			h.sink(0, n, v, int64(i))
			worst = h.values[0]
		}
	}
	for end := n - 1; end > 0; end-- {
		value, place := h.values[end], h.places[end]
		h.values[end], h.places[end] = h.values[0], h.places[0]
		h.sink(0, end, value, place)
	}
}

func (h *heap[T]) better(a, b T) bool {
	if h.smallest {
		a, b = b, a
	}
	return !(a <= b) && !isNaN(b)
}

func (h *heap[T]) before(a T, placeA int64, b T, placeB int64) bool {
	return h.better(a, b) || placeA < placeB && !h.better(b, a)
}

// sink puts an element at a vacant node or below it, within the first n.
func (h *heap[T]) sink(at, n int, value T, place int64) {
	for child := 2*at + 1; child < n; at, child = child, 2*child+1 {
		if child+1 < n && h.before(h.values[child], h.places[child], h.values[child+1], h.places[child+1]) {
			child++
		}
		if !h.before(value, place, h.values[child], h.places[child]) {
			break
		}
		h.values[at], h.places[at] = h.values[child], h.places[child]
	}
	h.values[at], h.places[at] = value, place
}
