package inspect

import (
	"context"
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// PlanMemory runs the model once and records its arenas. Nothing less would do, since shapes may depend on data.
func (r *Report) PlanMemory(ctx context.Context, s *session.Session, inputs session.Values) (err error) {
	runner, err := s.NewRunner()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Close()) }()
	given := s.Inputs()
	for i, info := range given {
		if err := runner.Bind(info.Name, inputs[info.Name]); err != nil {
			return err
		}
		if t, ok := inputs[info.Name].(*tensor.Tensor); ok {
			given[i].Type = graph.TensorType(t.DType(), t.Shape().Dims()...)
		}
	}
	if err := runner.Run(ctx); err != nil {
		return fmt.Errorf("the run for the memory plan: %w", err)
	}
	r.Memory = &Memory{Inputs: values(given), Arenas: append([]session.Arena{}, runner.Arenas()...)}
	for _, a := range r.Memory.Arenas {
		r.Memory.Bytes += int64(a.Bytes)
		r.Memory.LowerBound += int64(a.LowerBound)
	}
	return nil
}

// summary is as in "9.2 MiB in 1 arena, 3.1% above the lower bound of 8.9 MiB".
func (m *Memory) summary() string {
	if len(m.Arenas) == 0 {
		return "no arena: the run keeps nothing between its inputs and its outputs"
	}
	return fmt.Sprintf("%s in %s, %s", size(m.Bytes), plural(len(m.Arenas), "arena"), excess(m.Bytes, m.LowerBound))
}

func excess(bytes, bound int64) string {
	if bytes == bound {
		return "at the lower bound"
	}
	return fmt.Sprintf("%.1f%% above the lower bound of %s", 100*float64(bytes-bound)/float64(bound), size(bound))
}
