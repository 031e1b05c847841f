package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
)

const (
	// The floors are noise that a process cannot see in its own rounds, such as where its memory lies.
	modelFloor, operatorFloor = 0.05, 0.10
	// minShare is the part of the whole run that an operator's change must reach to count.
	minShare = 0.02
)

// Verdict is what a change amounts to.
type Verdict int

// Only TooSlow fails a comparison.
const (
	Noise  Verdict = iota
	Slight         // beyond the noise, but under minShare
	Faster
	Slower
	TooSlow // beyond both the noise and the threshold
)

// Change is how one time moved. The times are the fastest rounds' in milliseconds, and 0 where an operator is absent.
type Change struct {
	Name     string
	Old, New float64
	// Noise is the largest change in this direction, as a fraction of Old, that would mean nothing.
	Noise   float64
	Verdict Verdict
	// OldNodes and NewNodes count an operator's nodes.
	OldNodes, NewNodes int
}

// Result compares the repeats of one measurement with earlier ones.
type Result struct {
	Label string
	// Differences are those of the reports that may explain a change.
	Differences []string
	Model       []Change
	// Ops come by the time that they added, and only if both sides have them.
	Ops []Change
	// Nodes are those of the slower operators, by the time that they added.
	Nodes []Change
	// Regrouped says that work may have moved between operators, so that none fails alone.
	Regrouped bool
}

// Failed reports whether the model or an operator is too slow.
func (r Result) Failed() bool {
	return slices.ContainsFunc(slices.Concat(r.Model, r.Ops), func(c Change) bool { return c.Verdict == TooSlow })
}

// All compares each measurement among the new reports with its old one. The threshold is a fraction.
func All(old, reports []*bench.Report, threshold float64) (results []Result, err error) {
	for _, after := range Repeats(reports) {
		before, err := Match(old, after[0])
		if err != nil {
			return nil, err
		}
		results = append(results, compareRepeats(before, after, threshold))
	}
	return results, nil
}

func compareRepeats(before, after []*bench.Report, threshold float64) Result {
	result := Result{Label: after[0].Label(), Differences: differences(varied, before[0], after[0])}
	model := func(name string, time func(bench.Round) float64) {
		of := func(reports []*bench.Report) (times sample) {
			for _, r := range reports {
				times = times.with(r.Rounds, time)
			}
			return times
		}
		result.Model = append(result.Model, compareSamples(name, of(before), of(after), modelFloor, threshold))
	}
	model("p50", func(r bench.Round) float64 { return r.P50 })
	// Callers that hold each other up lose throughput, which a median may not show.
	if after[0].Concurrency > 1 {
		model("mean", meanOf)
	}
	if HaveOps(before) && HaveOps(after) {
		result.compareOps(operators(before), operators(after), threshold)
		result.trace(before, after)
	}
	return result
}

// HaveOps reports whether any of the reports has operators' times.
func HaveOps(reports []*bench.Report) bool {
	return slices.ContainsFunc(reports, func(r *bench.Report) bool { return len(r.Ops) > 0 })
}

// compareSamples compares the fastest rounds, since a busy machine only ever adds time. A change is real if the
// slower side never got near the other's usual time. That bound does not shrink with the number of rounds, as
// a t-test's or a rank test's would: rounds share a process and a few seconds, so they are not independent.
func compareSamples(name string, before, after sample, floor, threshold float64) Change {
	c := Change{Name: name, Old: before.fastest(), New: after.fastest()}
	if c.New < c.Old {
		bound := after.usual() * (1 + floor)
		c.Noise = 1 - c.New/cmp.Or(bound, 1)
		if c.Old > bound {
			c.Verdict = Faster
		}
		return c
	}
	bound := before.usual() * (1 + floor)
	c.Noise = bound/cmp.Or(c.Old, 1) - 1
	switch {
	case c.New > max(bound, c.Old*(1+threshold)):
		c.Verdict = TooSlow
	case c.New > bound:
		c.Verdict = Slower
	}
	return c
}

type operator struct {
	nodes int
	times sample
}

func operators(reports []*bench.Report) map[string]operator {
	all := map[string]operator{}
	for _, r := range reports {
		for _, op := range r.Ops {
			all[op.Op] = operator{op.Nodes, all[op.Op].times.with(op.Rounds, meanOf)}
		}
	}
	return all
}

func (r *Result) compareOps(before, after map[string]operator, threshold float64) {
	var oldTotal, newTotal float64
	for name, op := range before {
		r.Regrouped = r.Regrouped || after[name].nodes < op.nodes
		if _, kept := after[name]; !kept {
			after[name] = operator{}
		}
		oldTotal, newTotal = oldTotal+op.times.fastest(), newTotal+after[name].times.fastest()
	}
	modelFailed := r.Failed()
	for name, op := range after {
		c := compareSamples(name, before[name].times, op.times, operatorFloor, threshold)
		c.OldNodes, c.NewNodes = before[name].nodes, op.nodes
		// Operators are timed after the model. If they alone are slower, and all alike, the machine was busy.
		othersOld, othersNew := oldTotal-c.Old, newTotal-c.New
		standsOut := c.Old == 0 || othersOld > 0 && c.New/c.Old > othersNew/othersOld*(1+c.Noise)
		switch {
		case c.Verdict != Noise && math.Abs(c.New-c.Old) < minShare*r.Model[0].Old:
			c.Verdict = Slight
		case c.Verdict == TooSlow && (r.Regrouped || !modelFailed && !standsOut):
			c.Verdict = Slower
		}
		r.Ops = append(r.Ops, c)
	}
	sortByAdded(r.Ops)
}

// trace lists the nodes behind the slower operators. Nodes without names are told apart by their outputs.
func (r *Result) trace(before, after []*bench.Report) {
	slower := map[string]bool{}
	for _, op := range r.Ops {
		slower[op.Name] = op.Verdict >= Slower
	}
	byNode := func(reports []*bench.Report) map[string]float64 {
		least := map[string]float64{}
		for _, report := range reports {
			sums := map[string]float64{}
			for _, n := range report.Nodes {
				if slower[n.Op] {
					sums[cmp.Or(n.Node, "unnamed")+" ("+n.Op+", "+n.Output+")"] += n.Mean
				}
			}
			for name, sum := range sums {
				least[name] = min(sum, cmp.Or(least[name], sum))
			}
		}
		return least
	}
	old := byNode(before)
	for name, time := range byNode(after) {
		if time > old[name] {
			r.Nodes = append(r.Nodes, Change{Name: name, Old: old[name], New: time})
		}
	}
	sortByAdded(r.Nodes)
}

func sortByAdded(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(b.New-b.Old, a.New-a.Old), cmp.Compare(a.Name, b.Name))
	})
}
