package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/allocs"
	"github.com/ortgo/ortgo/session"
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
	if h.add(math.MaxInt64); h.quantile(1) < math.MaxInt64/1024*1023 {
		t.Error("the longest duration became", h.quantile(1))
	}
}

func TestRankLeavesOutTheFirstRun(t *testing.T) {
	step := func(node, op string, ms time.Duration) session.Timing {
		return session.Timing{Node: node, Op: op, Total: ms * time.Millisecond}
	}
	before := []session.Timing{step("a", "Add", 100), step("c", "Add", 1)}
	after := []session.Timing{step("a", "Add", 104), step("b", "Mul", 8), step("c", "Add", 7)}
	const want = "[{Add 2 5} {Mul 1 4}] [{b Mul  4} {c Add  3} {a Add  2}]"
	if got := fmt.Sprint(rank(before, after, 2)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRepeatCountsEveryRunAndAllocatesNothing(t *testing.T) {
	h, calls := new(histogram), int64(0)
	run := func(context.Context) error { calls++; return nil }
	allocations := allocs.Count(func() { _, _ = repeat(t.Context(), run, 0, 50, h) })
	if allocations != 0 || calls < 100 || calls%50 != 0 || h.total != calls {
		t.Errorf("%v allocations, %d calls, %d samples", allocations, calls, h.total)
	}
	failure := errors.New("failure")
	if _, err := repeat(t.Context(), func(context.Context) error { return failure }, time.Hour, 1, h); !errors.Is(err, failure) {
		t.Errorf("got %v, want %v", err, failure)
	}
}
