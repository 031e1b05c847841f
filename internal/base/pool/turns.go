package pool

import (
	"runtime"
	"time"
)

// While a run keeps every processor busy, the program's timers, its other goroutines and the collector would each wait
// up to 10 ms for Go to interrupt a thread, and then the whole team would wait for the chunk that was interrupted.
// So threads give way by themselves, between chunks.
const (
	shortestTurn = 250 * time.Microsecond
	longestTurn  = 8 * time.Millisecond
	// chunksPerLook makes reading the clock a negligible part of the smallest chunks.
	chunksPerLook = 4
)

var epoch = time.Now()

// A turn is the time for which a goroutine keeps its processor.
type turn struct {
	end    time.Duration // since epoch
	chunks uint
}

// over counts a chunk, and reports whether it is time to give way.
func (t *turn) over() bool {
	t.chunks++
	return t.chunks%chunksPerLook == 0 && fillsProcessors() && time.Since(epoch) > t.end
}

// giveWay lets others run. The next turn is as long as they took, so that goroutines which never give way cannot starve a run.
func (t *turn) giveWay() {
	start := time.Since(epoch)
	runtime.Gosched()
	now := time.Since(epoch)
	t.end = now + min(max(now-start, shortestTurn), longestTurn)
}

// fillsProcessors reports whether it is the workers that leave the program no processor.
func fillsProcessors() bool {
	s := allWorkers.Load()
	free := s.processors - int(runs.Load())
	return free > 0 && len(s.workers) >= free && spare.Load() == 0
}
