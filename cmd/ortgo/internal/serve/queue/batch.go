package queue

import (
	"context"
	"fmt"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/rows"
	"github.com/ortgo/ortgo/tensor"
)

// classify returns a request's rows, and a description of its other dimensions, which is empty if it must run alone.
func classify(inputs []*tensor.Tensor, maxRows int) (kind string, count int) {
	if maxRows < 2 {
		return "", 0
	}
	for i, t := range inputs {
		shape := t.Shape().Dims()
		if len(shape) == 0 || shape[0] == 0 || shape[0] >= maxRows || i > 0 && shape[0] != count {
			return "", 0
		}
		kind, count = kind+fmt.Sprint(shape[1:]), shape[0]
	}
	return kind, count
}

// runTensors gives each job its rows of the outputs.
func (q *Queue) runTensors(ctx context.Context, batch []*job) (err error) {
	requests, counts := make([][]*tensor.Tensor, len(batch)), make([]int, len(batch))
	for i, j := range batch {
		requests[i], counts[i] = j.request.([]*tensor.Tensor), j.size
	}
	if len(batch) == 1 {
		batch[0].answer, err = q.config.Run(ctx, requests[0])
		return err
	}
	inputs, err := rows.Join(requests)
	if err != nil {
		return err
	}
	outputs, err := q.config.Run(ctx, inputs)
	if err != nil {
		return err
	}
	answers, err := rows.Split(outputs, counts)
	for i := range answers {
		batch[i].answer = answers[i]
	}
	return err
}
