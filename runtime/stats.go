package runtime

import (
	"slices"
	"time"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// Stats describes a frame's memory.
type Stats struct {
	// ArenaBytes is the memory planned for intermediate values.
	ArenaBytes int
	// ArenaLowerBoundBytes is the most of those bytes that are live at once, below which no plan can go.
	ArenaLowerBoundBytes int
	// DeviceArenaBytes is the memory planned for intermediate values on an accelerator.
	DeviceArenaBytes int
	// Replays counts the times that a sequence of steps went to an accelerator as one recording.
	Replays int64
	// PatternHits and PatternMisses count the lookups of memory plans by all the program's frames.
	// There is one only when a value outgrows its slot.
	PatternHits, PatternMisses int64
}

// Timing is the time spent in one step, and its work. Those of If, Loop and Scan include their subgraphs.
type Timing struct {
	// Node is the name of the model's node that the step stands for, the last if it fuses several.
	Node string
	// Op is the operator that runs. The names of fused ones may change between releases.
	// It ends in " (copy)" for a view that had to be copied, and in " (output copy)" for the copy
	// of the node's result to an output of the model.
	Op string
	// Via is the view, such as Transpose or Slice, that left an input scattered or reordered in the last run, if
	// any. A view has no time of its own: what it costs is part of the step that reads it.
	Via string
	// Provider names the provider that runs it.
	Provider string
	// Output is the type and shape of the step's first output in the last run.
	Output string
	Calls  int64
	Total  time.Duration
	// FLOPs is the nominal arithmetic of all the calls, in floats or integers: two for each term of a product,
	// convolution, attention or recurrent layer, and one for each element of a simpler operator. It is 0 for
	// one that only moves data or whose work is not known.
	FLOPs int64
	// Bytes is the size of the inputs, weights and outputs of all the calls. Of a table, only what is gathered counts.
	Bytes int64
}

// Step is a node as it is after optimisation.
type Step struct {
	// Node and Op are as in a Timing.
	Node, Op string
	// Provider names the provider that runs it.
	Provider string
	// ShapeOnly marks arithmetic on shapes, which runs only when those change.
	ShapeOnly bool
	// View marks a step that moves no data, unless the layout that it is given forces a copy.
	View bool
	// Depth counts the subgraphs around the step. They follow the step that runs them.
	Depth int
}

// Steps lists what the program runs, in order.
func (p *Program) Steps() []Step {
	return p.appendSteps(nil, 0)
}

func (r *compiledGraph) appendSteps(steps []Step, depth int) []Step {
	for _, n := range r.nodes {
		steps = append(steps, Step{n.Name, n.Op, n.provider, n.shapeOnly, n.def.View, depth})
		for _, body := range n.bodies {
			steps = body.appendSteps(steps, depth+1)
		}
	}
	return steps
}

// Stats returns the figures as of the last run.
func (f *Frame) Stats() Stats {
	lookups := f.program.patterns.Stats()
	stats := Stats{PatternHits: lookups.Hits, PatternMisses: lookups.Misses}
	if l := f.stream; l != nil {
		stats.Replays = l.replays
	}
	f.eachGraph(func(g *graphState) { g.addMemory(&stats) })
	return stats
}

func (g *graphState) addMemory(stats *Stats) {
	for _, s := range g.segments {
		if pattern := s.host.pattern; pattern != nil {
			stats.ArenaBytes += pattern.Size()
			stats.ArenaLowerBoundBytes += pattern.LowerBound()
		}
		if pattern := s.device.pattern; pattern != nil {
			stats.DeviceArenaBytes += pattern.Size()
		}
	}
}

// Timings returns the steps that have run, in order, if the frame is timed.
func (f *Frame) Timings() []Timing {
	var timings []Timing
	for _, s := range f.main.segments {
		for _, st := range s.steps {
			if st.profile != nil && st.profile.Calls > 0 {
				timings = append(timings, st.profile.timing(st.operator(), firstPresent(st.call.Out), st.in))
			}
		}
	}
	for _, d := range f.main.outputs {
		if d.profile != nil && d.profile.Calls > 0 {
			timings = append(timings, d.profile.timing(d.profile.Op+outputCopy, &d.target.Operand, []*valueState{d.source}))
		}
	}
	return timings
}

func (s *profileEntry) timing(op string, output *ir.Operand, inputs []*valueState) Timing {
	t := s.Timing
	t.Op, t.Output = op, output.String()
	for _, in := range inputs {
		// The copy of an output already has its last view's name.
		if view := scatteredBy(in); view != nil && view != s.node {
			t.Via = view.Op
			break
		}
	}
	return t
}

// scatteredBy returns the view that keeps a value from being packed, or nil. It looks through further views,
// and through steps that give their output the layout of an input.
func scatteredBy(s *valueState) *node {
	const farthest = 16 // so that a long chain does not take quadratic time
	for range farthest {
		if s == nil || s.producer == nil || s.DType == tensor.Undefined || s.Packed(nil) {
			break
		}
		st := s.producer
		if st.node.def.View {
			s = st.in[0]
			if st.node.Op == "Transpose" || s.Packed(nil) {
				return st.node
			}
			continue
		}
		i := slices.IndexFunc(st.in, func(in *valueState) bool {
			return in != nil && slices.Equal(in.Dims, s.Dims) && slices.Equal(in.Strides, s.Strides)
		})
		if i < 0 {
			break
		}
		s = st.in[i]
	}
	return nil
}

func firstPresent(operands []*ir.Operand) *ir.Operand {
	for _, o := range operands {
		if o != nil {
			return o
		}
	}
	return nil
}
