package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEachThreadServesFewOthers(t *testing.T) {
	for threads, most := range map[int]int{2: 1, 8: 7, 16: 8, 64: 14, 100: 15, largestTeam: mostChildren} {
		parents := make([]int, threads)
		for thread := range threads {
			served := 0
			for child := range children(thread, threads) {
				parents[child]++
				served++
			}
			if served > most {
				t.Errorf("thread %d of %d serves %d others, want at most %d", thread, threads, served, most)
			}
		}
		for thread, count := range parents {
			if count != min(thread, 1) {
				t.Errorf("thread %d of %d is served by %d", thread, threads, count)
			}
		}
	}
}

// withProcessors makes the pool as large as on another machine.
func withProcessors(t *testing.T, count int) {
	before := runtime.GOMAXPROCS(count)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(before)
		waitForWorkers(t, "ended", func(w *worker) bool { return !w.alive.Load() })
		allWorkers.Store(nil)
		growPool(1)
	})
}

func TestEveryThreadOfALargeTeamGetsAWorkerAndItsOwnChunk(t *testing.T) {
	for _, size := range []int{16, 64} {
		withProcessors(t, size)
		var all sync.WaitGroup
		all.Add(size)
		team := NewTeam(size)
		waitForWorkers(t, "become idle", func(w *worker) bool { return !w.claimed.Load() })
		team.Run(taskFunc(func(chunk, thread int) {
			if chunk != thread {
				t.Errorf("thread %d of %d has chunk %d", thread, size, chunk)
			}
			all.Done()
			all.Wait()
		}), size)
		team.End()
	}
}

func TestALargeTeamLosesNoChunk(t *testing.T) {
	withProcessors(t, 24)
	team := NewTeam(70)
	for round := range 400 {
		runs, failing := make([]atomic.Int32, 2+round%300), round%7 == 0
		cause := panicOf(func() {
			team.Run(taskFunc(func(chunk, _ int) {
				runs[chunk].Add(1)
				runtime.Gosched()
				if failing && chunk == len(runs)/2 {
					panic("broken")
				}
			}), len(runs))
		})
		if (cause != nil) != failing {
			t.Fatalf("round %d ended with %v", round, cause)
		}
		for chunk := range runs {
			if count := runs[chunk].Load(); count > 1 || count == 0 && !failing {
				t.Fatalf("chunk %d of %d ran %d times", chunk, len(runs), count)
			}
		}
	}
	team.End()
}
