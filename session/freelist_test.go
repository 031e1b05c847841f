package session

import (
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestIdleRunnersDwindleToOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l freeList
		after := func(wait time.Duration, want int) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			idle := 0
			for i := range l.shards {
				if l.shards[i].runner.Load() != nil {
					idle++
				}
			}
			if idle != want || l.sweepDue.Load() != (want > 1) {
				t.Fatalf("%d runners are idle, want %d; a sweep is due: %v", idle, want, l.sweepDue.Load())
			}
		}
		for range 2 {
			for start := range shardCount + 10 {
				l.put(&Runner{}, start%shardCount)
			}
			after(0, shardCount)
			after(sweepEvery, min(goruntime.GOMAXPROCS(0), shardCount))
			after(sweepEvery, 1)
			after(time.Hour, 1)
		}
	})
}
