package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/ortgo/ortgo/internal/outputs"
	"github.com/ortgo/ortgo/session"
)

// slowestNodes is how many nodes the printed report lists.
const slowestNodes = 15

// OpTime is the mean time that one run spends in an operator.
type OpTime struct {
	Op    string  `json:"op"`
	Nodes int     `json:"nodes"`
	Mean  float64 `json:"mean_ms"`
}

// NodeTime is the mean time that one run spends in a node.
type NodeTime struct {
	Node   string  `json:"node"`
	Op     string  `json:"op"`
	Output string  `json:"output"`
	Mean   float64 `json:"mean_ms"`
}

// measureOps uses a Runner of its own, since reading the clock at every step slows a run.
func (p Plan) measureOps(ctx context.Context, report *Report, times *histogram) (err error) {
	r, err := p.bound(session.WithTimings())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if err := r.Run(ctx); err != nil {
		return err
	}
	cold := r.Timings()
	*times = histogram{}
	if _, err := repeat(ctx, r.Run, p.Duration/opsShare, minRuns, times); err != nil {
		return err
	}
	report.Ops, report.Nodes = rank(cold, r.Timings(), times.total)
	return nil
}

// rank sums up what was added to the timings since before, slowest first.
func rank(before, after []session.Timing, runs int64) (ops []OpTime, nodes []NodeTime) {
	for _, step := range after {
		if len(before) > 0 && before[0].Node == step.Node && before[0].Op == step.Op {
			step.Total -= before[0].Total
			before = before[1:]
		}
		mean := milliseconds(step.Total) / float64(runs)
		nodes = append(nodes, NodeTime{step.Node, step.Op, step.Output, mean})
		i := slices.IndexFunc(ops, func(op OpTime) bool { return op.Op == step.Op })
		if i < 0 {
			i, ops = len(ops), append(ops, OpTime{Op: step.Op})
		}
		ops[i].Nodes++
		ops[i].Mean += mean
	}
	slices.SortStableFunc(ops, func(a, b OpTime) int { return cmp.Compare(b.Mean, a.Mean) })
	slices.SortStableFunc(nodes, func(a, b NodeTime) int { return cmp.Compare(b.Mean, a.Mean) })
	return ops, nodes
}

func (r *Report) printOps(w io.Writer) error {
	if len(r.Ops) == 0 {
		return nil
	}
	var total float64
	for _, op := range r.Ops {
		total += op.Mean
	}
	share := func(ms float64) string { return fmt.Sprintf("%s\t%4.1f%%", timeText(ms), 100*ms/total) }
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\ntime\tshare\toperator\tnodes\n")
	for _, op := range r.Ops {
		fmt.Fprintf(table, "%s\t%s\t%d\n", share(op.Mean), outputs.Printable(op.Op), op.Nodes)
	}
	fmt.Fprint(table, "\ntime\tshare\toperator\toutput\tslowest nodes\n")
	for _, n := range r.Nodes[:min(len(r.Nodes), slowestNodes)] {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", share(n.Mean), outputs.Printable(n.Op), n.Output, outputs.Printable(n.Node))
	}
	return table.Flush()
}
