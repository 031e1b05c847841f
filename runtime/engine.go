package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/tensor"
)

var errCancelled = pool.ErrCancelled

// An engine is what a frame shares with the frames of its subgraphs.
type engine struct {
	// clock orders changes of shape. While it stands still, nothing needs planning.
	clock uint64
	// epoch rises when a run fails, which may leave any plan half made.
	epoch    uint64
	team     *pool.Team
	patterns *memplan.Cache
	// lane is nil without an accelerator.
	lane    *lane
	ctx     context.Context
	current *step
	timed   bool
	// observer is nil unless the runs are timed or labelled.
	observer *observer
	poisons  bool
	exposed  exposed
	// inner are the frames of the subgraphs that have run.
	inner  []*frame
	outer  *frame
	limits graph.Limits
	budget *limit.Budget
	// loose is the budget's count for strings and containers; see spend.
	loose int64
}

func newEngine(threads int, patterns *memplan.Cache, limits graph.Limits, budget *limit.Budget) *engine {
	e := &engine{clock: 1, epoch: 1, team: pool.NewTeam(threads), patterns: patterns, poisons: backend.Poison.Load()}
	e.limits, e.budget = limits, budget
	e.team.Limit = func(count, size int) error { return e.allocate(limit.Product(count, size), func() {}) }
	return e
}

func (e *engine) tick() uint64 {
	e.clock++
	return e.clock
}

// A frame is the state for running one routine.
type frame struct {
	engine   *engine
	routine  *routine
	inputs   []*slot
	segments []*segment
	outputs  []*delivery
	// bound are the outputs that go to the caller's tensors.
	bound []*delivery
	// retired are stores on the device that an input still lay in when they were replaced.
	retired []store
	// addresses has those of the inputs and bound outputs in order, while many outputs are being attached.
	addresses []uintptr
	// handOver makes each run allocate its outputs for the caller to keep.
	handOver bool
	// moved is set when an input or a bound output has a new address or extent.
	moved bool
	// retargeted is set when a bound output has a new layout.
	retargeted bool
}

// runGuarded is run for an outermost frame.
func (f *frame) runGuarded(ctx context.Context, run func() error) (err error) {
	e := f.engine
	done := ctx.Done()
	if done != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if e.lane != nil {
		if err := e.lane.begin(); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, e.lane.end()) }()
	}
	e.exposed.resume()
	e.ctx = ctx
	e.team.Watch(done)
	e.team.Begin()
	finished := false
	defer func() {
		e.ctx = nil
		e.team.End()
		if !finished {
			err = e.failed(ctx, err, recover())
		}
	}()
	if err = run(); err == nil {
		err = cmp.Or(e.team.TakeRefusal(), e.lane.wait())
	}
	finished = err == nil
	return err
}

func (e *engine) failed(ctx context.Context, err error, panicked any) error {
	e.epoch++
	e.tick()
	if refusal := e.team.TakeRefusal(); refusal != nil {
		err, panicked = refusal, nil
		if e.current != nil {
			return e.current.blame(err)
		}
	}
	switch {
	case panicked == any(errCancelled):
		return ctx.Err()
	case panicked != nil && e.current != nil:
		return e.current.blame(failure.Foreign(recovered(panicked)))
	case panicked != nil:
		return recovered(panicked)
	case errors.Is(err, errCancelled):
		return ctx.Err()
	}
	// A fault comes to light in a later step than its own.
	if fault, ok := errors.AsType[*backend.Fault](err); ok {
		err = stepOf(fault.Call).blame(fault.Err)
	}
	return failure.Input(err)
}

func (f *frame) run() error {
	e := f.engine
	for i, s := range f.segments {
		last := i == len(f.segments)-1
		for w := range s.watches {
			if err := s.watches[w].checkWithinBudget(e); err != nil {
				return err
			}
		}
		if s.checked != e.clock {
			if err := f.update(s, last); err != nil {
				return err
			}
		}
		if e.poisons {
			if err := errors.Join(s.host.memory.poison(e.lane), s.device.memory.poison(e.lane)); err != nil {
				return err
			}
		}
		if last && (f.moved || f.handOver) {
			if err := f.attachOutputs(); err != nil {
				return err
			}
		}
		if err := s.run(e); err != nil {
			return err
		}
	}
	return f.deliver()
}

// update brings a segment's plan up to date with its inputs.
func (f *frame) update(s *segment, last bool) error {
	replanned, err := s.replan(f.engine)
	if err != nil {
		return err
	}
	if last && (replanned || f.retargeted || slices.ContainsFunc(f.outputs, (*delivery).stale)) {
		if err := f.planOutputs(s); err != nil {
			return err
		}
	}
	if s.misplaced {
		if o := f.engine.observer; o != nil {
			err = o.layOut(s)
		} else {
			err = s.layOut(f.engine)
		}
		if err != nil {
			return fmt.Errorf("planning the run: %w", err)
		}
	}
	s.checked = f.engine.clock
	return nil
}

// feed makes an input of a subgraph stand for an operand.
func (f *frame) feed(input int, from *ir.Operand) error {
	to := f.inputs[input]
	if to.DType == tensor.Undefined || from.DType == tensor.Undefined {
		return f.feedObject(input, from)
	}
	to.SetDims(from.Dims...)
	to.Strides = append(to.Strides[:0], from.Strides...)
	to.own.Alias(from)
	to.commit(f.engine)
	f.moved = true
	return nil
}
