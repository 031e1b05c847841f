// Package windowtest helps to test kernels that slide a window.
package windowtest

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

// RandomAxes returns a valid window with inputs up to the given size.
func RandomAxes(random *rand.Rand, rank, size int, transposed bool) (axes []window.Axis) {
	for len(axes) < rank {
		spec := window.Spec{
			Strides: []int{1 + random.IntN(5)/2}, Dilations: []int{1 + random.IntN(5)/2},
			Pads: []int{random.IntN(4), random.IntN(4)}, Ceil: random.IntN(2) == 0, OutputPadding: []int{random.IntN(2)},
		}
		place := spec.Axis
		if transposed {
			place = spec.TransposedAxis
		}
		if a, err := place(0, 1+random.IntN(size), 1+random.IntN(10-2*rank)); err == nil {
			axes = append(axes, a)
		}
	}
	return axes
}

// Integers returns small whole numbers, whose sums are exact in any order, against a guard page.
func Integers(t testing.TB, random *rand.Rand, n int) []float32 {
	values := guard.Make[float32](t, n)
	for i := range values {
		values[i] = float32(random.IntN(9) - 4)
	}
	return values
}

// EachTap calls visit for every tap of an output pixel that falls on an input pixel.
func EachTap(axes []window.Axis, out int, visit func(in, tap int)) {
	_, _, taps := window.Sizes(axes)
	for tap := range taps {
		in, step, o, t, inside := 0, 1, out, tap, true
		for i := len(axes) - 1; i >= 0; i-- {
			a := axes[i]
			at := o%a.Out*a.Stride - a.PadBefore + t%a.Kernel*a.Dilation
			inside = inside && at >= 0 && at < a.In
			in, step, o, t = in+at*step, step*a.In, o/a.Out, t/a.Kernel
		}
		if inside {
			visit(in, tap)
		}
	}
}
