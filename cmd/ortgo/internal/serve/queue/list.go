package queue

import "context"

// List is a request of items that each get an answer of their own, such as texts.
type List[In, Out any] struct {
	// Lists of one kind, which must have the same types and Run, are joined while the sum of their sizes is within the capacity.
	Kind           string
	Size, Capacity int
	Items          []In
	Run            func(ctx context.Context, items []In) ([]Out, error)
}

// Do is Queue.Do for a list. It joins the lists that have gathered while the model was busy, and waits for no others.
func (l List[In, Out]) Do(ctx context.Context, q *Queue) ([]Out, error) {
	j := &job{request: l.Items, size: l.Size, capacity: l.Capacity, run: l.runJoined}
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
