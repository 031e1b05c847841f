package quant

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func forEachRun(t *testing.T, test func(random *rand.Rand, code Code, floats []float32, bytes []byte)) {
	defer func(set *kernelSet) { best = set }(best)
	for _, set := range isa.Usable() {
		best = kernelSets[set]
		if best == nil {
			continue
		}
		random := rand.New(rand.NewPCG(1, 2))
		for n := 1; n < 140; n += 3 {
			floats, bytes := guard.Make[float32](t, n), guard.Make[byte](t, n)
			for i := range n {
				floats[i], bytes[i] = float32(random.IntN(600)-300)/4, byte(random.Int())
			}
			test(random, Code{Scale: []float32{0.5, 0.3}[random.IntN(2)], Zero: byte(random.Int()), Flip: byte(n%2) * SignBit}, floats, bytes)
		}
	}
}

func TestQuantizeRoundsToEvenAndSaturates(t *testing.T) {
	forEachRun(t, func(random *rand.Rand, code Code, floats []float32, bytes []byte) {
		for _, special := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 3e9, -3e9} {
			floats[random.IntN(len(floats))] = float32(special)
		}
		code.Quantize(bytes, floats)
		for i, x := range floats {
			want := min(max(math.RoundToEven(float64(x/code.Scale))+float64(code.Zero), 0), math.MaxUint8)
			if math.IsNaN(want) {
				want = 0
			}
			if bytes[i] != byte(want)^code.Flip {
				t.Fatalf("%+v turns %v into %d, want %v", code, x, bytes[i]^code.Flip, want)
			}
		}
	})
}

func TestDequantize(t *testing.T) {
	forEachRun(t, func(_ *rand.Rand, code Code, floats []float32, bytes []byte) {
		code.Dequantize(floats, bytes)
		for i, b := range bytes {
			if want := (float32(b^code.Flip) - float32(code.Zero)) * code.Scale; floats[i] != want {
				t.Fatalf("%+v turns %d into %v, want %v", code, b, floats[i], want)
			}
		}
	})
}

func TestSpan(t *testing.T) {
	forEachRun(t, func(random *rand.Rand, code Code, floats []float32, _ []byte) {
		for i := range floats {
			floats[i] += float32(code.Flip)
		}
		if low, high := Span(floats); low != min(slices.Min(floats), 0) || high != max(slices.Max(floats), 0) {
			t.Fatalf("the span of %v is %v to %v", floats, low, high)
		}
		floats[random.IntN(len(floats))] = math.Float32frombits(0x7fc00000 | random.Uint32()&(1<<31))
		if low, high := Span(floats); !math.IsNaN(float64(low)) || !math.IsNaN(float64(high)) {
			t.Fatalf("the span of %v is %v to %v", floats, low, high)
		}
	})
}

func TestFlipAndRaise(t *testing.T) {
	forEachRun(t, func(_ *rand.Rand, code Code, _ []float32, bytes []byte) {
		const mask = 0xa5
		got := guard.Make[byte](t, len(bytes))
		Flip(got, bytes, mask)
		Raise(got, bytes, code.Flip)
		for i, b := range bytes {
			want := max(b, b^mask)
			if code.Flip != 0 {
				want = byte(max(int8(b), int8(b^mask)))
			}
			if got[i] != want {
				t.Fatalf("the larger of %d and %d is %d, want %d", b, b^mask, got[i], want)
			}
		}
	})
}
