package serve

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCrowdLastsWhileCallsOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begun := 0
		c := crowd{begin: func() func() {
			begun++
			return func() { begun-- }
		}}
		for i, step := range []struct {
			calls int
			wait  time.Duration
			want  int
		}{{1, calm, 0}, {1, 0, 1}, {1, 5 * calm, 1}, {-2, calm / 2, 1}, {0, 2 * calm, 0}, {1, 0, 1}, {-2, 2 * calm, 0}} {
			c.add(step.calls)
			time.Sleep(step.wait)
			if synctest.Wait(); begun != step.want {
				t.Fatalf("after step %d it has begun %d times more than it has ended", i, begun)
			}
		}
	})
}
