package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// runner is a Runner that is bound and has run once.
type runner struct {
	*session.Runner
	placed   []*tensor.Tensor
	firstRun time.Duration
}

func (p Plan) newRunner(ctx context.Context, options ...session.RunOption) (_ *runner, err error) {
	r := new(runner)
	defer func() {
		if err != nil {
			err = errors.Join(err, r.close())
		}
	}()
	bindings := p.Inputs
	if p.Place != nil {
		bindings, err = r.place(ctx, p)
		if err != nil {
			return nil, err
		}
	}
	r.Runner, err = p.Session.NewRunner(options...)
	if err != nil {
		return nil, err
	}
	for name, value := range bindings {
		if err := r.Bind(name, value); err != nil {
			return nil, err
		}
	}
	start := time.Now()
	if err := r.Run(ctx); err != nil {
		return nil, err
	}
	if p.Place == nil {
		r.firstRun = time.Since(start)
	}
	return r, nil
}

// place returns copies of the inputs and of one run's outputs.
func (r *runner) place(ctx context.Context, p Plan) (session.Values, error) {
	start := time.Now()
	values, err := p.Session.Run(ctx, p.Inputs)
	if err != nil {
		return nil, err
	}
	r.firstRun = time.Since(start)
	maps.Copy(values, p.Inputs) // a name that is both means the input
	bindings := maps.Clone(p.Inputs)
	for name, value := range values {
		if t, ok := value.(*tensor.Tensor); ok && t.DType() != tensor.String {
			t, err = p.Place(t)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", name, err)
			}
			bindings[name], r.placed = t, append(r.placed, t)
		}
	}
	return bindings, nil
}

func (r *runner) close() error {
	err := r.Close()
	for _, t := range r.placed {
		err = errors.Join(err, t.Close())
	}
	return err
}
