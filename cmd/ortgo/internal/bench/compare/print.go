package compare

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
)

// tracedNodes is how many nodes are printed.
const tracedNodes = 5

var verdicts = [...]string{Noise: "within noise", Slight: "slight", Faster: "faster", Slower: "slower", TooSlow: "TOO SLOW"}

// Write prints a table for each result.
func Write(w io.Writer, results []Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, r := range results {
		if i > 0 {
			fmt.Fprintln(table)
		}
		if len(results) > 1 && r.Label != "" {
			fmt.Fprintf(table, "With %s:\n", r.Label)
		}
		if i == 0 || !slices.Equal(r.Differences, results[i-1].Differences) {
			for _, line := range r.Differences {
				fmt.Fprintln(table, outputs.Printable(line))
			}
		}
		r.print(table)
	}
	return table.Flush()
}

func (r Result) print(table io.Writer) {
	row := func(name string, c Change) {
		noise := "-"
		if c.Old > 0 && c.New > 0 {
			noise = fmt.Sprintf("%.1f%%", 100*c.Noise)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", c.times(), c.percent(), noise, verdicts[c.Verdict], name)
	}
	fmt.Fprint(table, "old\tnew\tchange\tnoise\tverdict\ttime of\n")
	for _, c := range r.Model {
		row("the model ("+c.Name+")", c)
	}
	for _, c := range r.Ops {
		name := outputs.Printable(c.Name)
		if c.OldNodes != c.NewNodes {
			name += fmt.Sprintf(" (nodes: was %d, is %d)", c.OldNodes, c.NewNodes)
		}
		row(name, c)
	}
	if r.Regrouped {
		fmt.Fprintln(table, "Work may have moved between operators, so only the model's time can fail.")
	}
	if len(r.Nodes) > 0 {
		fmt.Fprint(table, "\nold\tnew\tchange\tnodes that added most\n")
	}
	for _, c := range r.Nodes[:min(len(r.Nodes), tracedNodes)] {
		fmt.Fprintf(table, "%s\t%s\t%s\n", c.times(), c.percent(), outputs.Printable(c.Name))
	}
}

func (c Change) times() string { return bench.TimeText(c.Old) + "\t" + bench.TimeText(c.New) }

func (c Change) percent() string {
	switch {
	case c.Old == c.New:
		return "+0.0%"
	case c.Old == 0:
		return "new"
	case c.New == 0:
		return "gone"
	}
	return fmt.Sprintf("%+.1f%%", 100*(c.New/c.Old-1))
}

// Failure returns an error that says what is too slow and where the time went, or nil.
func Failure(results []Result, threshold float64) error {
	var lines []string
	for _, r := range results {
		if r.Failed() {
			lines = append(lines, r.explainSlowdown())
		}
	}
	if lines == nil {
		return nil
	}
	return errors.New("slower by more than the threshold of " + strconv.FormatFloat(100*threshold, 'g', 6, 64) + "%:\n\t" + strings.Join(lines, "\n\t"))
}

// allSlower reports whether several operators have each grown by at least half as much as the model has.
func (r Result) allSlower() bool {
	growth := func(c Change) float64 { return c.New/c.Old - 1 }
	model := r.Model[0]
	return model.Verdict == TooSlow && len(r.Ops) > 2 &&
		!slices.ContainsFunc(r.Ops, func(c Change) bool { return c.Old == 0 || growth(c) < growth(model)/2 })
}

func (r Result) explainSlowdown() string {
	isTooSlow := func(c Change) bool { return c.Verdict == TooSlow }
	model := r.Model[max(slices.IndexFunc(r.Model, isTooSlow), 0)]
	line := fmt.Sprintf("the model's %s %s", model.Name, model.percent())
	if r.Label != "" {
		line = "with " + r.Label + ", " + line
	}
	culprit := slices.IndexFunc(r.Ops, isTooSlow)
	if culprit < 0 {
		culprit = slices.IndexFunc(r.Ops, func(c Change) bool { return c.Verdict == Slower })
	}
	switch {
	case r.allSlower():
		return line + ", and all operators alike: was the machine busy?"
	case culprit >= 0:
		op := r.Ops[culprit]
		return fmt.Sprintf("%s; %s (%s) added %s", line, op.Name, op.percent(), bench.TimeText(op.New-op.Old))
	case r.Ops == nil:
		return line + "; to see in which operator, write both reports with --ops"
	}
	return line + ", and no operator stands out"
}
