// Package pool runs the chunks of a kernel on worker goroutines that every session shares.
package pool

import (
	"context"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// Task is work that is cut into independent chunks.
type Task interface {
	// Do runs one chunk. No two concurrent calls get the same thread, which is below the team's size.
	Do(chunk, thread int)
}

// Team is one goroutine's handle on the pool. That goroutine works too, in thread 0.
type Team struct {
	// Limit, if set, is asked before memory is allocated for the team.
	Limit func(count, size int) error
	// refusal is Limit's error, until TakeRefusal.
	refusal error

	threads  []thread
	reserved [areas]int // bytes
	cancel   <-chan struct{}
	task     Task
	chunks   int
	ranges   rangeTask
	// labels, unless nil, has the pprof labels of the task.
	labels context.Context
	// counted is set by LimitPolls, and watching by that or by Watch.
	counted, watching bool
	pollsLeft         int64
	// begun is set from Begin until End.
	begun bool

	_          [aligned.Line]byte
	unfinished atomic.Int64
	failure    atomic.Pointer[Panic]
	caller     parker
	// parallel is set from a shared task until End.
	parallel atomic.Bool
	_        [aligned.Line]byte
}

// NewTeam returns a team that runs at most the given number of chunks at once.
func NewTeam(size int) *Team {
	size = min(max(size, 1), largestTeam)
	growPool(size - 1)
	return &Team{threads: make([]thread, size), caller: newParker()}
}

// Size is the number of threads.
func (t *Team) Size() int { return len(t.threads) }

// Begin starts a run, which End must end. The workers leave a processor to each run that shares its tasks.
func (t *Team) Begin() { t.begun = true }

// End says that no task is about to follow, so that the workers may park soon.
func (t *Team) End() {
	if t.parallel.Load() {
		t.parallel.Store(false)
		if t.begun {
			runs.Add(-1)
		}
	}
	t.begun = false
}

// Label gives workers the pprof labels in a context while they run chunks of the tasks that follow.
// Between tasks they have none. The caller's own are its own business.
func (t *Team) Label(labels context.Context) { t.labels = labels }

// Unlabel undoes Label.
func (t *Team) Unlabel() { t.labels = nil }

// DropTask drops the last task, and so all that it points to.
func (t *Team) DropTask() { t.task, t.ranges.work = nil, nil }

// Alone is for a caller that has work to share. It reports whether no worker is to be had, since other runs have all the processors.
func (t *Team) Alone() bool {
	if len(t.threads) == 1 {
		return true
	}
	if !t.parallel.Load() {
		t.parallel.Store(true)
		if t.begun {
			runs.Add(1)
		}
	}
	return len(availableWorkers()) == 0
}

// Run calls task.Do for every chunk and returns when all are done. It does not allocate, and a
// single chunk never leaves the caller. A panic in any chunk is raised again here, and so is
// ErrCancelled; the chunks that had not begun are then dropped. Tasks must not call Run.
func (t *Team) Run(task Task, chunks int) {
	// Alone, the chunks run in order: each prefetches for the next, and stealing would take them backwards.
	if chunks <= 1 || t.Alone() {
		for chunk := 0; chunk < chunks; chunk++ {
			t.Poll()
			task.Do(chunk, 0)
		}
		return
	}
	t.task, t.chunks = task, chunks
	t.unfinished.Store(int64(chunks))
	t.handOut(0, 0, chunks)
	t.work(0)
	finished := func() bool { return t.unfinished.Load() == 0 }
	if !spinUntil(finished, func(waited time.Duration) bool { return waited < spinDuringRun }) {
		t.caller.parkUntil(finished)
	}
	if t.failure.Load() == nil {
		return
	}
	if failure := t.failure.Swap(nil); failure != stopped {
		panic(failure)
	}
	panic(ErrCancelled)
}

// work runs chunks until none is left to claim. A worker that comes late may find the team's next
// task, which is as good: the task is read only after a claim, and cannot change until that chunk is counted.
func (t *Team) work(thread int) {
	var claimed int64
	defer func() {
		// Chunks are left uncounted only by a panic or runtime.Goexit.
		if claimed > 0 {
			t.fail(recover())
			t.count(claimed+t.dropAll(), thread)
		}
	}()
	own := &t.threads[thread]
	t.divide(thread)
	for i, victim := 0, thread; i < len(t.threads); i, victim = i+1, victim+1 {
		if victim == len(t.threads) {
			victim = 0
		}
		// In a large team, the search ends with the task. A worker whose own share has come goes back to that.
		if i > 0 && i%fanOut == 0 && (t.unfinished.Load() == 0 || own.hasUnclaimed()) {
			return
		}
		from := &t.threads[victim]
		for chunk, ok := from.claim(i != 0); ok; chunk, ok = from.claim(i != 0) {
			claimed++
			if claimed == 1 && t.labels != nil && thread != 0 {
				pprof.SetGoroutineLabels(t.labels)
			}
			t.Poll()
			t.task.Do(chunk, thread)
			if own.turn.over() {
				t.count(claimed, thread) // so that nobody waits for this thread meanwhile
				claimed = 0
				own.turn.giveWay()
			}
		}
		if claimed > 0 {
			t.count(claimed, thread)
			claimed = 0
		}
	}
}

func (t *Team) count(chunks int64, thread int) {
	if t.labels != nil && thread != 0 {
		dropLabels()
	}
	if t.unfinished.Add(-chunks) == 0 && thread != 0 {
		t.caller.wake()
	}
}

// Panic is what Run raises for a panic in a chunk that was shared out, whose stack would otherwise be lost.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprint(p.Value) }

// stopped is the failure of a task that was cancelled.
var stopped = &Panic{Value: ErrCancelled}

func (t *Team) fail(cause any) {
	failure := stopped
	if cause == nil {
		cause = "runtime.Goexit was called in a worker"
	}
	if cause != any(ErrCancelled) {
		failure = &Panic{cause, debug.Stack()}
	}
	t.failure.CompareAndSwap(nil, failure)
}
