package pool

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Waking a parked goroutine costs tens of microseconds, so a waiter spins through the usual gap
// between two kernels. It yields now and then, so that spinning never starves other goroutines.
const (
	spinTime       = 300 * time.Microsecond
	checksPerYield = 1024
)

// sleeper lets one goroutine wait for a condition that others make true.
type sleeper struct {
	parked atomic.Bool
	alarm  chan struct{}
}

func newSleeper() sleeper { return sleeper{alarm: make(chan struct{}, 1)} }

func (s *sleeper) await(ready func() bool) {
	if spin(ready) {
		return
	}
	for start := time.Now(); time.Since(start) < spinTime; {
		runtime.Gosched()
		if spin(ready) {
			return
		}
	}
	for !ready() {
		s.parked.Store(true)
		// Whoever clears parked decides: if a waker did, its signal must be consumed.
		if !ready() || !s.parked.CompareAndSwap(true, false) {
			<-s.alarm
		}
	}
}

func spin(ready func() bool) bool {
	for range checksPerYield {
		if ready() {
			return true
		}
		pause()
	}
	return false
}

func (s *sleeper) wake() {
	if s.parked.Load() && s.parked.CompareAndSwap(true, false) {
		s.alarm <- struct{}{}
	}
}
