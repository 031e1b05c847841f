package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// stateBuilder cuts a graph into segments and gives each value its state.
type stateBuilder struct {
	*graphState
	values   map[*ir.Value]*valueState
	keptLive map[*valueState]bool
	// watched has the last segment to watch each value.
	watched map[*valueState]*segment
}

// newGraphState makes the state for computing some of a graph's outputs, or all if wanted is nil.
func newGraphState(f *Frame, r *compiledGraph, wanted []int) *graphState {
	b := stateBuilder{&graphState{frame: f, compiled: r}, map[*ir.Value]*valueState{}, map[*valueState]bool{}, map[*valueState]*segment{}}
	b.cut()
	for _, v := range r.graph.Inputs {
		b.inputs = append(b.inputs, b.stateOf(v))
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
		source := b.stateOf(v)
		if b.pending(source, false) {
			b.cut()
		}
		b.keepLive(source)
		source.preferOrder(nil)
		b.outputs = append(b.outputs, newGraphOutput(v, source))
	}
	for _, d := range b.outputs {
		d.source.outputSegment = b.last()
	}
	return b.graphState
}

func (r *compiledGraph) nodesFor(outputs []*ir.Value) []*node {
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

func (b stateBuilder) cut() { b.segments = append(b.segments, &segment{dirty: dirtyAll}) }

func (b stateBuilder) stateOf(v *ir.Value) *valueState {
	if v == nil || b.values[v] != nil {
		return b.values[v]
	}
	s := newValueState(v.DType())
	if v.IsConst() {
		s.Wrap(v.Const)
	}
	readers := v.Exports
	for _, user := range v.Uses {
		if user.Op != "Shape" && user.Op != "Size" {
			readers++
		}
	}
	s.preferred.soleReader, b.values[v] = readers == 1, s
	return s
}

// pending reports whether a value's shape, or if asked its elements, is unknown when the current segment starts.
func (b stateBuilder) pending(s *valueState, elements bool) bool {
	p := s.producer
	return p != nil && p.segment == b.last() && (p.endsSegment || elements && !p.node.shapeOnly)
}

// keepLive keeps a value to the end of its segment.
func (b stateBuilder) keepLive(s *valueState) {
	if s.producer != nil && !b.keptLive[s] {
		b.keptLive[s] = true
		s.producer.segment.liveOut = append(s.producer.segment.liveOut, s)
	}
}

func (b stateBuilder) addStep(n *node) {
	st := &step{node: n, frame: b.frame, kernel: n.binding.New(), endsSegment: endsSegment(n.Node)}
	st.call = backend.Call{Memory: st, Team: b.frame.team, Limits: &b.frame.program.limits, Cache: b.frame.config.Cache}
	st.call.Node, st.scratch.OnDevice = n.Node, n.OnDevice
	if b.frame.stream != nil {
		st.call.Queue = b.frame.stream.Queue
	}
	decides := func(i int) bool { return i < len(n.Args()) && n.def.Decides(i) }
	for i, v := range n.In {
		in := b.stateOf(v)
		st.in, st.call.In = append(st.in, in), append(st.call.In, nil)
		if in != nil && b.pending(in, decides(i)) {
			b.cut()
		}
	}
	st.segment, st.index = b.last(), len(b.last().steps)
	st.segment.steps, st.segment.stale = append(st.segment.steps, st), append(st.segment.stale, true)
	for i, in := range st.in {
		if in != nil {
			in.readers = append(in.readers, st)
		}
		if in == nil || n.def.ShapeOnly || n.In[i].IsConst() || in.producer != nil && in.producer.node.shapeOnly {
			continue
		}
		if in.producer != nil && in.producer.segment != st.segment {
			b.keepLive(in)
		}
		if decides(i) && b.watched[in] != st.segment {
			b.watched[in] = st.segment
			st.segment.watches = append(st.segment.watches, watch{value: in})
		}
	}
	st.out, st.call.Out = make([]*valueState, len(n.Out)), make([]*ir.Operand, len(n.Out))
	for i, v := range n.Out {
		if out := b.stateOf(v); out != nil {
			out.producer, st.out[i], st.call.Out[i] = st, out, &out.Operand
			out.own.OnDevice = n.OnDevice
			if n.shapeOnly && !n.OnDevice {
				st.results = append(st.results, watch{value: out})
			}
		}
	}
	preferOrderForReshape(st)
	b.trackReferences(st)
}
