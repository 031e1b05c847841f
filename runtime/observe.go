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

// An observer times and labels what an engine does. An engine that needs neither has none.
type observer struct {
	engine *engine
	// labels is nil unless the program has ProfileLabels.
	labels *labeller
	// timeline is that in the context of the last timed run, or nil.
	timeline *timeline.Timeline
	// done is the work of all timed steps so far. What it gains during a step includes that step's subgraphs.
	done      cost.Work
	estimator cost.Estimator
	sites     int
	// depth counts the timed steps under way.
	depth int
}

// A site is where an observer finds time spent: a step, or the copy of an output.
type site struct {
	// node is nil for an output that no step makes.
	node  *node
	index int
	// Timing has the names and the sums, without Output.
	Timing
	// each is the work of one call, as of the engine's clock in estimated.
	each      cost.Work
	estimated uint64
	// region is the name in an execution trace, once there has been one.
	region string
}

// outputCopy follows the operator whose result is copied to an output at the end of a run.
const outputCopy = " (output copy)"

func newObserver(e *engine, model string) *observer {
	if !e.timed && model == "" {
		return nil
	}
	o := &observer{engine: e}
	if model != "" {
		o.labels = &labeller{model: printable(model), team: e.team}
	}
	return o
}

func (o *observer) runFrame(ctx context.Context, f *frame) error {
	if o.engine.timed {
		o.timeline, o.depth = timeline.From(ctx), 0
	}
	if o.labels != nil {
		o.labels.begin(ctx)
		defer o.labels.end(ctx)
	}
	return f.runGuarded(ctx, f.runOnCopies)
}

func (o *observer) newSite(n *node) *site {
	s := &site{node: n, index: o.sites}
	o.sites++
	if n != nil {
		s.Node, s.Op, s.Provider = n.Name, n.Op, n.provider
	}
	return s
}

func (o *observer) siteOf(st *step) *site {
	if st.site == nil {
		st.site = o.newSite(st.node)
	}
	return st.site
}

// name tells nodes apart even if the model has not named them.
func (s *site) name() string {
	if s.node == nil {
		return s.Node
	}
	return cmp.Or(s.Node, s.node.Origin.Place)
}

func (o *observer) plan(st *step) error {
	s := o.siteOf(st)
	slice := o.timeline.Begin(o.depth > 0)
	err := o.labels.do(s, st.plan)
	if slice.End() {
		slice.Describe("plan", "plan "+s.Op, timeline.Args{Node: s.name()})
	}
	return err
}

func (o *observer) layOut(s *segment) error {
	slice := o.timeline.Begin(o.depth > 0)
	err := s.layOut(o.engine)
	if slice.End() {
		slice.Describe("plan", "lay out memory", timeline.Args{})
	}
	return err
}

func (o *observer) run(st *step) error {
	s := o.siteOf(st)
	if !o.engine.timed {
		return o.labels.do(s, st.run)
	}
	slice, before := o.timeline.Begin(o.depth > 0), o.done
	o.depth++
	err := o.time(s, st.run)
	o.depth--
	kept := slice.End()
	if err != nil {
		return err
	}
	if s.estimated != o.engine.clock {
		s.each, s.estimated = o.estimate(st), o.engine.clock
	}
	if work := o.count(s, before); kept {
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

func (o *observer) estimate(st *step) (work cost.Work) {
	_, appends := st.kernel.(*appendKernel)
	switch {
	case appends:
		work.Bytes = 2 * cost.Bytes(st.call.In[1])
	case st.computes && st.node.bodies == nil:
		work = o.estimator.Of(&st.call.Call)
	}
	for _, c := range st.copies {
		work.Bytes += cost.Bytes(&c.from.Operand) + cost.Bytes(&c.Operand)
	}
	return work
}

// copyOutput gives the copy to the step that made the output. That is usually a view, such as a Transpose,
// whose whole cost this is.
func (o *observer) copyOutput(d *delivery) error {
	if d.site == nil {
		if st := d.source.producer; st != nil {
			d.site = o.newSite(st.node)
		} else {
			d.site = o.newSite(nil)
			d.site.Node, d.site.Op, d.site.Provider = d.info.Name, "Identity", hostBackend{}.Name()
		}
	}
	s, work := d.site, func() error { return d.copy(o.engine) }
	if !o.engine.timed {
		return o.labels.do(s, work)
	}
	slice := o.timeline.Begin(o.depth > 0)
	err := o.time(s, work)
	kept := slice.End()
	if err != nil {
		return err
	}
	s.each.Bytes = cost.Bytes(&d.source.Operand) + cost.Bytes(&d.target.Operand)
	if work := o.count(s, o.done); kept {
		slice.Describe("step", s.Op+outputCopy, s.args(work, nil, []*ir.Operand{&d.target.Operand}))
	}
	return nil
}

// time waits for the accelerator, so that its work counts where it was asked for.
func (o *observer) time(s *site, work func() error) error {
	start := time.Now()
	err := o.labels.do(s, func() error {
		if err := work(); err != nil {
			return err
		}
		return o.engine.lane.wait()
	})
	s.Total += time.Since(start)
	s.Calls++
	return err
}

// count adds a call's own work, and returns that together with all since before.
func (o *observer) count(s *site, before cost.Work) cost.Work {
	o.done.Add(s.each)
	work := o.done.Sub(before)
	s.FLOPs += work.Operations
	s.Bytes += work.Bytes
	return work
}

func (s *site) args(work cost.Work, in, out []*ir.Operand) timeline.Args {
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
