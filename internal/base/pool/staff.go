package pool

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// A staff is the pool as of the last hiring. It does not change.
type staff struct {
	workers    []*worker
	processors int
}

var (
	hiring sync.Mutex
	hired  atomic.Pointer[staff]
	// holders counts the calls of Retain that have not been released.
	holders atomic.Int64
	// spare is the part of GOMAXPROCS that stands for no processor.
	spare atomic.Int64
	// runs counts the teams between Begin and Rest that have shared a task.
	runs struct {
		_ [aligned.Line]byte
		atomic.Int64
		_ [aligned.Line]byte
	}
)

// hire grows the pool to the given size, leaving one processor for the caller.
// A worker gets its goroutine when it is first called.
func hire(count int) {
	if count == 0 {
		return
	}
	hiring.Lock()
	defer hiring.Unlock()
	next := &staff{processors: max(runtime.GOMAXPROCS(0)-int(spare.Load()), 2)}
	if last := hired.Load(); last != nil {
		next.workers = append(next.workers, last.workers...)
	}
	for len(next.workers) < min(count, next.processors-1) {
		w := &worker{rank: len(next.workers), sleeper: newSleeper()}
		w.start = w.serve
		next.workers = append(next.workers, w)
	}
	hired.Store(next)
}

// AddSpare raises GOMAXPROCS without the pool taking that for more processors. A goroutine that becomes
// ready waits 10 ms for Go to interrupt a run, whereas the system at once makes room for a thread that wakes.
func AddSpare(count int) (undo func()) {
	add := func(count int) {
		hiring.Lock()
		defer hiring.Unlock()
		spare.Add(int64(count))
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + count)
	}
	add(count)
	return func() { add(-count) }
}

// onDuty returns the workers for which the callers leave a processor. Any more would only take turns with them.
func onDuty() []*worker {
	s := hired.Load()
	return s.workers[:min(max(s.processors-int(runs.Load()), 0), len(s.workers))]
}

// Retain keeps idle workers parked, so that calling them allocates nothing, until release is first called.
// While nobody holds the pool, the goroutine of an idle worker ends.
func Retain() (release func()) {
	holders.Add(1)
	return sync.OnceFunc(func() {
		if holders.Add(-1) > 0 {
			return
		}
		if s := hired.Load(); s != nil {
			for _, w := range s.workers {
				w.wake()
			}
		}
	})
}
