package rows

import (
	"context"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/elements"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// trial runs a model on the CPU, as it is written, with the watched values for its outputs.
type trial struct {
	Subject
	values  []watched
	lookups []lookup
	session *session.Session
}

func (t *trial) run(ctx context.Context, samples [][]*tensor.Tensor) (err error) {
	if t.values, t.lookups, err = trace(t.Model, t.Inputs); err != nil || len(t.values) == 0 {
		return err
	}
	model, opened := *t.Model, *t.Model.Graph
	model.Graph, opened.Outputs = &opened, nil
	for _, v := range t.values {
		opened.Outputs = append(opened.Outputs, graph.ValueInfo{Name: v.name})
	}
	if t.session, err = session.New(&model, session.WithoutOptimization(), session.WithLimits(t.Limits)); err != nil {
		return fmt.Errorf("it cannot be loaded for a trial: %w", err)
	}
	defer t.session.Close()

	single, err := t.compute(ctx, samples[:1])
	if err != nil {
		return err
	}
	base, err := t.compute(ctx, samples[:trialRows])
	if err != nil {
		return err
	}
	if err := t.checkGrowth(single, base); err != nil {
		return err
	}
	changed := make([][]bool, len(t.values))
	for row := range trialRows {
		batch := slices.Clone(samples[:trialRows])
		batch[row] = samples[trialRows+row]
		varied, err := t.compute(ctx, batch)
		if err != nil {
			return err
		}
		for i, v := range t.values {
			if !markChanges(&changed[i], base[v.name], varied[v.name]) {
				return fmt.Errorf("%v mixes rows: an element of %q changes with more than one", v.node, v.name)
			}
		}
	}
	return nil
}

// compute returns the inputs and the watched values.
func (t *trial) compute(ctx context.Context, requests [][]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	batch, err := Join(requests)
	if err != nil {
		return nil, err
	}
	given, all := session.Values{}, map[string]*tensor.Tensor{}
	for k, info := range t.Inputs {
		given[info.Name], all[info.Name] = batch[k], batch[k]
	}
	outputs, err := t.session.Run(ctx, given)
	if err != nil {
		return nil, failed(len(requests), err)
	}
	for _, v := range t.values {
		if all[v.name], _ = outputs[v.name].(*tensor.Tensor); all[v.name] == nil {
			return nil, fmt.Errorf("%v gives no tensor, so its rows cannot be followed", v.node)
		}
	}
	return all, nil
}

func (t *trial) checkGrowth(single, batch map[string]*tensor.Tensor) error {
	for _, v := range t.values {
		if one, many := single[v.name].Shape(), batch[v.name].Shape(); many.Len() != trialRows*one.Len() {
			return fmt.Errorf("%v mixes rows: %q has the shape %v for one, and %v for %d", v.node, v.name, one, many, trialRows)
		}
	}
	for _, l := range t.lookups {
		one, many := single[l.node.Inputs[0]].Shape(), batch[l.node.Inputs[0]].Shape()
		axis := l.axis
		if axis < 0 {
			axis += many.Rank()
		}
		if one.Rank() != many.Rank() || one.Dim(axis) != many.Dim(axis) {
			return reaches(l.node)
		}
	}
	return nil
}

// markChanges notes the elements that differ, and reports whether none had before.
// Equal shapes take the same kernels, so an element that only has its own row's data keeps every bit.
func markChanges(changed *[]bool, base, varied *tensor.Tensor) bool {
	a, errA := elements.Of(base)
	b, errB := elements.Of(varied)
	if errA != nil || errB != nil || !base.Shape().Equal(varied.Shape()) {
		return false
	}
	if *changed == nil {
		*changed = make([]bool, a.Len)
	}
	for i, before := range *changed {
		if !same(a, b, i) {
			if before {
				return false
			}
			(*changed)[i] = true
		}
	}
	return true
}
