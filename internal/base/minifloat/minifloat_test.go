package minifloat

import (
	"math"
	"testing"
)

var signed = map[string]struct {
	*Format
	smallest, largest float64
}{
	"float16":  {Float16, 0x1p-24, 65504},
	"bfloat16": {BFloat16, 0x1p-133, 0x1.fep127},
	"e4m3fn":   {E4M3FN, 0x1p-9, 448},
	"e4m3fnuz": {E4M3FNUZ, 0x1p-10, 240},
	"e5m2":     {E5M2, 0x1p-16, 57344},
	"e5m2fnuz": {E5M2FNUZ, 0x1p-17, 57344},
	"e2m1":     {E2M1, 0.5, 6},
}

func TestRange(t *testing.T) {
	for name, f := range signed {
		one := uint16(f.bias) << f.mantissa
		got := [...]float64{f.Float64(0), f.Float64(1), f.Float64(one), f.Float64(f.sign | f.Format.largest)}
		if want := [...]float64{0, f.smallest, 1, -f.largest}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestEveryValueAndMidpointRoundsToNearestEven(t *testing.T) {
	for name, f := range signed {
		for low := range f.Format.largest {
			middle := (f.Float64(low) + f.Float64(low+1)) / 2
			for _, c := range []struct {
				x    float64
				want uint16
			}{
				{f.Float64(low), low},
				{math.Nextafter(middle, 0), low},
				{middle, low + low&1},
				{math.Nextafter(middle, math.Inf(1)), low + 1},
				{-float64(f.Float32(low + 1)), f.sign | (low + 1)},
			} {
				if got := f.FromFloat64(c.x, false); got != c.want {
					t.Fatalf("%s: %g became %#x, want %#x", name, c.x, got, c.want)
				}
			}
		}
	}
}

func TestSpecialValues(t *testing.T) {
	inf, nan, negativeZero := math.Inf(1), math.NaN(), math.Copysign(0, -1)
	for i, c := range []struct {
		format              *Format
		x, plain, saturated float64
	}{
		{Float16, 65519.99, 65504, 65504},
		{Float16, 65520, inf, 65504},
		{Float16, -inf, -inf, -65504},
		{Float16, nan, nan, nan},
		{Float16, -1e-300, negativeZero, negativeZero},
		{BFloat16, math.MaxFloat32, inf, 0x1.fep127},
		{E4M3FN, 464, 448, 448},
		{E4M3FN, -465, nan, -448},
		{E4M3FN, nan, nan, nan},
		{E4M3FNUZ, -inf, nan, -240},
		{E4M3FNUZ, -1e-9, 0, 0},
		{E5M2, 1e6, inf, 57344},
		{E5M2FNUZ, 1e6, nan, 57344},
		{E5M2FNUZ, negativeZero, 0, 0},
		{E5M2FNUZ, nan, nan, nan},
		{E2M1, -inf, -6, -6},
		{E2M1, nan, negativeZero, negativeZero},
		{E8M0, 0, nan, 0x1p-127},
		{E8M0, inf, nan, 0x1p127},
		{E8M0, nan, nan, nan},
		{E8M0, 1.1, 2, 2},
	} {
		for saturate, want := range map[bool]float64{false: c.plain, true: c.saturated} {
			got := c.format.Float64(c.format.FromFloat64(c.x, saturate))
			if math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
				t.Errorf("case %d, saturate %v: %g became %g, want %g", i, saturate, c.x, got, want)
			}
		}
	}
}

func TestE8M0Rounding(t *testing.T) {
	for x, want := range map[float64][3]float64{
		4:    {Up: 4, Down: 4, Nearest: 4},
		5.99: {Up: 8, Down: 4, Nearest: 4},
		6:    {Up: 8, Down: 4, Nearest: 8},
	} {
		for mode, want := range want {
			if got := E8M0.Float64(ToE8M0(x, Rounding(mode), true)); got != want {
				t.Errorf("mode %d: %g became %g, want %g", mode, x, got, want)
			}
		}
	}
}
