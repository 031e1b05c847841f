package pool

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Waking a parked goroutine costs tens of microseconds, so a worker spins through the gaps between
// the kernels of a run, and briefly after it. It yields often, so that spinning starves no other goroutine,
// nor the thread that it waits for, if a busy machine has put both on one core.
const (
	spinDuringRun = 10 * time.Millisecond
	spinAfterRun  = 500 * time.Microsecond
	// A thread that wakes may share the caller's core for milliseconds. So a worker that has been awake for
	// long spins through a longer gap, such as that between two requests, though for no more than a share of that time.
	spinAfterLongWork, spinShare = 3 * time.Millisecond, 8

	checksPerYield = 1024
)

// spinUntil waits for a condition, until keepSpinning turns false for the time waited.
func spinUntil(ready func() bool, keepSpinning func(waited time.Duration) bool) bool {
	var start time.Time
	for {
		for range checksPerYield {
			if ready() {
				return true
			}
			pause()
		}
		if start.IsZero() {
			start = time.Now()
		} else if !keepSpinning(time.Since(start)) {
			return false
		}
		// With spare processors no goroutine waits for this one, and yielding would wake a thread each time.
		if spare.Load() == 0 {
			runtime.Gosched()
		}
		yieldCore()
	}
}

// parker parks one goroutine until others make a condition true.
type parker struct {
	parked atomic.Bool
	wakeup chan struct{}
}

func newParker() parker { return parker{wakeup: make(chan struct{}, 1)} }

func (s *parker) parkUntil(ready func() bool) {
	for !ready() {
		s.parked.Store(true)
		// Whoever clears parked decides: if a waker did, its signal must be consumed.
		if !ready() || !s.parked.CompareAndSwap(true, false) {
			<-s.wakeup
		}
	}
}

func (s *parker) wake() {
	if s.parked.Load() && s.parked.CompareAndSwap(true, false) {
		s.wakeup <- struct{}{}
	}
}
