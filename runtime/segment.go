package runtime

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// A segment is a stretch of steps whose shapes are all known when it starts. It has its own arena,
// so planning it never moves what earlier segments have computed.
type segment struct {
	// running are the steps with work to do on every run.
	running []*step
	// checked is the engine's clock when the steps were last found up to date.
	checked uint64
	watches []watch

	steps []*step
	// stale marks the steps to plan again. It is apart from them so that finding a few is quick.
	stale []bool
	// escapes are the values that later segments or the outputs read.
	escapes []*slot
	epoch   uint64
	// misplaced is set when lifetimes and addresses must be worked out again.
	misplaced    bool
	host, device arena
}

// A watch notices when a computed or fed value that decides shapes has new elements.
type watch struct {
	value      *slot
	last, next []byte
	// held is the budget's count for the two copies.
	held int64
}

func (w *watch) checkWithinBudget(e *engine) error {
	if count := w.value.Count(); count > smallConstant {
		if err := e.grow(&w.held, limit.Product(count, w.value.DType.Size(), 3)); err != nil {
			return fmt.Errorf("a shape depends on %v: %w", &w.value.Operand, err)
		}
	}
	w.check(e)
	return nil
}

func (w *watch) check(e *engine) {
	w.next = w.next[:0]
	for i := range w.value.Count() {
		if w.value.DType == tensor.String {
			w.next = append(append(w.next, *(*string)(w.value.At(i))...), 0)
		} else {
			w.next = append(w.next, elementBytes(&w.value.Operand, i)...)
		}
	}
	if !bytes.Equal(w.last, w.next) {
		w.last = append(w.last[:0], w.next...)
		w.value.stamp(e)
	}
}

func elementBytes(o *ir.Operand, index int) []byte {
	return unsafe.Slice((*byte)(o.At(index)), o.DType.Size())
}

// checkIfSmall assumes that a large value has changed.
func (w *watch) checkIfSmall(e *engine) {
	if w.value.Count() <= smallConstant {
		w.check(e)
		return
	}
	w.last = w.last[:0]
	w.value.stamp(e)
}

// replan plans the steps whose inputs have changed, and reports whether there were any.
func (s *segment) replan(e *engine) (replanned bool, err error) {
	everything := s.epoch != e.epoch
	for i := range s.stale {
		if everything || s.stale[i] {
			st := s.steps[i]
			e.current, s.stale[i], replanned = st, false, true
			e.team.Poll()
			if e.observer != nil {
				err = e.observer.plan(st)
			} else {
				err = st.plan()
			}
			if err != nil {
				return true, st.blame(err)
			}
		}
	}
	s.epoch, s.misplaced = e.epoch, s.misplaced || everything
	return replanned || everything, nil
}

// forever is the last step of a buffer that outlives its segment.
const forever = math.MaxInt32

// measureLifetimes works from the buffers that operands really use, since whether a value is a view
// or a copy depends on the shapes. A step's copies happen at an even time and its kernel at the next.
func (s *segment) measureLifetimes() {
	s.running = s.running[:0]
	for i, st := range s.steps {
		if st.node.host || !st.computes && len(st.copies) == 0 {
			continue
		}
		s.running = append(s.running, st)
		for _, c := range st.copies {
			s.touch(&c.from.Operand, 2*i)
			c.own.begin(2 * i)
		}
		for _, in := range st.call.In {
			s.touch(in, 2*i+1)
		}
		for _, out := range st.out {
			if out != nil {
				out.own.begin(2*i + 1)
			}
		}
		st.scratch.begin(2*i + 1)
	}
	for _, v := range s.escapes {
		s.touch(&v.Operand, forever)
	}
}

func (b *buffer) begin(time int) { b.first, b.last, b.home = time, time, nil }

func (s *segment) touch(o *ir.Operand, time int) {
	if o == nil {
		return
	}
	if b := bufferOf(o); b.segment == s {
		b.last = time
	}
}

// overwriteInPlace lets outputs take over the inputs that die at their step.
func (s *segment) overwriteInPlace() {
	for _, st := range s.running {
		for _, pair := range st.inPlace {
			out, in := st.out[pair[0]], st.call.In[pair[1]]
			if out == nil || in == nil || !s.canOverwrite(st, &out.own, &out.Operand, in) {
				continue
			}
			home := bufferOf(in)
			if home.home != nil {
				home = home.home
			}
			if !slices.ContainsFunc(st.out, func(other *slot) bool { return other != nil && other.own.home == home }) {
				out.own.overwrites, out.own.home, home.last = bufferOf(in), home, out.own.last
			}
		}
	}
}

func (s *segment) canOverwrite(st *step, own *buffer, out, in *ir.Operand) bool {
	old := bufferOf(in)
	return own.segment == s && own.size > 0 && !own.delivered && own.home == nil &&
		old.segment == s && old.size == own.size && old.last == own.first && st.readsOnlyAs(in.Buffer, out)
}

func sameLayout(a, b *ir.Operand) bool {
	if a.Offset != b.Offset || a.DType.Size() != b.DType.Size() || !slices.Equal(a.Dims, b.Dims) {
		return false
	}
	for axis, d := range a.Dims {
		if d > 1 && a.Strides[axis] != b.Strides[axis] {
			return false
		}
	}
	return true
}

func (s *segment) layOut(e *engine) error {
	s.misplaced = false
	s.measureLifetimes()
	s.overwriteInPlace()
	if err := s.host.layOut(e); err != nil {
		return err
	}
	return s.device.layOut(e)
}

func (s *segment) run(e *engine) error {
	if e.lane != nil && !e.timed {
		return s.runWithDevice(e)
	}
	return runSteps(e, s.running)
}

func runSteps(e *engine, steps []*step) error {
	for _, st := range steps {
		e.current = st
		var err error
		if e.observer != nil {
			err = e.observer.run(st)
		} else {
			err = st.run()
		}
		if err != nil {
			return st.blame(err)
		}
	}
	return nil
}
