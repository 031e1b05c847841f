// Package fft computes discrete Fourier transforms of any length in O(n log n), in double precision.
package fft

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// largestRadix is the largest prime that gets a pass of its own. Lengths with a larger one become a convolution.
const largestRadix = 31

// Complex is a planned forward transform. Several goroutines may run it at once.
type Complex struct {
	// Team, if set, is polled during long plans and transforms.
	Team *pool.Team

	n        int
	stockham stockham
	// A length with a large prime factor is a convolution with a chirp, by transforms of a longer one (Bluestein's method).
	chirp, filter []complex128
}

func sized(s []complex128, n int) []complex128 { return slices.Grow(s[:0], n)[:n] }

// twiddle returns exp(-2πik/n), and is exact at quarter turns.
func twiddle(k, n int64) complex128 {
	k %= n
	quarter := 4 * k / n
	sin, cos := math.Sincos(math.Pi / 2 * float64(4*k-quarter*n) / float64(n))
	return complex(cos, -sin) * [...]complex128{1, -1i, -1, 1i}[quarter]
}

// Plan prepares for a positive length. It does not allocate once it has seen one as demanding.
func (t *Complex) Plan(n int) {
	if t.n == n {
		return
	}
	t.n = 0 // until the plan is whole
	t.chirp, t.stockham.watcher = t.chirp[:0], t.Team
	if !t.stockham.plan(n) {
		t.planBluestein(n)
	}
	t.n = n
}

func (t *Complex) planBluestein(n int) {
	m := nextFastLength(2*n - 1)
	t.stockham.plan(m)
	t.chirp, t.filter = sized(t.chirp, n), sized(t.filter, 2*m)
	clear(t.filter)
	for k := range n {
		t.Team.PollAt(k)
		t.chirp[k] = twiddle(int64(k)*int64(k), 2*int64(n))
		tap := scaled(cmplx.Conj(t.chirp[k]), 1/float64(m))
		t.filter[k], t.filter[(m-k)%m] = tap, tap
	}
	copy(t.filter, t.stockham.run(t.filter[:m], t.filter[m:]))
}

// nextFastLength returns the first number from n on that is 4, 5 or 6 times a power of two.
func nextFastLength(n int) int {
	for unit := 1; ; unit *= 2 {
		if n <= 6*unit {
			return max((n+unit-1)/unit, 4) * unit
		}
	}
}

// BufferLength is the length of the buffer that Run works in.
func (t *Complex) BufferLength() int { return 2 * t.stockham.n }

// Nanoseconds estimates the time of a Run.
func (t *Complex) Nanoseconds() float64 { return 20 + float64(t.stockham.n*len(t.stockham.radices))*2 }

// Run transforms the signal at the start of the buffer, and returns the part that holds the result.
func (t *Complex) Run(buffer []complex128) []complex128 {
	m := t.stockham.n
	x, spare := buffer[:m], buffer[m:2*m]
	if len(t.chirp) == 0 {
		return t.stockham.run(x, spare)
	}
	for k, c := range t.chirp {
		t.Team.PollAt(k)
		x[k] *= c
	}
	clear(x[t.n:])
	for k, y := range t.stockham.run(x, spare) {
		t.Team.PollAt(k)
		x[k] = cmplx.Conj(y * t.filter[k])
	}
	for k, y := range t.stockham.run(x, spare)[:t.n] {
		t.Team.PollAt(k)
		x[k] = cmplx.Conj(y) * t.chirp[k]
	}
	return x[:t.n]
}

// Real is a planned transform of a real signal of even length, which is read as half as many complex numbers.
type Real struct {
	Complex
	turns []complex128
}

// Plan prepares for a positive, even length.
func (t *Real) Plan(n int) {
	if t.n == n/2 {
		return
	}
	t.n = 0 // until the plan is whole
	t.turns = sized(t.turns, n/4+1)
	for k := range t.turns {
		t.Team.PollAt(k)
		t.turns[k] = twiddle(int64(k), int64(n)) * -0.5i
	}
	t.Complex.Plan(n / 2)
}

// Run is like Complex.Run, and returns the frequencies from 0 to half the length.
func (t *Real) Run(buffer []complex128) []complex128 {
	z, y := t.Complex.Run(buffer), buffer[:t.n+1]
	copy(y, z)
	first := y[0]
	for k := 1; k <= t.n/2; k++ {
		t.Team.PollAt(k)
		a, b := y[k], cmplx.Conj(y[t.n-k])
		even, odd := scaled(a+b, 0.5), (a-b)*t.turns[k]
		y[k], y[t.n-k] = even+odd, cmplx.Conj(even-odd)
	}
	y[0], y[t.n] = complex(real(first)+imag(first), 0), complex(real(first)-imag(first), 0)
	return y
}
