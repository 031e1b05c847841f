package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
)

// What is longer is cut short for a person, and whole in JSON.
const (
	longestText  = 100
	longestCell  = 1000
	mostProblems = 20
)

// WriteJSON writes the report on one line, with or without the list of steps. A memory plan refers to them.
func (r *Report) WriteJSON(w io.Writer, steps bool) error {
	shown := *r
	if !steps && r.Memory == nil {
		shown.Steps = nil
	}
	text, err := json.Marshal(shown)
	if err != nil {
		return err
	}
	_, err = w.Write(append(outputs.PrintableJSON(text), '\n'))
	return err
}

type table struct{ *tabwriter.Writer }

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = outputs.Printable(abridge(fmt.Sprint(cell), longestCell))
	}
	for len(texts) > 0 && texts[len(texts)-1] == "" {
		texts = texts[:len(texts)-1]
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// heading starts a table whose columns have widths of their own.
func (t table) heading(cells ...any) {
	t.row()
	t.row(cells...)
}

// Print writes the report for a person to read, with or without the list of steps.
func (r *Report) Print(w io.Writer, steps bool) error {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	r.printHeader(t)
	r.printValues(t)
	r.printParameters(t)
	r.printOperators(t)
	r.printPlacement(t)
	if steps {
		r.printSteps(t)
	}
	r.printProblems(t)
	return t.Flush()
}

func (r *Report) printHeader(t table) {
	var opsets []string
	for _, domain := range slices.Sorted(maps.Keys(r.Opsets)) {
		opsets = append(opsets, fmt.Sprint(clip(domain, longestText), " ", r.Opsets[domain]))
	}
	t.row("model", r.Model)
	for _, pair := range [][2]string{
		{"graph", r.Graph}, {"doc", r.Doc}, {"domain", r.Domain}, {"version", unlessZero(r.ModelVersion)},
		{"producer", r.Producer + " " + r.ProducerVersion}, {"IR version", unlessZero(int64(r.IRVersion))},
	} {
		if text := strings.TrimSpace(pair[1]); text != "" {
			t.row(pair[0], clip(text, longestText))
		}
	}
	t.row("opsets", cmp.Or(strings.Join(opsets, ", "), "none"))
	t.row("parameters", fmt.Sprintf("%s in %s", grouped(r.Parameters.Elements), size(r.Parameters.Bytes)))
	if !r.Loads {
		t.row("status", "cannot be loaded: see the problems at the end")
		return
	}
	t.row("nodes", fmt.Sprintf("%d in steps, %d folded into constants, %d dropped", r.Fates.InSteps, r.Fates.Folded, r.Fates.Dropped))
	t.row("steps", r.totals())
	if r.Memory != nil {
		t.row("memory", r.Memory.summary())
	}
	t.row("status", "loads")
}

func unlessZero(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// totals is as in "3 on cpu, 54 on cuda, 2 transfer, 1 view".
func (r *Report) totals() string {
	var labels []string
	sums := map[string]int{}
	for _, c := range r.Placement {
		label := string(c.Kind)
		if c.Kind == Compute {
			label = "on " + c.Provider
		}
		if sums[label] == 0 {
			labels = append(labels, label)
		}
		sums[label] += c.Steps
	}
	for i, label := range labels {
		labels[i] = fmt.Sprint(sums[label], " ", label)
	}
	return cmp.Or(strings.Join(labels, ", "), "none")
}

func (r *Report) printValues(t table) {
	if len(r.Inputs)+len(r.Outputs) > 0 {
		t.row()
	}
	for _, v := range r.Inputs {
		t.row("input", clip(v.Name, longestText), v.Type)
	}
	for _, v := range r.Outputs {
		t.row("output", clip(v.Name, longestText), v.Type)
	}
	if len(r.Metadata) > 0 {
		t.heading("metadata", "value")
	}
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		t.row(clip(key, longestText), clip(r.Metadata[key], longestText))
	}
}

func (r *Report) printParameters(t table) {
	types := r.Parameters.Types
	if len(types) > 0 {
		t.heading("type", "tensors", "parameters", "size")
	}
	for _, name := range slices.SortedFunc(maps.Keys(types), func(a, b string) int {
		return cmp.Or(cmp.Compare(types[b].Bytes, types[a].Bytes), cmp.Compare(a, b))
	}) {
		t.row(name, types[name].Tensors, grouped(types[name].Elements), size(types[name].Bytes))
	}
}

func (r *Report) printOperators(t table) {
	if len(r.Operators) > 0 {
		t.heading("operator", "nodes")
	}
	for _, o := range r.Operators {
		var notes []string
		if o.InSubgraphs > 0 {
			notes = append(notes, fmt.Sprint(o.InSubgraphs, " in subgraphs"))
		}
		if o.InFunctions > 0 {
			notes = append(notes, fmt.Sprint(o.InFunctions, " in functions"))
		}
		if o.Function {
			notes = append(notes, "a function of the model")
		}
		if !o.Supported {
			notes = append(notes, "UNSUPPORTED")
		}
		if len(notes) == 0 {
			t.row(clip(o.Op, longestText), o.Nodes)
		} else {
			t.row(clip(o.Op, longestText), fmt.Sprintf("%-5d  %s", o.Nodes, strings.Join(notes, ", ")))
		}
	}
}

func (r *Report) printPlacement(t table) {
	if len(r.Placement) > 0 {
		t.heading("kind", "provider", "operator", "steps")
	}
	for _, c := range r.Placement {
		t.row(c.Kind, c.Provider, c.Op, c.Steps)
	}
	if len(r.Fusions) > 0 {
		t.heading("fusion", "steps", "each stands for")
	}
	for _, f := range r.Fusions {
		t.row(f.Op, f.Steps, tally(f.Of))
	}
}

func (r *Report) printSteps(t table) {
	if len(r.Steps) > 0 {
		t.heading("step", "kind", "provider", "operator", "stands for")
	}
	for i, s := range r.Steps {
		cells := []any{i, s.Kind, s.Provider, strings.Repeat("  ", s.Depth) + s.Op}
		if len(s.Of) == 0 {
			t.row(append(cells, "the value "+clip(s.Node, longestText))...)
		}
		for _, n := range s.Of {
			t.row(append(cells, fmt.Sprintf("%s (%s)", clip(n.Name, 2*longestText), n.Op))...)
			cells = []any{"", "", "", ""}
		}
	}
}

func (r *Report) printProblems(t table) {
	if len(r.Problems) > 0 {
		t.heading("problems")
	}
	lines := problemLines(r.Problems)
	for _, line := range lines[:min(len(lines), mostProblems)] {
		t.row("  " + line)
	}
	if len(lines) > mostProblems {
		t.row(fmt.Sprintf("  and %d more, which --json lists", len(lines)-mostProblems))
	}
}

// problemLines puts the operators that are unsupported for one reason on one line.
func problemLines(problems []Problem) (lines []string) {
	var reasons []string
	operators := map[string][]string{}
	for _, p := range problems {
		switch {
		case p.Kind == "unsupported":
			if operators[p.Message] == nil {
				reasons = append(reasons, p.Message)
			}
			operators[p.Message] = append(operators[p.Message], clip(p.Part, longestText))
		case p.Part == "" && p.Count > 1:
			lines = append(lines, fmt.Sprintf("%s (%d times)", p.Message, p.Count))
		case p.Part == "":
			lines = append(lines, p.Message)
		case p.Count > 1:
			lines = append(lines, fmt.Sprintf("%s and %d more: %s", p.Part, p.Count-1, p.Message))
		default:
			lines = append(lines, p.Part+": "+p.Message)
		}
	}
	for _, reason := range reasons {
		lines = append(lines, clip(strings.Join(operators[reason], ", "), 3*longestText)+": "+reason)
	}
	return lines
}

// Cause is the first reason why the model does not load, on one line.
func (r *Report) Cause() string {
	lines := problemLines(r.Problems)
	first := outputs.Printable(abridge(lines[0], longestCell))
	if len(lines) > 1 {
		return fmt.Sprintf("%s (and %d more)", first, len(lines)-1)
	}
	return first
}
