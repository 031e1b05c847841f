package queue

import (
	"context"
	"time"
)

// listDelay is about what the clients of a batch need to come back. Were the first of them to run at once,
// most runs would serve one request, and each reads all the weights.
const listDelay = 2 * time.Millisecond

// List is a request of items that each get an answer of their own, such as texts.
type List[In, Out any] struct {
	// Lists of one kind, which must have the same types and Run, are joined while the sum of their sizes is within the capacity.
	Kind           string
	Size, Capacity int
	Items          []In
	Run            func(ctx context.Context, items []In) ([]Out, error)
}

// Do is Queue.Do for a list. It waits for others only while there are more requests than runs.
func (l List[In, Out]) Do(ctx context.Context, q *Queue) ([]Out, error) {
	j := &job{request: l.Items, size: l.Size, capacity: l.Capacity, delay: listDelay, adaptive: true, padded: len(l.Items) == 1, run: l.runJoined}
	if l.Size < l.Capacity {
		j.kind = l.Kind
	}
	return await[[]Out](ctx, q, j)
}

func (l List[In, Out]) runJoined(ctx context.Context, batch []*job) error {
	var items []In
	for _, j := range batch {
		items = append(items, j.request.([]In)...)
	}
	answers, err := l.Run(ctx, items)
	if err != nil {
		return err
	}
	for _, j := range batch {
		count := len(j.request.([]In))
		j.answer, answers = answers[:count:count], answers[count:]
	}
	return nil
}
