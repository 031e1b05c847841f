package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// FrameConfig says what a Frame computes.
type FrameConfig struct {
	// Outputs are indices into Program.Outputs. Nil means all. Nodes that none of them needs do not run.
	Outputs []int
	// HandOver makes every run allocate the outputs that are not bound, for the caller to keep.
	HandOver bool
	// Timed records the time of each step.
	Timed bool
	// Carries pairs outputs with inputs.
	Carries []Carry
}

// Frame holds the shapes and the memory of one run at a time. It belongs to one goroutine.
// Its outputs are numbered in the order of FrameConfig.Outputs.
type Frame struct {
	frame   *frame
	program *Program
	// lane is the engine's. Close, which may race with a run, reads nothing else.
	lane     *lane
	config   FrameConfig
	given    []tensor.Value
	complete bool
	order    []int
	carries  []Carry
	// acquired are the blocks of the caller's tensors, which cannot be freed during a run.
	acquired []*header.Block
}

// NewFrame returns a frame with no inputs set.
func (p *Program) NewFrame(config FrameConfig) (*Frame, error) {
	if !p.compiled() {
		return nil, badCall("the program did not come from Compile")
	}
	for _, index := range config.Outputs {
		if index < 0 || index >= len(p.outputs) {
			return nil, badCall("the model has no output %d", index)
		}
	}
	e := newEngine(p.threads, p.patterns, p.limits, limit.NewBudget("RunBytes", p.limits.RunBytes))
	if p.hold != nil {
		var err error
		e.lane, err = p.hold.newLane()
		if err != nil {
			return nil, err
		}
	}
	f := newFrame(e, p.routine, config.Outputs)
	f.handOver, e.timed, e.outer = config.HandOver, config.Timed, f
	e.observer = newObserver(e, p.profileLabels)
	config.Outputs, config.Carries = slices.Clone(config.Outputs), slices.Clone(config.Carries)
	for i, d := range f.outputs {
		if config.Outputs != nil {
			i = config.Outputs[i]
		}
		d.info = p.outputs[i]
	}
	outer := &Frame{frame: f, lane: e.lane, program: p, config: config, given: make([]tensor.Value, len(p.inputs))}
	for _, c := range config.Carries {
		if err := outer.addCarry(c); err != nil {
			return nil, errors.Join(err, outer.Close())
		}
	}
	if e.lane != nil {
		goruntime.AddCleanup(outer, func(l *lane) { _ = l.shut() }, e.lane)
	}
	return outer, nil
}

// Close frees what the frame holds on an accelerator, the outputs there included. The collector frees the rest.
func (f *Frame) Close() error {
	if f == nil {
		return nil
	}
	return f.lane.shut()
}

func (f *Frame) check() error {
	if f == nil || f.program == nil {
		return badCall("the frame did not come from NewFrame")
	}
	return nil
}

// SetInput checks a value against the input's declared type, and uses it for the runs that follow.
func (f *Frame) SetInput(index int, v tensor.Value) error {
	if f.check() != nil || uint(index) >= uint(len(f.given)) {
		return cmp.Or(f.check(), badCall("the model has no input %d", index))
	}
	if err := f.read(index, v); err != nil {
		return err
	}
	f.given[index] = v
	return nil
}

// read looks at an input's tensor anew, since the output of an earlier run changes in place.
func (f *Frame) read(index int, v tensor.Value) error {
	s, info := f.frame.inputs[index], &f.program.inputs[index]
	t, isTensor := v.(*tensor.Tensor)
	if isTensor && s.changed != 0 && describes(s, t) {
		f.frame.moved = f.frame.moved || s.own.Base != tensor.Header(t).Data
		s.own.Wrap(t)
		return nil
	}
	v, err := conform(v, &info.Type)
	if err == nil && s.DType != tensor.Undefined {
		err = f.frame.engine.lane.admits(tensor.Header(t).Block)
		err = cmp.Or(err, limit.Check("Rank", f.program.limits.Rank, t.Shape().Rank()))
		if err == nil && !t.IsDense() && t.Device() == "" { // a broadcast can be far larger than its memory
			err = f.frame.engine.budget.Allows(limit.Product(t.Shape().Len(), t.DType().Size()))
		}
	}
	if err != nil {
		return badCall("input %q: %w", info.Name, err)
	}
	if s.DType == tensor.Undefined {
		s.Object = v
	} else {
		s.Wrap(t)
	}
	s.commit(f.frame.engine)
	f.frame.moved = true
	return nil
}

// describes reports whether a slot already has a tensor's type, shape and layout.
func describes(s *slot, t *tensor.Tensor) bool {
	if t.DType() != s.DType || s.DType == tensor.Undefined {
		return false
	}
	h := tensor.Header(t)
	if !slices.Equal(h.Shape.Dims(), s.Dims) || !sameSide(&s.own.Buffer, h.Block) {
		return false
	}
	if h.Strides == nil {
		return s.Packed(nil)
	}
	return slices.Equal(h.Strides, s.Strides)
}

func sameSide(b *ir.Buffer, block *header.Block) bool {
	return b.OnDevice == block.OnDevice() && (!b.OnDevice || b.Block != nil && b.Block.Space == block.Space)
}

