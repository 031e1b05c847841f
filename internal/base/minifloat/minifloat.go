// Package minifloat converts single values between Go's floats and the formats of 16 bits or fewer.
// Bits of every format travel in the low end of a uint16.
package minifloat

import "math"

// Format describes a binary floating-point format.
type Format struct {
	mantissa uint   // width of the stored fraction
	bias     int    // of the exponent
	sign     uint16 // the sign bit; 0 in a format of bare exponents
	largest  uint16 // the largest finite value
	infinity uint16 // 0 if there is none
	nan      uint16 // what NaN becomes; equal to sign where NaN takes the place of -0
	finite   bool   // no bits mean NaN, so overflow always saturates
}

// The formats of ONNX.
var (
	Float16  = &Format{mantissa: 10, bias: 15, sign: 0x8000, largest: 0x7bff, infinity: 0x7c00, nan: 0x7e00}
	BFloat16 = &Format{mantissa: 7, bias: 127, sign: 0x8000, largest: 0x7f7f, infinity: 0x7f80, nan: 0x7fc0}
	E4M3FN   = &Format{mantissa: 3, bias: 7, sign: 0x80, largest: 0x7e, nan: 0x7f}
	E4M3FNUZ = &Format{mantissa: 3, bias: 8, sign: 0x80, largest: 0x7f, nan: 0x80}
	E5M2     = &Format{mantissa: 2, bias: 15, sign: 0x80, largest: 0x7b, infinity: 0x7c, nan: 0x7e}
	E5M2FNUZ = &Format{mantissa: 2, bias: 16, sign: 0x80, largest: 0x7f, nan: 0x80}
	E8M0     = &Format{bias: 127, largest: 0xfe, nan: 0xff}
	E2M1     = &Format{mantissa: 1, bias: 1, sign: 0x8, largest: 0x7, nan: 0x8, finite: true}
	E2M3     = &Format{mantissa: 3, bias: 1, sign: 0x20, largest: 0x1f, nan: 0x20, finite: true}
	E3M2     = &Format{mantissa: 2, bias: 3, sign: 0x20, largest: 0x1f, nan: 0x20, finite: true}
)

// The layout of a float64.
const (
	wideMantissa = 52
	wideBias     = 1023
	wideFraction = 1<<wideMantissa - 1
)

func (f *Format) nanReplacesNegativeZero() bool { return f.nan == f.sign && !f.finite }

// Float32 is the value of the bits, which a float32 always holds exactly.
func (f *Format) Float32(bits uint16) float32 { return float32(f.Float64(bits)) }

// Float64 is the value of the bits.
func (f *Format) Float64(bits uint16) float64 {
	magnitude := bits & (f.sign - 1)
	var x float64
	switch {
	case magnitude > f.largest && magnitude == f.infinity:
		x = math.Inf(1)
	case magnitude > f.largest, bits == f.sign && f.nanReplacesNegativeZero():
		x = math.NaN()
	case magnitude>>f.mantissa == 0 && f != E8M0:
		x = float64(magnitude) * powerOfTwo(1-f.bias-int(f.mantissa))
	default:
		x = math.Float64frombits(uint64(magnitude)<<(wideMantissa-f.mantissa) + uint64(wideBias-f.bias)<<wideMantissa)
	}
	if bits&f.sign != 0 {
		return -x
	}
	return x
}

func powerOfTwo(exponent int) float64 {
	return math.Float64frombits(uint64(exponent+wideBias) << wideMantissa)
}

// FromFloat32 is FromFloat64 for a float32.
func (f *Format) FromFloat32(x float32, saturate bool) uint16 {
	return f.FromFloat64(float64(x), saturate)
}

// FromFloat64 rounds to the nearest value, ties to even. What is too large, infinity included, becomes
// the largest finite value if saturate is set, and otherwise infinity, or NaN where there is none.
// The formats of 4 and 6 bits always saturate and turn NaN into -0. E8M0 rounds up: see ToE8M0 for the other modes.
func (f *Format) FromFloat64(x float64, saturate bool) uint16 {
	if f == E8M0 {
		return ToE8M0(x, Up, saturate)
	}
	var sign uint16
	if math.Signbit(x) {
		sign = f.sign
	}
	if math.IsNaN(x) {
		return sign | f.nan
	}
	switch magnitude := f.round(math.Float64bits(math.Abs(x))); {
	case magnitude == 0 && f.nanReplacesNegativeZero():
		return 0
	case magnitude <= uint64(f.largest):
		return sign | uint16(magnitude)
	case saturate || f.finite:
		return sign | f.largest
	case f.infinity != 0:
		return sign | f.infinity
	}
	return sign | f.nan
}

// Overflows reports whether x would round to beyond the largest finite value.
func (f *Format) Overflows(x float64) bool {
	return f.round(math.Float64bits(math.Abs(x))) > uint64(f.largest)
}

// round encodes a positive float64 as if the exponent had no upper limit.
func (f *Format) round(wide uint64) uint64 {
	exponent := int(wide>>wideMantissa) - wideBias + f.bias - 1 // 0 in the lowest normal binade
	dropped := wideMantissa - f.mantissa + uint(max(-exponent, 0))
	if dropped > wideMantissa+1 {
		return 0
	}
	significand := wide&wideFraction | 1<<wideMantissa
	significand += 1<<(dropped-1) - 1 + significand>>dropped&1
	// The leading bit, and any carry from rounding, spill into the exponent.
	return uint64(max(exponent, 0))<<f.mantissa + significand>>dropped
}

// Rounding says which neighbouring power of two a value becomes in E8M0.
type Rounding uint8

// The rounding modes of E8M0.
const (
	Up      Rounding = iota // away from zero
	Down                    // towards zero
	Nearest                 // ties go up
)

// ToE8M0 rounds the magnitude of x to a power of two. What is out of range, zero included, becomes
// the nearer end of the range if saturate is set, and otherwise NaN.
func ToE8M0(x float64, mode Rounding, saturate bool) uint16 {
	wide := math.Float64bits(math.Abs(x))
	switch mode {
	case Up:
		wide += wideFraction
	case Nearest:
		wide += 1 << (wideMantissa - 1)
	}
	exponent := int(wide>>wideMantissa) - wideBias + E8M0.bias
	clamped := min(max(exponent, 0), int(E8M0.largest))
	if math.IsNaN(x) || clamped != exponent && !saturate {
		return E8M0.nan
	}
	return uint16(clamped)
}
