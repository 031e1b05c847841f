// Package polled allocates, copies and locks in ways that a cancelled run can leave. Every team may be nil.
package polled

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

const (
	// largeBytes take a millisecond or two to clear, if their pages have gone back to the system.
	largeBytes = 2 << 20
	piece      = 1 << 16 // elements
	interval   = 500 * time.Microsecond
)

// An Allocation is a large one that may be under way. Go clears memory that it reuses, and cannot be stopped
// meanwhile, so another goroutine does that. What a cancelled run started is left for the next:
// allocations do not pile up, and runs with short deadlines still get warm. The zero value is usable.
type Allocation struct{ pending chan result }

type result struct {
	bytes   int
	memory  []byte
	failure any // a panic, which must reach the run and not end the process
}

func allocate(to chan<- result, bytes int) {
	d := result{bytes: bytes}
	defer func() {
		d.failure = recover()
		to <- d
	}()
	d.memory = aligned.Make[byte](bytes)
}

// Make is aligned.Make.
func Make[T any](team *pool.Team, a *Allocation, n int) []T {
	bytes := n * int(unsafe.Sizeof(*new(T)))
	if a.pending == nil && (bytes < largeBytes || !team.Cancellable()) {
		return aligned.Make[T](n)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(a.wait(team, bytes)))), n)
}

func (a *Allocation) wait(team *pool.Team, bytes int) []byte {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		if a.pending == nil {
			team.Poll()
			a.pending = make(chan result, 1)
			go allocate(a.pending, bytes)
		}
		select {
		case d := <-a.pending:
			a.pending = nil
			if d.bytes != bytes {
				continue
			}
			if d.failure != nil {
				panic(d.failure)
			}
			return d.memory
		case <-tick.C:
			team.Poll()
		}
	}
}

// Sized returns n elements of any value, in the memory of s if that is large enough. T must hold no pointers.
func Sized[T any](team *pool.Team, a *Allocation, s []T, n int) []T {
	if n <= cap(s) || n*int(unsafe.Sizeof(s[0])) < largeBytes {
		return slices.Grow(s[:0], n)[:n]
	}
	return Make[T](team, a, max(n, cap(s)+cap(s)/4))[:n]
}

// Copy is copy, for slices that do not overlap.
func Copy[T any](team *pool.Team, dst, src []T) int {
	done := 0
	for ; min(len(dst), len(src))-done > piece; done += piece {
		team.Poll()
		copy(dst[done:done+piece], src[done:])
	}
	return done + copy(dst[done:], src[done:])
}

// Clear is clear.
func Clear[T any](team *pool.Team, s []T) {
	for ; len(s) > piece; s = s[piece:] {
		team.Poll()
		clear(s[:piece])
	}
	clear(s)
}

// Lock takes a mutex that another run may hold for long.
func Lock(team *pool.Team, m *sync.Mutex) {
	if !team.Cancellable() {
		m.Lock()
		return
	}
	const briefTries = 100
	for tries := 0; !m.TryLock(); tries++ {
		team.Poll()
		if tries < briefTries {
			runtime.Gosched()
		} else {
			time.Sleep(interval)
		}
	}
}
