package bench

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
)

const (
	// slowestNodes is how many nodes the printed report lists.
	slowestNodes = 15
	runsForP99   = 100
)

// WriteText writes one report for a person to read, or those of a sweep as a table.
func WriteText(w io.Writer, reports []*Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	first, sweep := reports[0], len(reports) > 1
	fmt.Fprintf(table, "model\t%s\n", outputs.Printable(first.Model))
	for _, name := range slices.Sorted(maps.Keys(first.Inputs)) {
		fmt.Fprintf(table, "input\t%s %s", outputs.Printable(name), first.Inputs[name])
		if last := reports[len(reports)-1].Inputs[name]; last != first.Inputs[name] {
			fmt.Fprintf(table, " to %s", last)
		}
		fmt.Fprintln(table)
	}
	first.printSetting(table)
	if sweep {
		printSweep(table, reports)
	} else {
		first.printFigures(table)
	}
	for _, r := range reports {
		if sweep && len(r.Ops) > 0 {
			fmt.Fprintf(table, "\nWith %s:\n", r.Label())
		}
		r.printOps(table)
	}
	return table.Flush()
}

// Label tells the reports of a sweep apart.
func (r *Report) Label() string { return outputs.Printable(strings.Join(Sizes(r.Dims), " ")) }

func (r *Report) printSetting(table io.Writer) {
	fmt.Fprintf(table, "CPU\t%s (%s, %s)\n", outputs.Printable(cmp.Or(r.CPU, "unknown")), r.Platform, r.InstructionSet)
	fmt.Fprintf(table, "provider\t%s\n", r.Provider)
	if r.Precision != "" {
		fmt.Fprintf(table, "precision\t%s\n", outputs.Printable(r.Precision))
	}
	if g := r.GPU; g != nil {
		fmt.Fprintf(table, "GPU\t%s (%s)\n", outputs.Printable(g.Name), g.Precision)
		for _, l := range g.Libraries {
			status := l.Version
			if !l.Used {
				status = "not used: " + l.Reason
			}
			fmt.Fprintf(table, "%s\t%s\n", l.Name, outputs.Printable(status))
		}
		fmt.Fprintf(table, "tensors\tin %s memory\n", g.Tensors)
	}
	fmt.Fprintf(table, "threads\t%d\n", r.Threads)
	if r.Concurrency > 1 {
		fmt.Fprintf(table, "concurrency\t%d Runners at once\n", r.Concurrency)
	}
}

func (r *Report) printFigures(table io.Writer) {
	fmt.Fprintf(table, "latency\tp50 %s   p90 %s   p99 %s   mean %s\n", TimeText(r.P50), TimeText(r.P90), TimeText(r.P99), TimeText(r.Mean))
	if r.Runs < runsForP99 {
		fmt.Fprintf(table, "\twith under %d runs, p99 is the slowest one: raise --duration\n", runsForP99)
	}
	if len(r.Rounds) > 1 {
		byMedian := func(a, b Round) int { return cmp.Compare(a.P50, b.P50) }
		fmt.Fprintf(table, "steadiness\tp50 from %s to %s over %d rounds\n",
			TimeText(slices.MinFunc(r.Rounds, byMedian).P50), TimeText(slices.MaxFunc(r.Rounds, byMedian).P50), len(r.Rounds))
	}
	fmt.Fprintf(table, "throughput\t%s runs/s over %d runs\n", rateText(r.Throughput), r.Runs)
	if r.SessionP50 > 0 {
		fmt.Fprintf(table, "Session.Run\tp50 %s\n", TimeText(r.SessionP50))
	}
	fmt.Fprintf(table, "load\t%s, then %s for the first run\n", TimeText(r.Load), TimeText(r.FirstRun))
	fmt.Fprintf(table, "allocations\t%.2f per run\n", r.Allocs)
	each := ""
	if r.Concurrency > 1 {
		each = " for each Runner"
	}
	fmt.Fprintf(table, "arena\t%s%s (lower bound %s)\n", bytesText(r.Arena), each, bytesText(r.ArenaLowerBound))
	if g := r.GPU; g != nil {
		fmt.Fprintf(table, "device arena\t%s%s\n", bytesText(g.Arena), each)
		fmt.Fprintf(table, "graph replays\t%.2f per run\n", g.Replays)
	}
	fmt.Fprintf(table, "pattern cache\t%s lookups hit (a warm Runner makes none)\n", r.hitsText())
	if r.PeakRSS > 0 {
		fmt.Fprintf(table, "peak RSS\t%s (%s before loading)\n", bytesText(r.PeakRSS), bytesText(r.StartRSS))
	}
}

