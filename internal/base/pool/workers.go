package pool

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// A workerSet is a snapshot of the pool. It does not change: growPool makes a new one.
type workerSet struct {
	workers    []*worker
	processors int
}

var (
	poolLock   sync.Mutex
	allWorkers atomic.Pointer[workerSet]
	// references counts the calls of Retain that have not been released.
	references atomic.Int64
	// spare is the part of GOMAXPROCS that stands for no processor.
	spare atomic.Int64
	// occupied counts the calls of Occupy that have not been released.
	occupied atomic.Int64
	// runs counts the teams between Begin and End that have shared a task.
	runs struct {
		_ [aligned.Line]byte
		atomic.Int64
		_ [aligned.Line]byte
	}
)

// growPool grows the pool to the given size, leaving one processor for the caller.
// A worker gets its goroutine when it is first called.
func growPool(count int) {
	if count == 0 {
		return
	}
	poolLock.Lock()
	defer poolLock.Unlock()
	next := &workerSet{processors: max(runtime.GOMAXPROCS(0)-int(spare.Load()), 2)}
	if last := allWorkers.Load(); last != nil {
		next.workers = append(next.workers, last.workers...)
	}
	for len(next.workers) < min(count, next.processors-1) {
		w := &worker{index: len(next.workers), parker: newParker()}
		w.start = w.loop
		next.workers = append(next.workers, w)
	}
	allWorkers.Store(next)
}

// AddSpare raises GOMAXPROCS without the pool taking that for more processors. A goroutine that becomes
// ready waits 10 ms for Go to interrupt a run, whereas the system at once makes room for a thread that wakes.
func AddSpare(count int) (undo func()) {
	add := func(count int) {
		poolLock.Lock()
		defer poolLock.Unlock()
		spare.Add(int64(count))
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + count)
	}
	add(count)
	return func() { add(-count) }
}

// Occupy leaves a processor to a goroutine that makes one run after another. Otherwise each gap between
// its runs would call a worker, which then spins in its way.
func Occupy() (release func()) {
	occupied.Add(1)
	return func() { occupied.Add(-1) }
}

// availableWorkers returns the workers for which the callers leave a processor. Any more would only take turns with them.
func availableWorkers() []*worker {
	s := allWorkers.Load()
	return s.workers[:min(max(s.processors-int(max(runs.Load(), occupied.Load())), 0), len(s.workers))]
}

// Retain keeps idle workers parked, so that calling them allocates nothing, until release is first called.
// While nobody retains the pool, the goroutine of an idle worker ends.
func Retain() (release func()) {
	references.Add(1)
	return sync.OnceFunc(func() {
		if references.Add(-1) > 0 {
			return
		}
		if s := allWorkers.Load(); s != nil {
			for _, w := range s.workers {
				w.wake()
			}
		}
	})
}