// SetOutput makes the runs that follow write an output into t, which may be a permuted or sliced view.
// Nil undoes that.
func (f *Frame) SetOutput(index int, t *tensor.Tensor) error {
	if f.check() != nil || uint(index) >= uint(len(f.frame.outputs)) {
		return cmp.Or(f.check(), badCall("the frame has no output %d", index))
	}
	d := f.frame.outputs[index]
	if d.carried {
		return badCall("output %q is carried to an input, so no tensor can be bound to it", d.info.Name)
	}
	f.frame.moved, f.complete = true, false
	if t != nil && d.bound != nil && describes(d.target, t) {
		d.bound = t
		d.target.own.Wrap(t)
		return nil
	}
	f.order = f.order[:0]
	if t != nil {
		if err := errors.Join(checkTarget(t, d.target.DType), f.frame.engine.lane.admits(tensor.Header(t).Block)); err != nil {
			return badCall("output %q: %w", d.info.Name, err)
		}
		d.target.Wrap(t)
		f.order = dims.Order(f.order, d.target.Dims, d.target.Strides)
	}
	if t == nil && d.bound != nil {
		at := slices.Index(f.frame.bound, d)
		f.frame.bound = slices.Delete(f.frame.bound, at, at+1)
	} else if t != nil && d.bound == nil {
		f.frame.bound = append(f.frame.bound, d)
	}
	d.bound, f.frame.retargeted = t, true
	d.source.setWish(f.order)
	f.frame.engine.tick()
	return nil
}

func checkTarget(t *tensor.Tensor, dtype tensor.DType) error {
	h := tensor.Header(t)
	switch {
	case t.DType() == tensor.Undefined:
		return tensor.ErrMoved
	case dtype == tensor.Undefined:
		return errors.New("it is not a tensor, so none can be bound to it")
	case t.DType() != dtype:
		return fmt.Errorf("got %v, expected elements of %v", t, dtype)
	}
	for axis, stride := range h.Strides {
		if stride == 0 && h.Shape.Dims()[axis] > 1 {
			return errors.New("a broadcast view cannot be written to")
		}
	}
	return nil
}

// Run computes the outputs. After an error the frame can be used again.
func (f *Frame) Run(ctx context.Context) error {
	if f.check() != nil || ctx == nil {
		return cmp.Or(f.check(), badCall("the context is nil"))
	}
	used := f.frame.engine.budget.Held() > 0
	err := f.attempt(ctx)
	// Whoever has outputs handed over did not choose the frame, so its earlier runs must not count.
	if err != nil && f.renewAfter(err) && used && f.config.HandOver {
		if err = f.attempt(ctx); err != nil {
			f.renewAfter(err)
		}
	}
	return err
}

func (f *Frame) attempt(ctx context.Context) error {
	f.complete = false
	for i, v := range f.given {
		if v == nil && f.program.inputs[i].Type.Kind != graph.OptionalKind {
			return badCall("input %q is missing: expected %v", f.program.inputs[i].Name, f.program.inputs[i].Type)
		}
		if err := f.read(i, v); err != nil {
			return err
		}
	}
	for _, d := range f.frame.outputs {
		if d.bound != nil && !describes(d.target, d.bound) {
			return badCall("output %q: the tensor bound to it was moved or changed shape", d.info.Name)
		}
		if d.result == tensor.Value(&d.shown) && d.shown.DType() == tensor.Undefined {
			d.disown(f.frame)
			f.frame.moved = true
		}
	}
	if err := f.runHoldingTensors(ctx); err != nil {
		return err
	}
	for _, d := range f.frame.outputs {
		switch {
		case d.target.DType == tensor.Undefined:
		case d.bound != nil:
			d.result = d.bound
		case d.appended:
			// The target keeps the layout as of this run, whatever becomes of the next one.
			d.target.SetDims(d.source.Dims...)
			d.target.Strides = append(d.target.Strides[:0], d.source.Strides...)
			d.target.own.Alias(&d.source.Operand)
			d.result = d.target.Show(&d.shown)
		case !f.frame.handOver:
			d.result = d.target.Show(&d.shown)
		}
	}
	for _, c := range f.carries {
		f.given[c.Input] = f.frame.outputs[c.Output].result
	}
	f.complete = true
	return nil
}

func (f *Frame) runHoldingTensors(ctx context.Context) error {
	defer f.releaseTensors() // a custom operator may call runtime.Goexit
	held := true
	for _, s := range f.frame.inputs {
		held = held && f.acquire(s.own.Block)
	}
	for _, d := range f.frame.bound {
		held = held && f.acquire(d.target.own.Block)
	}
	if !held {
		return failure.Input(tensor.ErrMoved)
	}
	if o := f.frame.engine.observer; o != nil {
		return o.runFrame(ctx, f.frame)
	}
	return f.frame.runGuarded(ctx, f.frame.runOnCopies)
}

func (f *Frame) releaseTensors() {
	for _, block := range f.acquired {
		block.Release()
	}
	f.acquired = f.acquired[:0]
}

func (f *Frame) acquire(block *header.Block) bool {
	held := block.Acquire()
	if held && block != nil {
		f.acquired = append(f.acquired, block)
	}
	return held
}

// Output returns an output of the last run, or nil if that failed or there is no such output. Unless
// it was handed over, it is valid until the next run, in which it may serve as an input.
func (f *Frame) Output(index int) tensor.Value {
	if f == nil || !f.complete || uint(index) >= uint(len(f.frame.outputs)) {
		return nil
	}
	return f.frame.outputs[index].result
}