func (r *Report) hitsText() string {
	return fmt.Sprintf("%d of %d", r.PatternHits, r.PatternHits+r.PatternMisses)
}

func printSweep(table io.Writer, reports []*Report) {
	fmt.Fprintf(table, "load\t%s\n", TimeText(reports[0].Load))
	fmt.Fprint(table, "\nsizes\tp50\tp90\tp99\truns/s\tSession.Run\tfirst run\tallocs\tarena\tpeak RSS\tpattern hits\n")
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%.2f\t%s\t%s\t%s\n", r.Label(), TimeText(r.P50), TimeText(r.P90), TimeText(r.P99),
			rateText(r.Throughput), TimeText(r.SessionP50), TimeText(r.FirstRun), r.Allocs, bytesText(r.Arena), bytesText(r.PeakRSS), r.hitsText())
	}
}

func (r *Report) printOps(table io.Writer) {
	if len(r.Ops) == 0 {
		return
	}
	var total float64
	for _, op := range r.Ops {
		total += op.Mean
	}
	cells := func(c Cost) string {
		if c.Mean == 0 {
			return "-\t-\t-\t-"
		}
		const billionsPerSecond = 1e-6 // of one per millisecond
		return fmt.Sprintf("%s\t%4.1f%%\t%s\t%s", TimeText(c.Mean), 100*c.Mean/total,
			rateText(float64(c.FLOPs)/c.Mean*billionsPerSecond), rateText(float64(c.Bytes)/c.Mean*billionsPerSecond))
	}
	fmt.Fprint(table, "\ntime\tshare\tGFLOP/s\tGB/s\toperator\tnodes\n")
	for _, op := range r.Ops {
		fmt.Fprintf(table, "%s\t%s\t%d\n", cells(op.Cost), outputs.Printable(op.Op), op.Nodes)
	}
	fmt.Fprint(table, "\ntime\tshare\tGFLOP/s\tGB/s\toperator\toutput\tslowest nodes\n")
	for _, n := range r.Nodes[:min(len(r.Nodes), slowestNodes)] {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", cells(n.Cost), outputs.Printable(n.Op), n.Output, outputs.Printable(n.Node))
	}
	if more := len(r.Nodes) - slowestNodes; more > 0 {
		fmt.Fprintf(table, "and %d more, which --json lists\n", more)
	}
}

// TimeText shows milliseconds in the unit that suits them, and 0 as a dash.
func TimeText(ms float64) string {
	switch {
	case ms == 0:
		return "-"
	case ms < 1e-3:
		return fmt.Sprintf("%.0f ns", ms*1e6)
	case ms < 1:
		return fmt.Sprintf("%.4g µs", ms*1000)
	case ms < 1000:
		return fmt.Sprintf("%.4g ms", ms)
	}
	return fmt.Sprintf("%.4g s", ms/1000)
}

func rateText(rate float64) string {
	switch {
	case rate == 0:
		return "-"
	case rate < 1e-3: // where %g would turn to an exponent
		return "<0.001"
	case rate < 100:
		return fmt.Sprintf("%.3g", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func bytesText(bytes int64) string {
	switch {
	case bytes < 1<<10:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
