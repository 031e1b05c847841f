package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

const (
	// replaysKept bounds the shapes and addresses that one deviceGraph remembers.
	replaysKept = 16
	// fewestRecordedSteps is the fewest steps that are cheaper to replay than to enqueue.
	fewestRecordedSteps = 3
	// recordingTries is more than one because other code spoils a recording if it synchronises the device meanwhile.
	recordingTries = 3
)

// A deviceGraph is a run of consecutive steps on the device, as a CUDA graph is. The first time that it meets
// some shapes and addresses it enqueues the steps, the second time it records them, and then it
// replays. So shapes that never come again pay for no recording. The length of a KV cache is not among the shapes.
type deviceGraph struct {
	steps []*step
	// key is all that the work depends on: first the shapes, and then the addresses.
	key []int64
	// shapeKeyLen is the length of the first part, or 0 if the segment has been planned since that was made.
	shapeKeyLen int
	// known has the most recently used first.
	known   []replay
	enqueue func() error
}

type replay struct {
	key       []int64
	recording backend.Recording
	// failures counts the attempts to record.
	failures int
}

// recordable leaves out the steps that involve the host, or that find their memory only as they run.
func (st *step) recordable() bool {
	return st.node.OnDevice && !isTransfer(st.node.Node) && (st.out[0] == nil || !st.out[0].kernelAllocates || st.earlyAppender() != nil)
}

func (st *step) earlyAppender() *appendKernel {
	if k, ok := st.kernel.(*appendKernel); ok && k.locatesEarly {
		return k
	}
	return nil
}

// locateCaches gives the caches that some steps extend their memory, which is part of a recording's key.
func (f *Frame) locateCaches(steps []*step) error {
	for _, st := range steps {
		if k := st.earlyAppender(); k != nil && st.computes {
			f.current = st
			if err := k.locate(&st.call); err != nil {
				return st.wrapError(err)
			}
		}
	}
	return nil
}

// runWithDevice is run for a segment whose steps may be on either side.
func (s *segment) runWithDevice(f *Frame) error {
	for rest := s.running; len(rest) > 0; {
		length := 0
		for length < len(rest) && rest[length].recordable() {
			length++
		}
		steps := rest[:max(length, 1)]
		rest = rest[len(steps):]
		err := f.locateCaches(steps)
		switch {
		case err != nil:
		case length < fewestRecordedSteps:
			err = f.runSteps(steps)
		default:
			err = deviceGraphOf(steps).run(f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func deviceGraphOf(steps []*step) *deviceGraph {
	first := steps[0]
	if first.deviceGraph == nil {
		s := &deviceGraph{}
		s.enqueue = func() error { return first.frame.runSteps(s.steps) }
		first.deviceGraph, first.segment.deviceGraphs = s, append(first.segment.deviceGraphs, s)
	}
	first.deviceGraph.steps = steps
	return first.deviceGraph
}

func (s *deviceGraph) run(f *Frame) error {
	if f.team.Cancelled() {
		return errCancelled
	}
	f.current = s.steps[0]
	s.makeKey()
	s.addAllocations(f)
	r, seen, err := s.lookUp()
	if err != nil {
		return err
	}
	if seen && r.recording == nil && r.failures < recordingTries {
		// A step's own error comes again below.
		r.recording, err = f.stream.Record(s.enqueue)
		if err != nil && !f.team.Cancelled() {
			r.failures++
		}
	}
	if r.recording == nil {
		return s.enqueue()
	}
	f.stream.busy = true
	f.stream.replays++
	return failure.External(r.recording.Replay())
}

// lookUp moves the key's entry to the front. A new key takes the place of the least recently used.
func (s *deviceGraph) lookUp() (r *replay, seen bool, err error) {
	at := slices.IndexFunc(s.known, func(r replay) bool { return slices.Equal(r.key, s.key) })
	seen = at >= 0
	if !seen {
		if len(s.known) < replaysKept {
			s.known = append(s.known, replay{})
		}
		at = len(s.known) - 1
		if old := s.known[at].recording; old != nil {
			err = failure.External(old.Close())
		}
		s.known[at] = replay{key: append(s.known[at].key[:0], s.key...)}
	}
	found := s.known[at]
	copy(s.known[1:], s.known[:at])
	s.known[0] = found
	return &s.known[0], seen, err
}

func (s *deviceGraph) makeKey() {
	if s.shapeKeyLen == 0 {
		s.key = s.key[:0]
		for _, st := range s.steps {
			s.key = append(s.key, int64(st.index), int64(st.scratch.size))
			st.eachOperand(func(o *ir.Operand) { s.addShape(o, st.unsized(o)) })
		}
		s.shapeKeyLen = len(s.key)
	}
	s.key = s.key[:s.shapeKeyLen]
	for _, st := range s.steps {
		s.key = append(s.key, int64(uintptr(st.scratch.Base)))
		st.eachOperand(s.addAddress)
	}
}

// addAllocations is needed because a recorded copy refers to the driver's own record of an allocation. So it
// cannot be replayed once that is freed, even if the next has the same address.
func (s *deviceGraph) addAllocations(f *Frame) {
	add := func(v *valueState) {
		if b := v.own.Block; b.OnDevice() {
			s.key = append(s.key, b.Allocation)
		}
	}
	s.key = append(s.key, f.stream.generation)
	for _, in := range f.main.inputs {
		add(in)
	}
	for _, d := range f.main.bound {
		add(d.target)
	}
}

func (st *step) eachOperand(visit func(*ir.Operand)) {
	for _, c := range st.copies {
		visit(&c.from.Operand)
	}
	for _, operands := range [...][]*ir.Operand{st.call.In, st.call.Out} {
		for _, o := range operands {
			if o != nil {
				visit(o)
			}
		}
	}
}

func (st *step) unsized(o *ir.Operand) bool {
	kernel := st.kernel
	if k := st.earlyAppender(); k != nil {
		kernel = k.writer
	}
	k, ok := kernel.(backend.LengthsAsData)
	return ok && k.Unsized(&st.call, o)
}

func (s *deviceGraph) addShape(o *ir.Operand, unsized bool) {
	s.key = append(s.key, int64(o.Rank()))
	for axis, d := range o.Dims {
		if unsized {
			d = -1
		}
		s.key = append(s.key, int64(d), int64(o.Strides[axis]))
	}
	// An operand on the host decides shapes, unless it is an absorbed constant, which has no elements.
	if unsized || o.Buffer.OnDevice || o.Buffer.Base == nil {
		return
	}
	for i := range o.Count() {
		var bits int64
		for _, b := range elementBytes(o, i) {
			bits = bits<<8 | int64(b)
		}
		s.key = append(s.key, bits)
	}
}

func (s *deviceGraph) addAddress(o *ir.Operand) {
	if o.Buffer.OnDevice {
		s.key = append(s.key, int64(uintptr(o.Buffer.Base))+int64(o.Offset))
	}
}
