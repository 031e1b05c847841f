package runtime

import (
	"time"

	"github.com/ortgo/ortgo/internal/ir"
)

// Stats describes a frame's memory.
type Stats struct {
	// ArenaBytes is the memory planned for intermediate values.
	ArenaBytes int
	// LiveBytes is the most of those bytes that are live at once, below which no plan can go.
	LiveBytes int
	// PatternHits and PatternMisses count the lookups of memory plans by all the program's frames.
	// There is one only when a value outgrows its slot.
	PatternHits, PatternMisses int64
}

// Timing is the time spent in one step. That of If, Loop and Scan includes their subgraphs.
type Timing struct {
	// Node is the name of the model's node that the step stands for, the last if it fuses several.
	Node string
	// Op is the operator that runs. The names of fused ones may change between releases.
	Op string
	// Output is the type and shape of the step's first output in the last run.
	Output string
	Calls  int64
	Total  time.Duration
}

// Stats returns the figures as of the last run.
func (f *Frame) Stats() Stats {
	lookups := f.program.patterns.Stats()
	stats := Stats{PatternHits: lookups.Hits, PatternMisses: lookups.Misses}
	f.frame.addMemory(&stats)
	for _, inner := range f.frame.engine.inner {
		inner.addMemory(&stats)
	}
	return stats
}

func (f *frame) addMemory(stats *Stats) {
	for _, s := range f.segments {
		if s.pattern != nil {
			stats.ArenaBytes += s.pattern.Size()
			stats.LiveBytes += s.pattern.LowerBound()
		}
	}
}

// Timings returns the steps that have run, in order, if the frame is timed.
func (f *Frame) Timings() []Timing {
	var timings []Timing
	for _, s := range f.frame.segments {
		for _, st := range s.steps {
			if st.calls == 0 {
				continue
			}
			op := st.node.Op
			if !st.computes {
				op += " (copy)"
			}
			timings = append(timings, Timing{st.node.Name, op, firstPresent(st.call.Out).String(), st.calls, st.elapsed})
		}
	}
	return timings
}

func firstPresent(operands []*ir.Operand) *ir.Operand {
	for _, o := range operands {
		if o != nil {
			return o
		}
	}
	return nil
}
