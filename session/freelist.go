package session

import (
	goruntime "runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	shardBits  = 8
	shardCount = 1 << shardBits
	// sweepEvery is long enough that making a runner again, in some milliseconds, costs next to nothing.
	sweepEvery = 10 * time.Second
)

// freeList keeps idle runners, without a lock. Unlike a sync.Pool it survives garbage collection.
// Each goroutine starts looking at a shard of its own, so that concurrent callers share no cache
// line and each tends to get back the runner whose memory is in its core's cache.
// A stack under a mutex is slower already with two callers; see BenchmarkTinySessionRun.
type freeList struct {
	shards [shardCount]struct {
		runner atomic.Pointer[Runner]
		// used is set if a runner was put here since the last sweep.
		used atomic.Bool
		_    [52]byte
	}
	sweepDue atomic.Bool
	timer    atomic.Pointer[time.Timer]
}

// take returns an idle runner for the given outputs, or nil, and the calling goroutine's shard.
func (l *freeList) take(wanted []int) (r *Runner, start int) {
	// Goroutines have no identity, but their stacks do. Any shard would be correct.
	var onStack byte
	start = int(uint64(uintptr(unsafe.Pointer(&onStack))>>10) * 0x9e3779b97f4a7c15 >> (64 - shardBits))
	for i := range shardCount {
		shard := &l.shards[(start+i)%shardCount].runner
		if r := shard.Load(); r != nil && r.computes(wanted) && shard.CompareAndSwap(r, nil) {
			return r, start
		}
	}
	return nil, start
}

func (r *Runner) computes(wanted []int) bool {
	return (r.wanted == nil) == (wanted == nil) && slices.Equal(r.wanted, wanted)
}

// put makes a runner idle. If all shards are full it displaces another.
func (l *freeList) put(r *Runner, start int) {
	defer l.sweepLater()
	for i := range shardCount {
		if shard := &l.shards[(start+i)%shardCount]; shard.runner.Load() == nil && shard.runner.CompareAndSwap(nil, r) {
			if !shard.used.Load() {
				shard.used.Store(true)
			}
			return
		}
	}
	_ = l.shards[start].runner.Swap(r).Close() // an error must not fail the caller's own run
}

func (l *freeList) sweepLater() {
	if !l.sweepDue.Load() && l.sweepDue.CompareAndSwap(false, true) {
		l.timer.Store(time.AfterFunc(sweepEvery, l.sweep))
	}
}

// sweep gives back the memory of a burst of calls. It keeps one runner, and as many more of those
// in recent use as there are processors to run them. With one left and no calls, the sweeps stop.
func (l *freeList) sweep() {
	l.sweepDue.Store(false)
	kept, most := 0, goruntime.GOMAXPROCS(0)
	for i := range l.shards {
		shard := &l.shards[i]
		switch r, used := shard.runner.Load(), shard.used.Swap(false); {
		case r == nil:
		case kept == 0 || used && kept < most:
			kept++
		case shard.runner.CompareAndSwap(r, nil):
			_ = r.Close() // there is no caller to tell
		}
	}
	if kept > 1 {
		l.sweepLater()
	}
}

func (l *freeList) clear() {
	for i := range l.shards {
		l.shards[i].runner.Store(nil)
	}
	if timer := l.timer.Swap(nil); timer != nil {
		timer.Stop()
	}
}
