package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// SetInput checks a value against the input's declared type, and uses it for the runs that follow.
func (f *Frame) SetInput(index int, v tensor.Value) error {
	if uint(index) >= uint(len(f.bindings)) {
		return badCall("the model has no input %d", index)
	}
	if err := f.readInput(index, v); err != nil {
		return err
	}
	f.bindings[index] = v
	return nil
}

// readInput looks at an input's tensor anew, since the output of an earlier run changes in place.
func (f *Frame) readInput(index int, v tensor.Value) error {
	s, info := f.main.inputs[index], &f.program.inputs[index]
	t, isTensor := v.(*tensor.Tensor)
	// A tensor like the last one needs no checks. Until there has been one, was is empty.
	if isTensor && s.was.Buffer != nil && describes(s, t) {
		if s.own.Base != tensor.Header(t).Data {
			f.main.markDirty(dirtyAddresses)
		}
		s.own.Wrap(t)
		return nil
	}
	v, err := conform(v, &info.Type)
	if err == nil && s.DType != tensor.Undefined {
		err = f.stream.checkAccess(tensor.Header(t).Block)
		err = cmp.Or(err, limit.Check("Rank", f.program.limits.Rank, t.Shape().Rank()))
		if err == nil && !t.IsDense() && t.Device() == "" { // a broadcast can be far larger than its memory
			err = f.budget.Allows(limit.Product(t.Shape().Len(), t.DType().Size()))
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
	s.propagate()
	f.main.markDirty(dirtyAddresses)
	return nil
}

// describes reports whether a value already has a tensor's type, shape and layout.
func describes(s *valueState, t *tensor.Tensor) bool {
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
	if uint(index) >= uint(len(f.main.outputs)) {
		return badCall("the frame has no output %d", index)
	}
	d := f.main.outputs[index]
	if d.carried {
		return badCall("output %q is carried to an input, so no tensor can be bound to it", d.info.Name)
	}
	f.complete = false
	f.main.markDirty(dirtyAddresses)
	if t != nil && d.bound != nil && describes(d.target, t) {
		d.bound = t
		d.target.own.Wrap(t)
		return nil
	}
	d.order = d.order[:0]
	if t != nil {
		if err := errors.Join(checkTarget(t, d.target.DType), f.stream.checkAccess(tensor.Header(t).Block)); err != nil {
			return badCall("output %q: %w", d.info.Name, err)
		}
		d.target.Wrap(t)
		d.order = dims.Order(d.order, d.target.Dims, d.target.Strides)
	}
	if t == nil && d.bound != nil {
		at := slices.Index(f.main.bound, d)
		f.main.bound = slices.Delete(f.main.bound, at, at+1)
	} else if t != nil && d.bound == nil {
		f.main.bound = append(f.main.bound, d)
	}
	d.bound = t
	f.main.markDirty(dirtyOutputs)
	d.source.preferOrder(d.order)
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

// readBindings checks the caller's tensors before a run, since they may have changed in place.
func (f *Frame) readBindings() error {
	for i, v := range f.bindings {
		if v == nil && f.program.inputs[i].Type.Kind != graph.OptionalKind {
			return badCall("input %q is missing: expected %v", f.program.inputs[i].Name, f.program.inputs[i].Type)
		}
		if err := f.readInput(i, v); err != nil {
			return err
		}
	}
	for _, d := range f.main.outputs {
		if d.bound != nil && !describes(d.target, d.bound) {
			return badCall("output %q: the tensor bound to it was moved or changed shape", d.info.Name)
		}
		if d.result == tensor.Value(&d.view) && d.view.DType() == tensor.Undefined {
			d.releaseMoved(f.main)
			f.main.markDirty(dirtyAddresses)
		}
	}
	if f.config.CallerOwnsOutputs {
		f.main.markDirty(dirtyAddresses)
	}
	return nil
}

// publishOutputs makes the results of a run readable, and carries the state to the inputs.
func (f *Frame) publishOutputs() {
	for _, d := range f.main.outputs {
		switch {
		case d.target.DType == tensor.Undefined:
		case d.bound != nil:
			d.result = d.bound
		case d.standsStill != nil && d.source.Rank() > 0 && d.source.Dims[0] == 0:
			d.result = *d.standsStill
		case d.appended:
			// The target keeps the layout as of this run, whatever becomes of the next one.
			d.target.SetDims(d.source.Dims...)
			d.target.Strides = append(d.target.Strides[:0], d.source.Strides...)
			d.target.own.Alias(&d.source.Operand)
			d.result = d.target.AsTensor(&d.view)
		case !f.config.CallerOwnsOutputs:
			d.result = d.target.AsTensor(&d.view)
		}
	}
	for _, c := range f.config.Carries {
		f.bindings[c.Input] = f.main.outputs[c.Output].result
	}
	f.complete = true
}

// acquireBlocks keeps the caller's pinned and device memory from being freed until releaseBlocks.
func (f *Frame) acquireBlocks() error {
	held := true
	for _, s := range f.main.inputs {
		held = held && f.acquire(s.own.Block)
	}
	for _, d := range f.main.bound {
		held = held && f.acquire(d.target.own.Block)
	}
	if !held {
		return failure.Input(tensor.ErrMoved)
	}
	return nil
}

func (f *Frame) releaseBlocks() {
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
// the caller owns it, it is valid until the next run, in which it may serve as an input.
func (f *Frame) Output(index int) tensor.Value {
	if !f.complete || uint(index) >= uint(len(f.main.outputs)) {
		return nil
	}
	return f.main.outputs[index].result
}
