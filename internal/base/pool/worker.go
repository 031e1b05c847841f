package pool

import (
	"context"
	"runtime/debug"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

type worker struct {
	claimed atomic.Bool
	team    atomic.Pointer[Team]
	thread  int // published by the store to team
	index   int // in the workerSet
	// alive is set while the worker has a goroutine.
	alive atomic.Bool
	// start is loop, bound once because a go statement would allocate to bind it.
	start func()
	parker
	_ [2 * aligned.Line]byte
}

// recruit sends a worker to one of the team's threads unless it has one, and reports false if none is idle.
// A team that has the pool to itself finds the same worker for a thread each time, at the first try.
func (t *Team) recruit(thread int, workers []*worker) bool {
	if !t.threads[thread].taken.CompareAndSwap(false, true) {
		return true
	}
	for i := range workers {
		if w := workers[(thread-1+i)%len(workers)]; !w.claimed.Load() && w.claimed.CompareAndSwap(false, true) {
			w.thread = thread
			w.team.Store(t)
			w.notify()
			return true
		}
	}
	t.threads[thread].taken.Store(false)
	return false
}

func (w *worker) notify() {
	if !w.alive.Load() && w.alive.CompareAndSwap(false, true) {
		go w.start()
	} else {
		w.wake()
	}
}

// await parks the worker until it is given a team, or reports that its goroutine must end.
func (w *worker) await(hasTeam func() bool) bool {
	for !hasTeam() {
		w.parkUntil(func() bool { return hasTeam() || references.Load() == 0 })
		if hasTeam() {
			break
		}
		// Whoever sets alive again serves a team that comes now: this goroutine, or a new one.
		w.alive.Store(false)
		if !hasTeam() || !w.alive.CompareAndSwap(false, true) {
			return false
		}
	}
	return true
}

func dropLabels() { pprof.SetGoroutineLabels(context.Background()) }

func (w *worker) loop() {
	dropLabels()                // a goroutine starts with those of whoever started it
	debug.SetPanicOnFault(true) // a task may read a mapped file that has been truncated
	var team *Team
	var thread int
	defer func() {
		// Without a team the worker has exited. With one, a task has called runtime.Goexit.
		if team != nil {
			team.threads[thread].taken.Store(false)
			w.claimed.Store(false)
			go w.start()
		}
	}()
	hasTeam := func() bool { return w.team.Load() != nil }
	awakeSince := time.Now()
	keepSpinning := func(waited time.Duration) bool {
		idle := min(max(time.Since(awakeSince)/spinShare, spinAfterRun), spinAfterLongWork)
		return team != nil && w.index < len(availableWorkers()) && (waited < idle || waited < spinDuringRun && team.parallel.Load())
	}
	for {
		if !spinUntil(hasTeam, keepSpinning) {
			team = nil
			if !w.await(hasTeam) {
				return
			}
			awakeSince = time.Now()
		}
		team = w.team.Swap(nil)
		thread = w.thread
		for again := true; again; again = w.rejoin(team, thread) {
			team.work(thread)
			w.claimed.Store(false)
			team.threads[thread].taken.Store(false)
		}
	}
}

// rejoin catches a task that began while the worker was leaving, when its thread still looked taken.
func (w *worker) rejoin(t *Team, thread int) bool {
	if !t.threads[thread].hasUnclaimed() || !t.threads[thread].taken.CompareAndSwap(false, true) {
		return false
	}
	if !w.claimed.CompareAndSwap(false, true) {
		t.threads[thread].taken.Store(false)
		return false
	}
	return true
}
