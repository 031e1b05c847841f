package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// maxRows bounds the planner's work where the texts are tiny and the budget is large.
	maxRows = 512
	// A run is taken to cost this part of a full batch, whatever it holds. On a CPU that is the time to read the weights.
	runsPerBatch = 128
)

// plan groups texts into batches of at most budget tokens, so that padding and runs together cost least.
// The longest come first, which sizes a session's memory once.
func (f feed) plan(lengths []int, budget int) (batches [][]int) {
	order := indices(len(lengths))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lengths[b], lengths[a]) })

	// cost[i] is the least for the texts from i on, whose first batch then ends at end[i].
	cost, end := make([]int64, len(order)+1), make([]int, len(order))
	for i := len(order) - 1; i >= 0; i-- {
		length := f.padded(lengths[order[i]])
		last := min(len(order), i+cmp.Or(f.rows, min(max(budget/length, 1), maxRows)))
		cost[i] = math.MaxInt64
		for j := i + 1; j <= last && (f.masked || lengths[order[j-1]] == length); j++ {
			if c := int64(budget/runsPerBatch) + int64(cmp.Or(f.rows, j-i))*int64(length) + cost[j]; c <= cost[i] {
				cost[i], end[i] = c, j
			}
		}
	}
	for i := 0; i < len(order); i = end[i] {
		batches = append(batches, order[i:end[i]])
	}
	return batches
}

func indices(count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all
}

// runBatches stops at the first error.
func runBatches(ctx context.Context, s settings, batches [][]int, run func(ctx context.Context, batch []int) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		next        atomic.Int64
		mutex       sync.Mutex
		done, total int
		first       error
	)
	for _, batch := range batches {
		total += len(batch)
	}
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(batches)); i = next.Add(1) - 1 {
			err := ctx.Err()
			if err == nil {
				err = run(ctx, batches[i])
			}
			mutex.Lock()
			first, done = cmp.Or(first, err), done+len(batches[i])
			if first == nil && s.progress != nil {
				s.progress(done, total)
			}
			mutex.Unlock()
			if err != nil {
				cancel()
				return
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(s.concurrency, len(batches)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return first
}
