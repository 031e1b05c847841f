package fft

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"
)

func TestAgainstTheDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var full Complex
	var half Real
	for _, n := range []int{1, 2, 3, 4, 5, 6, 7, 8, 12, 30, 31, 37, 49, 64, 74, 97, 148, 400} {
		signal := make([]complex128, n)
		for i := range signal {
			signal[i] = complex(rng.NormFloat64(), rng.NormFloat64())
		}
		full.Plan(n)
		compare(t, full.Run(append(signal[:n:n], make([]complex128, full.BufferLength())...)), signal, n)
		if n%2 == 0 {
			half.Plan(n)
			pairs := make([]complex128, half.BufferLength())
			for i := range signal {
				signal[i] = complex(real(signal[i]), 0)
				pairs[i/2] += signal[i] * [2]complex128{1, 1i}[i%2]
			}
			compare(t, half.Run(pairs), signal, n/2+1)
		}
	}
}

func compare(t *testing.T, got, signal []complex128, bins int) {
	t.Helper()
	for k := range bins {
		var want complex128
		for i, x := range signal {
			want += x * cmplx.Rect(1, -2*math.Pi*float64(i*k)/float64(len(signal)))
		}
		if !(cmplx.Abs(got[k]-want) < 1e-9) {
			t.Fatalf("bin %d of %d for length %d is %v, want %v", k, bins, len(signal), got[k], want)
		}
	}
}
