package limit

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
)

// A Budget counts the bytes that one load or one runner holds. It belongs to one goroutine.
type Budget struct {
	name       string
	most, held int64
	// unchecked counts the bytes taken since the process as a whole was last checked.
	unchecked int64
	heap      [1]metrics.Sample
}

// checkEvery keeps the cost of checking the process far below that of the memory.
const checkEvery = 8 << 20

// leastCounted makes many small requests lead to a check too, since their makers allocate more than they count.
const leastCounted = checkEvery / 512

// pending counts the bytes that budgets have granted, but that are not yet in the heap.
var pending atomic.Int64

// NewBudget returns an empty budget for the named limit.
func NewBudget(name string, most int64) *Budget {
	return &Budget{name: name, most: min(most, math.MaxInt/2, saturated-1)}
}

// Held is the number of bytes taken and not given back.
func (b *Budget) Held() int64 { return b.held }

// Left is the number of bytes that the limit still allows.
func (b *Budget) Left() int64 { return b.most - b.held }

// Allows refuses what would be too large even if nothing else were held.
func (b *Budget) Allows(bytes int64) error { return Check(b.name, b.most, bytes) }

// Give returns bytes that are no longer held.
func (b *Budget) Give(bytes int64) { b.held -= bytes }

// Take counts bytes that are about to be allocated, or returns an *Error.
func (b *Budget) Take(bytes int64) error { return b.Allocate(bytes, func() {}) }

// Allocate is Take with the allocation, so that concurrent callers cannot all be granted the same room.
func (b *Budget) Allocate(bytes int64, allocate func()) error {
	if bytes < 0 {
		bytes = saturated // it has overflowed
	}
	if err := b.Allows(Sum(b.held, bytes)); err != nil {
		return err
	}
	b.unchecked += max(bytes, leastCounted)
	if b.unchecked >= checkEvery {
		b.unchecked = 0
		pending.Add(bytes)
		defer pending.Add(-bytes)
		if err := b.checkProcess(); err != nil {
			return err
		}
	}
	b.held += bytes
	allocate()
	return nil
}

// checkProcess sees what no budget can: other runs, other sessions, the program's own memory, and garbage.
// A limit above the machine's memory is taken as knowing better.
func (b *Budget) checkProcess() error {
	most := max(Memory(), b.most)
	if b.processNeeds() <= most {
		return nil
	}
	runtime.GC()
	if needed := b.processNeeds(); needed > most {
		return &Error{Limit: "Memory", Max: most, Needed: needed}
	}
	return nil
}

func (b *Budget) processNeeds() int64 {
	granted := pending.Load() // first, or what moves from here to the heap could be missed in both
	b.heap[0].Name = "/memory/classes/heap/objects:bytes"
	metrics.Read(b.heap[:])
	return granted + int64(b.heap[0].Value.Uint64())
}
