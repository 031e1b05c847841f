package bench

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ortgo/ortgo/session"
)

// measureOps uses a Runner of its own, since reading the clock at every step slows a run.
func (p Plan) measureOps(ctx context.Context, report *Report) (err error) {
	r, err := p.newRunner(ctx, session.WithTimings())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	c := &caller{run: r.Run}
	if err := p.warmUp(ctx, callerGroup{c}); err != nil {
		return err
	}
	warm := r.Timings()
	last, rounds := warm, map[string][]Round{}
	c.endRound = func(runs int64) {
		now := r.Timings()
		ops, _ := rank(last, now, runs)
		for _, op := range ops {
			rounds[op.Op] = append(rounds[op.Op], Round{Runs: runs, Mean: op.Mean})
		}
		last = now
	}
	timed, err := callerGroup{c}.time(ctx, phase{"timing operators", p.Duration / opsShare, minRounds, p.Progress})
	if timed.runs > 0 {
		report.Ops, report.Nodes = rank(warm, last, timed.runs)
		for i, op := range report.Ops {
			report.Ops[i].Rounds = rounds[op.Op]
		}
	}
	return err
}

// rank sums up what was added to the timings since before, slowest first.
func rank(before, after []session.Timing, runs int64) (ops []OpTime, nodes []NodeTime) {
	for _, step := range after {
		if len(before) > 0 && before[0].Node == step.Node && before[0].Op == step.Op {
			step.Total -= before[0].Total
			step.FLOPs -= before[0].FLOPs
			step.Bytes -= before[0].Bytes
			before = before[1:]
		}
		// Kept apart, so that a view which has become slow is not blamed on every operator of the reader's kind.
		if step.Via != "" {
			step.Op += " via " + step.Via
		}
		cost := Cost{milliseconds(step.Total) / float64(runs), step.FLOPs / runs, step.Bytes / runs}
		nodes = append(nodes, NodeTime{step.Node, step.Op, step.Output, cost})
		i := slices.IndexFunc(ops, func(op OpTime) bool { return op.Op == step.Op })
		if i < 0 {
			i, ops = len(ops), append(ops, OpTime{Op: step.Op})
		}
		ops[i].Nodes++
		ops[i].Mean += cost.Mean
		ops[i].FLOPs += cost.FLOPs
		ops[i].Bytes += cost.Bytes
	}
	slices.SortStableFunc(ops, func(a, b OpTime) int { return cmp.Compare(b.Mean, a.Mean) })
	slices.SortStableFunc(nodes, func(a, b NodeTime) int { return cmp.Compare(b.Mean, a.Mean) })
	return ops, nodes
}
