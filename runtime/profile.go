package runtime

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ortgo/ortgo/internal/base/timeline"
	"github.com/ortgo/ortgo/internal/compiler/cost"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// A profiler times and labels what a frame does. A frame that needs neither has none.
type profiler struct {
	frame *Frame
	// labels is nil unless the program has ProfileLabels.
	labels *labeller
	// timeline is that in the context of the last timed run, or nil.
	timeline *timeline.Timeline
	// done is the work of all timed steps so far. What it gains during a step includes that step's subgraphs.
	done      cost.Work
	estimator cost.Estimator
	entries   int
	// depth counts the timed steps under way.
	depth int
}

// A profileEntry is where a profiler finds time spent: a step, or the copy of an output.
type profileEntry struct {
	// node is nil for an output that no step makes.
	node  *node
	index int
	// Timing has the names and the sums, without Output.
	Timing
	// each is the work of one call. It is estimated once for each plan.
	each      cost.Work
	estimated bool
	// region is the name in an execution trace, once there has been one.
	region string
}

// outputCopy follows the operator whose result is copied to an output at the end of a run.
const outputCopy = " (output copy)"

func newProfiler(f *Frame, model string) *profiler {
	if !f.config.Timed && model == "" {
		return nil
	}
	p := &profiler{frame: f}
	if model != "" {
		p.labels = &labeller{model: printable(model), team: f.team}
	}
	return p
}

func (p *profiler) begin(ctx context.Context) {
	if p.frame.config.Timed {
		p.timeline, p.depth = timeline.From(ctx), 0
	}
	if p.labels != nil {
		p.labels.begin(ctx)
	}
}

func (p *profiler) end(ctx context.Context) {
	if p.labels != nil {
		p.labels.end(ctx)
	}
}

func (p *profiler) newEntry(n *node) *profileEntry {
	s := &profileEntry{node: n, index: p.entries}
	p.entries++
	if n != nil {
		s.Node, s.Op, s.Provider = n.Name, n.Op, n.provider
	}
	return s
}

func (p *profiler) entryOf(st *step) *profileEntry {
	if st.profile == nil {
		st.profile = p.newEntry(st.node)
	}
	return st.profile
}

// name tells nodes apart even if the model has not named them.
func (s *profileEntry) name() string {
	if s.node == nil {
		return s.Node
	}
	return cmp.Or(s.Node, s.node.Origin.Place)
}

// plan and layOut only do the work if the profiler is nil.
func (p *profiler) plan(st *step) error {
	if p == nil {
		return st.plan()
	}
	s := p.entryOf(st)
	s.estimated = false
	slice := p.timeline.Begin(p.depth > 0)
	err := p.labels.do(s, st.plan)
	if slice.End() {
		slice.Describe("plan", "plan "+s.Op, timeline.Args{Node: s.name()})
	}
	return err
}

func (p *profiler) layOut(f *Frame, s *segment) error {
	if p == nil {
		return s.layOut(f)
	}
	slice := p.timeline.Begin(p.depth > 0)
	err := s.layOut(f)
	if slice.End() {
		slice.Describe("plan", "lay out memory", timeline.Args{})
	}
	return err
}

func (p *profiler) run(st *step) error {
	s := p.entryOf(st)
	if !p.frame.config.Timed {
		return p.labels.do(s, st.run)
	}
	slice, before := p.timeline.Begin(p.depth > 0), p.done
	p.depth++
	err := p.time(s, st.run)
	p.depth--
	kept := slice.End()
	if err != nil {
		return err
	}
	if !s.estimated || st.endsSegment {
		s.each, s.estimated = p.estimate(st), true
	}
	if work := p.count(s, before); kept {
		slice.Describe("step", st.operator(), s.args(work, st.call.In[:len(st.in)-st.node.Captures], st.call.Out))
	}
	return nil
}

// operator is the step's Op in a Timing.
func (st *step) operator() string {
	if !st.computes {
		return st.node.Op + " (copy)"
	}
	return st.node.Op
}

func (p *profiler) estimate(st *step) (work cost.Work) {
	_, appends := st.kernel.(*appendKernel)
	switch {
	case appends:
		work.Bytes = 2 * cost.Bytes(st.call.In[1])
	case st.computes && st.node.bodies == nil:
		work = p.estimator.Of(&st.call.Call)
	}
	for _, c := range st.copies {
		work.Bytes += cost.Bytes(&c.from.Operand) + cost.Bytes(&c.Operand)
	}
	return work
}

// copyOutput gives the copy to the step that made the output. That is usually a view, such as a Transpose,
// whose whole cost this is.
func (p *profiler) copyOutput(d *graphOutput) error {
	if d.profile == nil {
		if st := d.source.producer; st != nil {
			d.profile = p.newEntry(st.node)
		} else {
			d.profile = p.newEntry(nil)
			d.profile.Node, d.profile.Op, d.profile.Provider = d.info.Name, "Identity", hostBackend{}.Name()
		}
	}
	s, work := d.profile, func() error { return d.copy(p.frame) }
	if !p.frame.config.Timed {
		return p.labels.do(s, work)
	}
	slice := p.timeline.Begin(p.depth > 0)
	err := p.time(s, work)
	kept := slice.End()
	if err != nil {
		return err
	}
	s.each.Bytes = cost.Bytes(&d.source.Operand) + cost.Bytes(&d.target.Operand)
	if work := p.count(s, p.done); kept {
		slice.Describe("step", s.Op+outputCopy, s.args(work, nil, []*ir.Operand{&d.target.Operand}))
	}
	return nil
}

// time waits for the accelerator, so that its work counts where it was asked for.
func (p *profiler) time(s *profileEntry, work func() error) error {
	start := time.Now()
	err := p.labels.do(s, func() error {
		if err := work(); err != nil {
			return err
		}
		return p.frame.stream.wait()
	})
	s.Total += time.Since(start)
	s.Calls++
	return err
}

// count adds a call's own work, and returns that together with all since before.
func (p *profiler) count(s *profileEntry, before cost.Work) cost.Work {
	p.done.Add(s.each)
	work := p.done.Sub(before)
	s.FLOPs += work.Operations
	s.Bytes += work.Bytes
	return work
}

func (s *profileEntry) args(work cost.Work, in, out []*ir.Operand) timeline.Args {
	return timeline.Args{Node: s.name(), Provider: s.Provider, Inputs: listed(in), Outputs: listed(out), FLOPs: work.Operations, Bytes: work.Bytes}
}

// listed gives the types and shapes of the first operands that are present.
func listed(operands []*ir.Operand) string {
	const longest = 200
	var text []byte
	for _, o := range operands {
		switch {
		case o == nil:
		case len(text) > longest:
			return string(text) + ", ..."
		case len(text) > 0:
			text = fmt.Append(text, ", ", o)
		default:
			text = fmt.Append(text, o)
		}
	}
	return string(text)
}
