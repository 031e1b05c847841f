package param

import (
	"math"
	"math/bits"
)

// Add moves a pointer by some bytes.
func (p Pointer) Add(bytes int) Pointer { return p + Pointer(bytes) }

// MaxIndex32 is the largest count or offset that kernels take in 32 bits. It leaves room for the threads
// of a last block that lie past the end. Tests lower it.
var MaxIndex32 = math.MaxInt32 - 1<<13

// NewFastDivmod takes a positive divisor. The multiplication is exact for dividends below 2³¹.
func NewFastDivmod(divisor int) FastDivmod {
	d := FastDivmod{Divisor: int64(divisor)}
	if int64(divisor) > math.MaxInt32 {
		d.Shift = 31
	} else if divisor > 1 {
		d.Shift = uint32(bits.Len(uint(divisor - 1)))
		d.Magic = uint32((1<<d.Shift-uint64(divisor))<<32/uint64(divisor) + 1)
	}
	return d
}

// FloatSize is the bytes of a float16, or else of a float32.
func FloatSize(half bool) int {
	if half {
		return 2
	}
	return 4
}
