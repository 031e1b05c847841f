package serve

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOverlapLastsWhileCallsDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begun := 0
		c := overlap{begin: func() func() {
			begun++
			return func() { begun-- }
		}}
		for i, step := range []struct {
			calls int
			wait  time.Duration
			want  int
		}{{1, quietPeriod, 0}, {1, 0, 1}, {1, 5 * quietPeriod, 1}, {-2, quietPeriod / 2, 1}, {0, 2 * quietPeriod, 0}, {1, 0, 1}, {-2, 2 * quietPeriod, 0}} {
			c.add(step.calls)
			time.Sleep(step.wait)
			synctest.Wait()
			if begun != step.want {
				t.Fatalf("after step %d it has begun %d times more than it has ended", i, begun)
			}
		}
	})
}

func TestALastingOverlapIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := ""
		o := overlap{begin: func() func() {
			events += "("
			return func() { events += ")" }
		}}
		o.add(2)
		time.Sleep(2*renewEvery + quietPeriod)
		o.add(-2)
		time.Sleep(3 * quietPeriod)
		synctest.Wait()
		if events != "()()()" {
			t.Errorf("got %s", events)
		}
	})
}
