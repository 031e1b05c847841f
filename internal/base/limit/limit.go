// Package limit counts memory against a limit before it is allocated: Go cannot recover from running out.
package limit

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/platform/machine"
)

// Check returns an *Error if more is needed than the named limit allows.
func Check[T int | int64](name string, most, needed T) error {
	if needed > most {
		return &Error{Limit: name, Max: int64(most), Needed: int64(needed)}
	}
	return nil
}

// saturated is where sizes saturate. Hundreds of them can still be added.
const saturated = math.MaxInt64 >> 10

// Product multiplies sizes without overflowing. A negative one counts as having overflowed already.
func Product(factors ...int) int64 {
	product := uint64(1)
	for _, factor := range factors {
		high, low := bits.Mul64(product, uint64(factor))
		product = min(low, saturated)
		if high != 0 {
			product = saturated
		}
	}
	return int64(product)
}

// Sum adds two sizes without overflowing.
func Sum(a, b int64) int64 { return min(min(a, saturated)+min(b, saturated), saturated) }

// TensorBytes is the memory that a tensor of its own takes, as the element of a sequence.
func TensorBytes[D interface{ Size() int }](count int, dtype D) int64 {
	return Product(count, dtype.Size()) + int64(unsafe.Sizeof(header.Tensor{})) + 32
}

// MapBytes is roughly the memory that a map takes.
func MapBytes(entries int) int64 { return Product(entries, 48) + 256 }

// Memory is how large the process's heap may grow.
func Memory() int64 { return machine.Memory() }
