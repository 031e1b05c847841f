package queue

import (
	"context"
	"fmt"
	"sync/atomic"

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

// runTogether gives each job its rows of the outputs.
func (q *Queue) runTogether(batch []*job) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int64
	requests, counts := make([][]*tensor.Tensor, len(batch)), make([]int, len(batch))
	for i, j := range batch {
		requests[i], counts[i] = j.inputs, j.rows
		defer context.AfterFunc(j.ctx, func() {
			if gone.Add(1) == int64(len(batch)) {
				cancel()
			}
		})()
	}
	inputs, err := rows.Join(requests)
	if err != nil {
		return err
	}
	outputs, err := q.run(ctx, inputs, len(batch))
	if err != nil {
		return err
	}
	answers, err := rows.Split(outputs, counts)
	for i := range answers {
		batch[i].outputs = answers[i]
	}
	return err
}
