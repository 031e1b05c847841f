package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/progress"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func TestQuantiles(t *testing.T) {
	for _, unit := range []time.Duration{1, 7, time.Microsecond, 3 * time.Millisecond, time.Hour} {
		h := new(histogram)
		for i := range time.Duration(1000) {
			h.add((1000 - i) * unit)
		}
		for q, units := range map[float64]time.Duration{0: 1, 0.5: 500, 0.9: 900, 0.99: 990, 1: 1000} {
			if got, want := h.quantile(q), units*unit; (got - want).Abs() > want/2048 {
				t.Errorf("quantile %v of 1000 steps of %v is %v, want %v", q, unit, got, want)
			}
		}
	}
	h := new(histogram)
	h.add(math.MaxInt64)
	if h.quantile(1) < math.MaxInt64/1024*1023 {
		t.Error("the longest duration became", h.quantile(1))
	}
}

func TestMergeAndReset(t *testing.T) {
	a, b := new(histogram), new(histogram)
	a.add(1000)
	b.add(10)
	b.add(1990)
	a.merge(b)
	b.reset()
	b.add(2000)
	got := fmt.Sprint(a.quantile(0), a.quantile(0.5), a.quantile(1), a.mean(), b.quantile(0), b.counts[10])
	if want := "10ns 1µs 1.99µs 0.001 2µs 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRankLeavesOutEarlierRuns(t *testing.T) {
	step := func(node, op string, n int64) session.Timing {
		return session.Timing{Node: node, Op: op, Total: time.Duration(n) * time.Millisecond, FLOPs: 10 * n, Bytes: 100 * n}
	}
	before := []session.Timing{step("a", "Add", 100), step("c", "Add", 1)}
	after := []session.Timing{step("a", "Add", 104), step("b", "Mul", 8), step("c", "Add", 7)}
	after[1].Via = "Slice"
	const want = "[{Add 2 {5 50 500} []} {Mul via Slice 1 {4 40 400} []}] [{b Mul via Slice  {4 40 400}} {c Add  {3 30 300}} {a Add  {2 20 200}}]"
	if got := fmt.Sprint(rank(before, after, 2)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCallerAllocatesNothing(t *testing.T) {
	c := &caller{run: func(context.Context) error { return nil }, rounds: make([]Round, 0, maxRounds)}
	p := phase{"timing", time.Millisecond, minRounds, progress.On(io.Discard, 60)}
	ctx := t.Context()
	if n := allocs.Count(func() { c.rounds = c.rounds[:0]; _ = c.work(ctx, ctx, time.Now(), p) }); n != 0 || c.all.total == 0 {
		t.Errorf("%v allocations in %d runs", n, c.all.total)
	}
}

// The bubble's clock moves only by the sleeps, so every figure is exact.
func TestCrew(t *testing.T) {
	failure := errors.New("failure")
	for _, c := range []struct {
		name             string
		latencies        []time.Duration
		failAt, cancelAt int64
		want             string
	}{
		{name: "one", latencies: []time.Duration{10}, want: "100 runs in 1s, 10 rounds, p50 10, p99 10, <nil>"},
		{name: "two", latencies: []time.Duration{10, 20}, want: "150 runs in 1s, 10 rounds, p50 10, p99 20, <nil>"},
		{name: "slow", latencies: []time.Duration{200}, want: "5 runs in 1s, 5 rounds, p50 200, p99 200, <nil>"},
		{name: "slowest", latencies: []time.Duration{900}, want: "3 runs in 2.7s, 3 rounds, p50 900, p99 900, <nil>"},
		{name: "cancelled", latencies: []time.Duration{10}, cancelAt: 25, want: "30 runs in 300ms, 3 rounds, p50 10, p99 10, context canceled"},
		{name: "failure stops all", latencies: []time.Duration{10, 150}, failAt: 1, want: "20 runs in 200ms, 2 rounds, p50 10, p99 10, failure"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var callers callerGroup
			for i, latency := range c.latencies {
				var calls int64
				callers = append(callers, &caller{run: func(context.Context) error {
					time.Sleep(latency * time.Millisecond)
					calls++
					if calls == c.cancelAt {
						cancel()
					}
					if i == 1 && calls == c.failAt {
						return failure
					}
					return nil
				}})
			}
			s, err := callers.time(ctx, phase{duration: time.Second, minRounds: minRounds})
			got := fmt.Sprintf("%d runs in %v, %d rounds, p50 %.0f, p99 %.0f, %v", s.runs, s.wall, len(s.rounds), s.p50, s.p99, err)
			for _, round := range s.rounds {
				s.runs -= round.Runs
			}
			if got != c.want || s.runs != 0 {
				t.Errorf("%s: got %s, want %s; %d runs are in no round", c.name, got, c.want, s.runs)
			}
		})
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(text []byte) (int, error) {
	f(text)
	return len(text), nil
}

func TestInterruptionKeepsWhatWasMeasured(t *testing.T) {
	s, err := session.Load(models.Demo())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	image, _ := tensor.Of(make([]float32, 64), 1, 1, 8, 8)
	for phase, want := range map[string]string{
		"warming up":         "false false false false context canceled",
		"timing":             "true true false false <nil>",
		"timing Session.Run": "true true true false <nil>",
		"timing operators":   "true true true true <nil>",
		"never":              "false true true true <nil>",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		terminal := writerFunc(func(line []byte) {
			if bytes.Contains(line, []byte(phase)) {
				cancel()
			}
		})
		plan := Plan{
			Session: s, Inputs: session.Values{"image": image}, Duration: time.Millisecond, Concurrency: 1, Ops: true,
			Progress: progress.On(terminal, 60),
		}
		var r Report
		err := plan.Measure(ctx, &r)
		if got := fmt.Sprint(r.Interrupted, r.P50 > 0, r.SessionP50 > 0, len(r.Ops) > 0, err); got != want {
			t.Errorf("interrupted while %s: got %s, want %s", phase, got, want)
		}
		cancel()
	}
}

func TestSweep(t *testing.T) {
	for args, want := range map[string]string{
		"": "[[]]", "a=1 b": "[[a=1 b]]", "a=1,": "[[a=1] [a=]]", "a=1,2,3 b=4,5": "[]",
		"a=1,2 x:0=3,4": "[[a=1 x:0=3] [a=1 x:0=4] [a=2 x:0=3] [a=2 x:0=4]]",
	} {
		if got := fmt.Sprint(Sweep(strings.Fields(args), 4)); got != want {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}
