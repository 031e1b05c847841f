package limit

import (
	"errors"
	"math"
	"testing"
)

func TestBudgetsShareTheProcess(t *testing.T) {
	share := Memory() / 3 * 2
	var second error
	first := NewBudget("RunBytes", Memory()).Allocate(share, func() { second = NewBudget("RunBytes", Memory()).Take(share) })
	if exceeded, ok := errors.AsType[*Error](second); first != nil || !ok || exceeded.Limit != "Memory" {
		t.Errorf("got the errors %v and %v, want the second to run out of memory", first, second)
	}
}

func TestSizesSaturate(t *testing.T) {
	b := NewBudget("RunBytes", math.MaxInt64)
	for _, bytes := range []int64{Product(math.MaxInt, math.MaxInt, 4), Product(-1, 1<<30), Sum(math.MaxInt64, math.MaxInt64), -1} {
		if b.Take(bytes) == nil {
			t.Errorf("%d bytes were granted", bytes)
		}
	}
}
