package limit

import (
	"math"
	"runtime"
	"runtime/metrics"
	"sync/atomic"

	"github.com/ortgo/ortgo/graph"
)

// A Budget counts the bytes that one load or one runner holds. It belongs to one goroutine.
type Budget struct {
	name       string
	most, held int64
	// unseen counts the bytes taken since the process as a whole was last looked at.
	unseen int64
	heap   [1]metrics.Sample
}

// lookEvery keeps the cost of looking at the process far below that of the memory.
const lookEvery = 8 << 20

// leastSeen makes many small requests lead to a look too, since their makers allocate more than they count.
const leastSeen = lookEvery / 512

// promised counts the bytes that budgets have granted, but that are not yet in the heap.
var promised atomic.Int64

// NewBudget returns an empty budget for the named limit.
func NewBudget(name string, most int64) *Budget {
	return &Budget{name: name, most: min(most, math.MaxInt/2, huge-1)}
}

// Held is the number of bytes taken and not given back.
func (b *Budget) Held() int64 { return b.held }

// Left is the number of bytes that the limit still allows.
func (b *Budget) Left() int64 { return b.most - b.held }

// Allows refuses what would be too large even if nothing else were held.
func (b *Budget) Allows(bytes int64) error { return Check(b.name, b.most, bytes) }

// Give returns bytes that are no longer held.
func (b *Budget) Give(bytes int64) { b.held -= bytes }

// Take counts bytes that are about to be allocated, or returns a *graph.LimitError.
func (b *Budget) Take(bytes int64) error { return b.Allocate(bytes, func() {}) }

// Allocate is Take with the allocation, so that concurrent callers cannot all be granted the same room.
func (b *Budget) Allocate(bytes int64, allocate func()) error {
	if bytes < 0 {
		bytes = huge // it has overflowed
	}
	if err := b.Allows(Sum(b.held, bytes)); err != nil {
		return err
	}
	b.unseen += max(bytes, leastSeen)
	if b.unseen >= lookEvery {
		b.unseen = 0
		promised.Add(bytes)
		defer promised.Add(-bytes)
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
		return &graph.LimitError{Limit: "Memory", Max: most, Needed: needed}
	}
	return nil
}

func (b *Budget) processNeeds() int64 {
	pending := promised.Load() // first, or what moves from here to the heap could be missed in both
	b.heap[0].Name = "/memory/classes/heap/objects:bytes"
	metrics.Read(b.heap[:])
	return pending + int64(b.heap[0].Value.Uint64())
}

// A Refusal is the panic that carries a *graph.LimitError out of code that returns no errors, as
// the planning of a kernel does. The runtime turns it back into the error.
type Refusal struct{ Err error }

// Must raises an error as a Refusal.
func Must(err error) {
	if err != nil {
		panic(Refusal{err})
	}
}

// Catch is deferred, to turn a Refusal into the function's error. Other panics pass.
func Catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case Refusal:
		*err = cause.Err
	default:
		panic(cause)
	}
}
