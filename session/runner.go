package session

import (
	"context"
	goruntime "runtime"
	"slices"
	"sync/atomic"

	"github.com/ortgo/ortgo/runtime"
	"github.com/ortgo/ortgo/tensor"
)

// Runner runs a model again and again for one goroutine. Once it has seen shapes as large, a run
// does not allocate, unless the model makes strings, sequences or maps. A call that would race with another
// fails with ErrInvalidInput instead, except Close.
type Runner struct {
	session *Session
	frame   atomic.Pointer[runtime.Frame] // nil once closed
	// use is only ever tried, to refuse a second goroutine.
	use    tryLock
	wanted []int
	// outputs names the frame's outputs.
	outputs  []string
	outputAt map[string]int
	// cleanup frees the device's memory of a Runner that is never closed.
	cleanup goruntime.Cleanup
}

// Stats describes a Runner's memory.
type Stats = runtime.Stats

// Timing is the time that a Runner has spent in one step.
type Timing = runtime.Timing

// NewRunner returns a Runner with nothing bound.
func (s *Session) NewRunner(options ...RunOption) (*Runner, error) {
	if s.loaded() == nil {
		return nil, ErrClosed
	}
	if s.decoder != nil {
		return nil, errNeedsKVCache
	}
	return s.runnerWithDefaults(options, runtime.FrameConfig{})
}

func (s *Session) runnerWithDefaults(options []RunOption, config runtime.FrameConfig) (*Runner, error) {
	wanted, err := s.selection([]int{}, options)
	if err != nil {
		return nil, err
	}
	r, err := s.newRunner(wanted, options, config)
	if err != nil {
		return nil, err
	}
	for i, value := range s.defaults {
		if value == nil {
			continue
		}
		if err := r.frame.Load().SetInput(i, value); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (s *Session) newRunner(wanted []int, options []RunOption, config runtime.FrameConfig) (*Runner, error) {
	program := s.program.Load()
	if program == nil {
		return nil, ErrClosed
	}
	r := &Runner{session: s, outputAt: map[string]int{}}
	if wanted != nil {
		r.wanted = append([]int{}, wanted...)
	}
	config.Outputs = []int{}
	for i, info := range s.outputs {
		if _, selected := slices.BinarySearch(wanted, i); s.outputAt[info.Name] == i && (wanted == nil || selected) {
			r.outputAt[info.Name] = len(r.outputs)
			r.outputs, config.Outputs = append(r.outputs, info.Name), append(config.Outputs, i)
		}
	}
	for _, option := range options {
		config.Timed = config.Timed || option.kind == recordTimings
		if option.kind == carryState {
			input, ok := s.inputAt[option.names[1]]
			if !ok {
				return nil, s.unknownInput(option.names[1])
			}
			config.Carries = append(config.Carries, runtime.Carry{Output: r.outputAt[option.names[0]], Input: input})
		}
	}
	frame, err := program.NewFrame(config)
	if err != nil {
		return nil, err
	}
	r.frame.Store(frame)
	if program.Accelerated() {
		r.cleanup = goruntime.AddCleanup(r, func(frame *runtime.Frame) { _ = frame.Close() }, frame) // there is no caller to tell
	}
	return r, nil
}

var errInUse = badCall("the runner is in use: each goroutine needs its own, or can call Session.Run")

// enter returns the frame with use locked, if the runner and its session are open and the lock is free.
func (r *Runner) enter(try func(*tryLock) bool) (*runtime.Frame, error) {
	if r == nil {
		return nil, ErrClosed
	}
	frame := r.frame.Load()
	switch {
	case frame == nil || r.session.loaded() == nil:
		return nil, ErrClosed
	case !try(&r.use):
		return nil, errInUse
	}
	return frame, nil
}

// Bind sets an input, or gives an output a tensor to be written into, for all later runs. Nothing is
// copied: each run reads the input's memory as it is then. Either may be a view. An output's tensor must
// have the shape that the run gives, and must not overlap an input. Binding nil to an output undoes that.
// A run copies what is in a sequence, map or optional, and takes an optional that is not bound as empty.
//
// A name that is both an input and an output means the input.
func (r *Runner) Bind(name string, value tensor.Value) error {
	frame, err := r.enter((*tryLock).TryLock)
	if err != nil {
		return err
	}
	defer r.use.Unlock()
	if index, ok := r.session.inputAt[name]; ok {
		return frame.SetInput(index, value)
	}
	index, ok := r.outputAt[name]
	if !ok {
		return badCall("%w, or an output of %q", r.session.unknownInput(name), r.outputs)
	}
	t, ok := value.(*tensor.Tensor)
	if !ok && value != nil {
		return badCall("output %q: only a tensor can be bound, not %T", name, value)
	}
	return frame.SetOutput(index, t)
}

// Run computes the outputs from what is bound. After an error the Runner still works.
func (r *Runner) Run(ctx context.Context) error {
	frame, err := r.enter((*tryLock).TryLock)
	if err != nil {
		return err
	}
	defer r.use.Unlock()
	return frame.Run(ctx)
}

// Output returns an output of the last Run. It is valid until the next Run, for which it may be bound
// as an input. To keep it longer, Clone it or Move it.
func (r *Runner) Output(name string) (tensor.Value, error) {
	frame, err := r.enter((*tryLock).TryRLock)
	if err != nil {
		return nil, err
	}
	defer r.use.RUnlock()
	index, ok := r.outputAt[name]
	if !ok {
		return nil, badCall("the runner has no output %q: expected one of %q", name, r.outputs)
	}
	value := frame.Output(index)
	if value == nil {
		return nil, badCall("output %q has no value until Run succeeds", name)
	}
	return value, nil
}

// Stats returns the figures as of the last Run.
func (r *Runner) Stats() Stats { return report(r, (*runtime.Frame).Stats) }

// Timings returns the steps that have run, in order, if the Runner was made WithTimings.
func (r *Runner) Timings() []Timing { return report(r, (*runtime.Frame).Timings) }

// report gives the zero T for a Runner that is closed or in use.
func report[T any](r *Runner, of func(*runtime.Frame) T) (result T) {
	if r == nil || !r.use.TryRLock() {
		return result
	}
	defer r.use.RUnlock()
	if frame := r.frame.Load(); frame != nil {
		result = of(frame)
	}
	return result
}

// Close lets go of the Runner's memory. A run under way finishes. Closing again, or closing nil, does nothing.
func (r *Runner) Close() error {
	if r == nil {
		return nil
	}
	frame := r.frame.Swap(nil)
	if frame == nil {
		return nil
	}
	r.cleanup.Stop()
	return frame.Close()
}

// bindAll sets the inputs of one Session.Run.
func (s *Session) bindAll(frame *runtime.Frame, inputs Values) error {
	found := 0
	var failure error
	for i := range s.inputs {
		value, ok := inputs[s.inputs[i].Name]
		if ok {
			found++
		} else if s.defaults[i] != nil {
			value = s.defaults[i]
		} else {
			continue
		}
		if err := frame.SetInput(i, value); failure == nil {
			failure = err
		}
	}
	if found < len(inputs) {
		for name := range inputs {
			if _, ok := s.inputAt[name]; !ok {
				return s.unknownInput(name)
			}
		}
	}
	return failure
}
