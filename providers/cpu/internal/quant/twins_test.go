package quant

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/guard"
	"github.com/ortgo/ortgo/internal/isa"
)

// everyResult runs each function on values that include ties, and one that is odd.
func everyResult(t *testing.T, n int, odd float64) string {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	code := Code{Scale: 0.5, Zero: uint8(random.Int()), Flip: uint8(random.IntN(2)) * SignBit}
	x, y, a, b := guard.Make[float32](t, n), guard.Make[float32](t, n), guard.Make[byte](t, n), guard.Make[byte](t, n)
	for i := range x {
		x[i] = float32(random.IntN(1000)-500) / 4
	}
	x[random.IntN(n)] = float32(odd)
	low, high := Span(x)
	code.Quantize(a, x)
	code.Dequantize(y, a)
	Flip(b, a, 0x55)
	text := fmt.Sprint(low, high, a, y, b)
	Raise(b, a, code.Flip)
	return fmt.Sprint(text, b)
}

func TestRunKernelsMatchTheirTwins(t *testing.T) {
	defer func(set *kernelSet) { best = set }(best)
	for _, name := range isa.Usable()[1:] {
		for n := 1; n < 200 && kernelSets[name] != nil; n += 5 {
			for _, odd := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e20, -40000} {
				best = &portable
				want := everyResult(t, n, odd)
				best = kernelSets[name]
				if got := everyResult(t, n, odd); got != want {
					t.Fatalf("%v, %d elements with %v:\n got %s\nwant %s", name, n, odd, got, want)
				}
			}
		}
	}
}
