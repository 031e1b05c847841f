package pool

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type taskFunc func(chunk, thread int)

func (f taskFunc) Do(chunk, thread int) { f(chunk, thread) }

type marker []int

func (m marker) DoRange(first, end, _ int) {
	for i := first; i < end; i++ {
		m[i]++
	}
}

func TestEveryChunkRunsOnceInItsOwnThread(t *testing.T) {
	var callers sync.WaitGroup
	for _, threads := range []int{1, 2, 3, 4, 9, 16, 70} {
		callers.Go(func() {
			team := NewTeam(threads)
			occupied := make([]atomic.Bool, threads)
			for round := range 2000 {
				runs := make([]int, round%(23+2*threads))
				team.Run(taskFunc(func(chunk, thread int) {
					if occupied[thread].Swap(true) {
						t.Errorf("thread %d is shared", thread)
					}
					runs[chunk]++
					occupied[thread].Store(false)
				}), len(runs))
				for chunk, count := range runs {
					if count != 1 {
						t.Errorf("chunk %d of %d ran %d times", chunk, len(runs), count)
					}
				}
			}
		})
	}
	callers.Wait()
}

func TestParkedWorkerAndCallerWake(t *testing.T) {
	team := NewTeam(2)
	for range 3 {
		// A worker that is still leaving another task would not be dispatched.
		for slices.ContainsFunc(allWorkers.Load().workers, func(w *worker) bool { return w.claimed.Load() || w.alive.Load() && !w.parked.Load() }) {
			time.Sleep(time.Millisecond)
		}
		var both sync.WaitGroup
		both.Add(2)
		var finished atomic.Int32
		team.Run(taskFunc(func(_, thread int) {
			both.Done()
			both.Wait()
			time.Sleep(time.Duration(thread) * 2 * spinDuringRun)
			finished.Add(1)
		}), 2)
		if finished.Load() != 2 {
			t.Fatal("Run returned before its chunks")
		}
	}
}

func TestPanicReachesTheCallerAndTheTeamSurvives(t *testing.T) {
	team := NewTeam(2)
	func() {
		defer func() {
			if cause, _ := recover().(*Panic); cause == nil || cause.Value != "broken" {
				t.Errorf("recovered %v", cause)
			}
		}()
		team.Run(taskFunc(func(int, int) { panic("broken") }), 8)
	}()
	var ran atomic.Int32
	team.Run(taskFunc(func(int, int) { ran.Add(1) }), 8)
	if ran.Load() != 8 {
		t.Errorf("%d of 8 chunks ran", ran.Load())
	}
}

func TestCancelSkipsChunks(t *testing.T) {
	cancel := make(chan struct{})
	close(cancel)
	for threads := 1; threads <= 2; threads++ {
		team := NewTeam(threads)
		team.Watch(cancel)
		if cause := panicOf(func() { team.Run(taskFunc(func(int, int) { t.Error("a chunk ran") }), 1<<30) }); cause != any(ErrCancelled) {
			t.Errorf("recovered %v", cause)
		}
	}
}

func panicOf(do func()) (cause any) {
	defer func() { cause = recover() }()
	do()
	return nil
}

func TestPollLeavesAnEndlessChunk(t *testing.T) {
	for threads := 1; threads <= 2; threads++ {
		team, cancel := NewTeam(threads), make(chan struct{})
		team.Watch(cancel)
		endless := taskFunc(func(chunk, _ int) {
			if chunk == 0 {
				close(cancel)
			}
			for meter := team.Meter(); ; {
				meter.Advance(1)
			}
		})
		if cause := panicOf(func() { team.Run(endless, 8) }); cause != any(ErrCancelled) {
			t.Errorf("recovered %v", cause)
		}
	}
}

func TestWorkerThatPanicsOrExitsFailsOneTaskAndComesBack(t *testing.T) {
	team := NewTeam(2)
	for _, leave := range []func(){runtime.Goexit, func() { panic("broken") }, runtime.Goexit, runtime.Goexit} {
		var cause any
		// The caller does all the chunks if the worker is slow to come.
		for cause == nil {
			cause = panicOf(func() {
				team.Run(taskFunc(func(_, thread int) {
					runtime.Gosched()
					if thread != 0 {
						leave()
					}
				}), 64)
			})
		}
		if p, ok := cause.(*Panic); !ok || !bytes.Contains(p.Stack, []byte("loop")) {
			t.Fatalf("recovered %v", cause)
		}
	}
}

func TestSplitCoversEveryItem(t *testing.T) {
	team := NewTeam(3)
	for _, items := range []int{0, 1, 7, 1000} {
		for _, cost := range []float64{0, 1e4, 1e9} {
			marks := make(marker, items)
			team.Split(marks, items, cost)
			for i, count := range marks {
				if count != 1 {
					t.Fatalf("item %d of %d ran %d times", i, items, count)
				}
			}
		}
	}
}

func BenchmarkHandOver(b *testing.B) {
	team := NewTeam(2)
	task := taskFunc(func(int, int) {})
	for b.Loop() {
		team.Run(task, 2)
	}
}
