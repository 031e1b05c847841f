package tensor

import "github.com/ortgo/ortgo/internal/base/minifloat"

// F16 is the bits of a Float16 element, an IEEE 754 half-precision number.
type F16 uint16

// NewF16 rounds x to the nearest half-precision number.
func NewF16(x float32) F16 { return F16(minifloat.Float16.FromFloat32(x, false)) }

// Float32 returns the number, exactly.
func (h F16) Float32() float32 { return minifloat.Float16.Float32(uint16(h)) }

// BF16 is the bits of a BFloat16 element, the upper half of a float32.
type BF16 uint16

// NewBF16 rounds x to the nearest bfloat16.
func NewBF16(x float32) BF16 { return BF16(minifloat.BFloat16.FromFloat32(x, false)) }

// Float32 returns the number, exactly.
func (h BF16) Float32() float32 { return minifloat.BFloat16.Float32(uint16(h)) }
