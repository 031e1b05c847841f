// Package limit gives graph.Limits their defaults, and counts memory against them before it is allocated:
// Go cannot recover from running out.
package limit

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/platform/machine"
	"github.com/ortgo/ortgo/tensor"
)

// deepest is the most that Limits.Depth may be, which keeps every recursion far from the end of the stack.
const deepest = 1000

// Resolve fills in the defaults, except that of FoldTime, which depends on the model.
func Resolve(l graph.Limits) (graph.Limits, error) {
	if min(l.Depth, l.Nodes, l.Rank) < 0 || min(l.LoadBytes, l.RunBytes, l.FoldBytes, l.ImagePixels) < 0 || l.FoldTime < 0 {
		return l, fmt.Errorf("no limit may be negative: %+v", l)
	}
	if l.Depth > deepest {
		return l, fmt.Errorf("the limit Depth is %d, but may be at most %d", l.Depth, deepest)
	}
	l.Depth, l.Nodes, l.Rank = cmp.Or(l.Depth, 100), cmp.Or(l.Nodes, 1_000_000), cmp.Or(l.Rank, 64)
	l.LoadBytes, l.RunBytes = cmp.Or(l.LoadBytes, Memory()), cmp.Or(l.RunBytes, Memory())
	l.FoldBytes, l.ImagePixels = cmp.Or(l.FoldBytes, max(l.LoadBytes/2, 1)), cmp.Or(l.ImagePixels, 1<<26)
	return l, nil
}

// Defaults returns the limits that hold if none is set.
func Defaults() graph.Limits {
	l, _ := Resolve(graph.Limits{}) // zeros are valid
	return l
}

// Check returns a *graph.LimitError if more is needed than the named limit allows.
func Check[T int | int64](name string, most, needed T) error {
	if needed > most {
		return &graph.LimitError{Limit: name, Max: int64(most), Needed: int64(needed)}
	}
	return nil
}

// huge is where sizes saturate. Hundreds of them can still be added.
const huge = math.MaxInt64 >> 10

// Product multiplies sizes without overflowing. A negative one counts as having overflowed already.
func Product(factors ...int) int64 {
	product := uint64(1)
	for _, factor := range factors {
		high, low := bits.Mul64(product, uint64(factor))
		product = min(low, huge)
		if high != 0 {
			product = huge
		}
	}
	return int64(product)
}

// Sum adds two sizes without overflowing.
func Sum(a, b int64) int64 { return min(min(a, huge)+min(b, huge), huge) }

// TensorBytes is the memory that a tensor of its own takes, as the element of a sequence.
func TensorBytes(count int, dtype tensor.DType) int64 {
	return Product(count, dtype.Size()) + int64(unsafe.Sizeof(tensor.Tensor{})) + 32
}

// MapBytes is roughly the memory that a map takes.
func MapBytes(entries int) int64 { return Product(entries, 48) + 256 }

// Memory is how large the process's heap may grow.
func Memory() int64 { return machine.Memory() }
