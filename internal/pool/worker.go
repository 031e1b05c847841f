package pool

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ortgo/ortgo/internal/aligned"
)

type worker struct {
	claimed atomic.Bool
	team    atomic.Pointer[Team]
	seat    int // published by the store to team
	sleeper
	_ [2 * aligned.Line]byte
}

var (
	hiring  sync.Mutex
	workers atomic.Pointer[[]*worker]
)

// hire grows the pool to the given size, leaving one processor for the caller.
func hire(count int) {
	if count == 0 {
		return
	}
	count = min(count, max(runtime.GOMAXPROCS(0)-1, 1))
	hiring.Lock()
	defer hiring.Unlock()
	var all []*worker
	if hired := workers.Load(); hired != nil {
		all = append(all, *hired...)
	}
	for len(all) < count {
		w := &worker{sleeper: newSleeper()}
		all = append(all, w)
		go w.serve()
	}
	workers.Store(&all)
}

// recruit sends idle workers to the team's empty seats below the given one. It waits for nobody:
// the caller does whatever no worker does.
func recruit(t *Team, seats int) {
	idle := *workers.Load()
	for seat := 1; seat < seats; seat++ {
		if !t.seats[seat].taken.CompareAndSwap(false, true) {
			continue
		}
		for len(idle) > 0 && !idle[0].claimed.CompareAndSwap(false, true) {
			idle = idle[1:]
		}
		if len(idle) == 0 {
			t.seats[seat].taken.Store(false)
			return
		}
		idle[0].seat = seat
		idle[0].team.Store(t)
		idle[0].wake()
		idle = idle[1:]
	}
}

func (w *worker) serve() {
	debug.SetPanicOnFault(true) // a task may read a mapped file that has been truncated
	var team *Team
	called := func() bool { return w.team.Load() != nil }
	patient := func(waited time.Duration) bool {
		return team != nil && (waited < spinAfterRun || waited < spinDuringRun && team.engaged.Load())
	}
	for {
		if !spinUntil(called, patient) {
			team = nil
			w.parkUntil(called)
		}
		team = w.team.Swap(nil)
		seat := w.seat
		for again := true; again; again = w.rejoin(team, seat) {
			team.work(seat)
			w.claimed.Store(false)
			team.seats[seat].taken.Store(false)
		}
	}
}

// rejoin catches a task that began while the worker was leaving, when its seat still looked taken.
func (w *worker) rejoin(t *Team, seat int) bool {
	if !t.hasUnclaimed() || !t.seats[seat].taken.CompareAndSwap(false, true) {
		return false
	}
	if !w.claimed.CompareAndSwap(false, true) {
		t.seats[seat].taken.Store(false)
		return false
	}
	return true
}
