package runtime

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/mapped"
)

var errCancelled = pool.ErrCancelled

// Run computes the outputs. After an error the frame can be used again.
func (f *Frame) Run(ctx context.Context) error {
	if ctx == nil {
		return badCall("the context is nil")
	}
	// A caller who owns the outputs did not choose the frame, so the memory of its earlier runs must not fail this one.
	for mayRetry := f.config.CallerOwnsOutputs && f.budget.Held() > 0; ; mayRetry = false {
		f.complete = false
		if err := f.readBindings(); err != nil {
			return err
		}
		err := f.execute(ctx)
		if err == nil {
			f.publishOutputs()
			return nil
		}
		if !f.resetIfOutOfMemory(err) || !mayRetry {
			return err
		}
	}
}

// execute runs the main graph between begin and end, and turns a panic or a cancellation into an error.
func (f *Frame) execute(ctx context.Context) (err error) {
	defer f.releaseBlocks() // deferred, since a custom operator may call runtime.Goexit
	if err := f.begin(ctx); err != nil {
		return err
	}
	if f.program.readsFiles { // which someone may truncate
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	}
	succeeded := false
	defer func() {
		if !succeeded {
			err = f.fail(err, recover())
		}
		if endErr := f.end(); err == nil {
			err = endErr
		}
	}()
	f.copyContainersIn()
	if err := f.main.run(); err != nil {
		return err
	}
	if err := f.copyContainersOut(); err != nil {
		return err
	}
	if err := f.team.TakeRefusal(); err != nil {
		return err
	}
	err = f.stream.wait()
	succeeded = err == nil
	return err
}

// begin takes what a run needs: the caller's device memory, the stream, the workers and the profiler.
func (f *Frame) begin(ctx context.Context) error {
	if err := f.acquireBlocks(); err != nil {
		return err
	}
	done := ctx.Done()
	if done != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if f.stream != nil {
		if err := f.stream.begin(); err != nil {
			return err
		}
	}
	f.ctx = ctx
	f.team.Watch(done)
	f.team.Begin()
	if f.profiler != nil {
		f.profiler.begin(ctx)
	}
	return nil
}

func (f *Frame) end() error {
	if f.profiler != nil {
		f.profiler.end(f.ctx)
	}
	f.ctx = nil
	f.team.End()
	if f.stream == nil {
		return nil
	}
	return f.stream.end()
}

// fail returns the error for a run that ended early. Any plan may be half made, so all are made again.
func (f *Frame) fail(err error, panicked any) error {
	f.eachGraph((*graphState).invalidate)
	if refusal := f.team.TakeRefusal(); refusal != nil {
		return f.current.wrapError(refusal)
	}
	if panicked != nil && f.program.readsFiles {
		if err := mapped.Explain(recovered(panicked).Value); err != nil {
			return failure.External(err)
		}
	}
	switch {
	case panicked == any(errCancelled) || errors.Is(err, errCancelled):
		return cmp.Or(f.ctx.Err(), errCancelled) // folding is stopped by a count, not by its context
	case panicked != nil && f.current != nil:
		return f.current.wrapError(failure.External(recovered(panicked)))
	case panicked != nil:
		return recovered(panicked)
	}
	// A device reports a kernel's bad input during a later step.
	if fault, ok := errors.AsType[*backend.Fault](err); ok {
		err = stepOf(fault.Call).wrapError(fault.Err)
	}
	return failure.Input(err)
}

// run is the loop over segments, for the main graph and for subgraphs alike.
func (g *graphState) run() error {
	f := g.frame
	for _, s := range g.segments {
		for i := range s.watches {
			if err := s.watches[i].checkWithinBudget(f); err != nil {
				return err
			}
		}
		if s.dirty != 0 {
			if err := g.replan(s); err != nil {
				return err
			}
		}
		if f.poisoned {
			if err := errors.Join(s.host.memory.poison(f.stream), s.device.memory.poison(f.stream)); err != nil {
				return err
			}
		}
		var err error
		if f.stream != nil && !f.config.Timed {
			err = s.runWithDevice(f)
		} else {
			err = f.runSteps(s.running)
		}
		if err != nil {
			return err
		}
	}
	return g.copyOutputs()
}

func (f *Frame) runSteps(steps []*step) error {
	for _, st := range steps {
		f.current = st
		var err error
		if f.profiler != nil {
			err = f.profiler.run(st)
		} else {
			err = st.run()
		}
		if err != nil {
			return st.wrapError(err)
		}
	}
	return nil
}
