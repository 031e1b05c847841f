package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// frameBuilder cuts a routine into segments and gives each value a slot.
type frameBuilder struct {
	*frame
	slots   map[*ir.Value]*slot
	escaped map[*slot]bool
	// watched has the last segment to watch each value.
	watched map[*slot]*segment
}

// newFrame makes the state for computing some of a routine's outputs, or all if wanted is nil.
func newFrame(e *engine, r *routine, wanted []int) *frame {
	b := frameBuilder{&frame{engine: e, routine: r}, map[*ir.Value]*slot{}, map[*slot]bool{}, map[*slot]*segment{}}
	b.cut()
	for _, v := range r.graph.Inputs {
		b.inputs = append(b.inputs, b.slotOf(v))
	}
	outputs := r.graph.Outputs
	if wanted != nil {
		outputs = make([]*ir.Value, len(wanted))
		for i, index := range wanted {
			outputs[i] = r.graph.Outputs[index]
		}
	}
	for _, n := range r.nodesFor(outputs) {
		b.addStep(n)
	}
	for _, v := range outputs {
		source := b.slotOf(v)
		if b.pending(source, false) {
			b.cut()
		}
		b.escape(source)
		source.setWish(nil)
		b.outputs = append(b.outputs, newDelivery(v, source))
	}
	return b.frame
}

func (r *routine) nodesFor(outputs []*ir.Value) []*node {
	needed := map[*ir.Value]bool{}
	mark(needed, outputs)
	var nodes []*node
	for _, n := range slices.Backward(r.nodes) {
		if slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return needed[v] }) {
			nodes = append(nodes, n)
			mark(needed, n.In)
		}
	}
	slices.Reverse(nodes)
	return nodes
}

func (b frameBuilder) cut() { b.segments = append(b.segments, &segment{}) }

func (b frameBuilder) current() *segment { return b.segments[len(b.segments)-1] }

func (b frameBuilder) slotOf(v *ir.Value) *slot {
	if v == nil || b.slots[v] != nil {
		return b.slots[v]
	}
	s := newSlot(v.DType())
	if v.IsConst() {
		s.Wrap(v.Const)
	}
	readers := v.Exports
	for _, user := range v.Uses {
		if user.Op != "Shape" && user.Op != "Size" {
			readers++
		}
	}
	s.wish.passable, b.slots[v] = readers == 1, s
	return s
}

// pending reports whether a value's shape, or if asked its elements, is unknown when the current segment starts.
func (b frameBuilder) pending(s *slot, elements bool) bool {
	p := s.producer
	return p != nil && p.segment == b.current() && (p.ends || elements && !p.node.host)
}

// escape keeps a value to the end of its segment.
func (b frameBuilder) escape(s *slot) {
	if s.producer != nil && !b.escaped[s] {
		b.escaped[s] = true
		s.producer.segment.escapes = append(s.producer.segment.escapes, s)
	}
}

func (b frameBuilder) addStep(n *node) {
	st := &step{node: n, engine: b.engine, kernel: n.binding.New(), ends: endsSegment(n.Node)}
	st.call = backend.Call{Memory: st, Team: b.engine.team, Limits: &b.engine.limits}
	st.call.Node, st.scratch.OnDevice = n.Node, n.OnDevice
	if b.engine.lane != nil {
		st.call.Queue = b.engine.lane.Queue
	}
	decides := func(i int) bool { return i < len(n.Args()) && n.def.Decides(i) }
	for i, v := range n.In {
		in := b.slotOf(v)
		st.in, st.call.In = append(st.in, in), append(st.call.In, nil)
		if in != nil && b.pending(in, decides(i)) {
			b.cut()
		}
	}
	st.segment, st.index = b.current(), len(b.current().steps)
	st.segment.steps, st.segment.stale = append(st.segment.steps, st), append(st.segment.stale, true)
	for i, in := range st.in {
		if in != nil {
			in.readers = append(in.readers, st)
		}
		if in == nil || n.def.ShapeOnly || n.In[i].IsConst() || in.producer != nil && in.producer.node.host {
			continue
		}
		if in.producer != nil && in.producer.segment != st.segment {
			b.escape(in)
		}
		if decides(i) && b.watched[in] != st.segment {
			b.watched[in] = st.segment
			st.segment.watches = append(st.segment.watches, watch{value: in})
		}
	}
	st.out, st.call.Out = make([]*slot, len(n.Out)), make([]*ir.Operand, len(n.Out))
	for i, v := range n.Out {
		if out := b.slotOf(v); out != nil {
			out.producer, st.out[i], st.call.Out[i] = st, out, &out.Operand
			out.own.OnDevice = n.OnDevice
			if n.host && !n.OnDevice {
				st.results = append(st.results, watch{value: out})
			}
		}
	}
	wishForReshape(st)
}
