package pool

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// The areas of memory. Each thread has its own of all but the shared one.
const (
	localArea = iota
	packingArea
	sharedArea
	areas
)

// Reserve makes every thread's Local memory at least this large. Call it when planning, not from a task.
// If Limit refuses, the team keeps the error for TakeRefusal, so that planners need not pass it up.
func (t *Team) Reserve(bytes int) { t.reserve(localArea, bytes) }

// ReservePacking is Reserve for the Packing memory.
func (t *Team) ReservePacking(bytes int) { t.reserve(packingArea, bytes) }

// ReserveShared is Reserve for the Shared memory.
func (t *Team) ReserveShared(bytes int) { t.reserve(sharedArea, bytes) }

func (t *Team) reserve(area, bytes int) {
	old := t.reserved[area]
	if bytes <= old {
		return
	}
	bytes = max(bytes, old+min(old/2, 1<<20))
	threads := t.threads
	if area == sharedArea {
		threads = threads[:1]
	}
	if t.CheckAllocation(len(threads), bytes-old) != nil {
		return
	}
	t.reserved[area] = bytes
	for i := range threads {
		threads[i].memory[area] = aligned.Make[byte](bytes)
	}
}

// CheckAllocation asks Limit for so many things of a size, which are then kept.
// After one refusal it refuses everything, until TakeRefusal.
func (t *Team) CheckAllocation(count, size int) error {
	if t.Limit != nil && t.refusal == nil {
		t.refusal = t.Limit(count, size)
	}
	return t.refusal
}

// TakeRefusal returns and clears the error with which Limit refused memory, if it has. A plan made meanwhile must not run.
func (t *Team) TakeRefusal() error {
	err := t.refusal
	t.refusal = nil
	return err
}

// Local is a thread's own aligned memory. Its contents last only for one task.
// Work that was planned as it ran, and was refused that memory, ends here as if it were cancelled.
func (t *Team) Local(thread int) unsafe.Pointer { return t.area(localArea, thread) }

// Packing is a second Local, in which a matrix product repacks its operands while its caller uses the first.
func (t *Team) Packing(thread int) unsafe.Pointer { return t.area(packingArea, thread) }

// Shared is memory in which one task of a matrix product leaves its results for the next.
func (t *Team) Shared() unsafe.Pointer { return t.area(sharedArea, 0) }

func (t *Team) area(area, thread int) unsafe.Pointer {
	if t.refusal != nil {
		panic(ErrCancelled)
	}
	return unsafe.Pointer(unsafe.SliceData(t.threads[thread].memory[area]))
}
