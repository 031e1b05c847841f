package compare

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

type times map[string]float64

// report has one node for each operator, and a round for each factor by which all times are multiplied.
func report(ops times, factors ...float64) *bench.Report {
	rounds := func(ms float64) (rounds []bench.Round) {
		for i := range 10 {
			factor := 1.0
			if len(factors) > 0 {
				factor = factors[i*len(factors)/10]
			}
			rounds = append(rounds, bench.Round{Runs: 5, P50: ms * factor, Mean: ms * factor})
		}
		return rounds
	}
	r := &bench.Report{Model: "m.onnx", Inputs: map[string]string{"x": "float32[1]"}, Threads: 2, Concurrency: 1, CPU: "A"}
	for _, op := range slices.Sorted(maps.Keys(ops)) {
		cost := bench.Cost{Mean: ops[op]}
		r.P50 += cost.Mean
		r.Ops = append(r.Ops, bench.OpTime{Op: op, Nodes: 1, Cost: cost, Rounds: rounds(cost.Mean)})
		r.Nodes = append(r.Nodes, bench.NodeTime{Node: "the " + op, Op: op, Output: "float32[1]", Cost: cost})
	}
	r.Rounds = rounds(r.P50)
	return r
}

func with(r *bench.Report, change func(*bench.Report)) *bench.Report {
	change(r)
	return r
}

func list(reports ...*bench.Report) []*bench.Report { return reports }

func TestVerdicts(t *testing.T) {
	usual := times{"Conv": 90, "Transpose": 9, "Relu": 1}
	for _, c := range []struct {
		name            string
		before, after   []*bench.Report
		threshold       float64
		want            string // the verdicts other than noise
		explainSlowdown string
	}{
		{name: "the same", after: list(report(usual))},
		{name: "steady rounds do not make a small change real", after: list(report(usual, 1.04))},
		{name: "a burst", after: list(report(usual, 3, 3, 3, 3, 1))},
		{name: "an unsteady machine", before: list(report(usual, 1, 1.3, 1.3, 1.9)), after: list(report(usual, 1.3))},
		{name: "repeats show what one process cannot", after: list(report(usual, 2), report(usual))},
		{
			name: "a machine that was busy while operators were timed", want: "Conv slower, Transpose slower, Relu slight",
			after: list(with(report(usual, 1.5), func(r *bench.Report) { r.Rounds = report(usual).Rounds })),
		},
		{
			name: "everything", after: list(report(usual, 2)),
			want: "p50 TOO SLOW, Conv TOO SLOW, Transpose TOO SLOW, Relu slight", explainSlowdown: "+100.0%, and all operators alike",
		},
		{
			name: "repeats see through a busy machine", before: list(report(usual, 1, 3, 3), report(usual, 3, 3, 1.1), report(usual, 3, 1.2, 3)),
			after: list(report(times{"Conv": 90, "Transpose": 18, "Relu": 1})), want: "Transpose TOO SLOW", explainSlowdown: "Transpose (+100.0%)",
		},
		{
			name: "repeats that disagree", before: list(report(usual, 1, 3, 3), report(usual, 1, 3, 3), report(usual, 2, 3, 3)),
			after: list(report(usual, 2)),
		},
		{name: "faster", after: list(report(times{"Conv": 45, "Transpose": 9, "Relu": 1})), want: "p50 faster, Conv faster"},
		{name: "under the threshold", after: list(report(usual, 1.4)), threshold: 0.5, want: "p50 slower, Conv slower, Transpose slower, Relu slight"},
		{
			name: "the model", after: list(report(times{"Conv": 90, "Transpose": 39, "Relu": 1})),
			want: "p50 TOO SLOW, Transpose TOO SLOW", explainSlowdown: "the model's p50 +30.0%; Transpose (+333.3%) added 30 ms",
		},
		{
			name: "one operator", after: list(report(times{"Conv": 90, "Transpose": 13, "Relu": 1})),
			want: "Transpose TOO SLOW", explainSlowdown: "Transpose (+44.4%) added 4 ms",
		},
		{name: "a tiny operator", after: list(report(times{"Conv": 90, "Transpose": 9, "Relu": 2})), want: "Relu slight"},
		{
			name: "a new operator", after: list(report(times{"Conv": 90, "Transpose": 9, "Relu": 1, "Cast": 4})),
			want: "Cast TOO SLOW", explainSlowdown: "Cast (new) added 4 ms",
		},
		{name: "a new fusion", after: list(report(times{"Fused": 91, "Transpose": 9})), want: "Fused slower, Relu slight, Conv faster"},
		{
			name: "a bad fusion", after: list(report(times{"Fused": 191, "Transpose": 9})),
			want: "p50 TOO SLOW, Fused slower, Relu slight, Conv faster", explainSlowdown: "Fused (new)",
		},
		{
			name: "no operators", after: list(with(report(usual, 2), func(r *bench.Report) { r.Ops = nil })),
			want: "p50 TOO SLOW", explainSlowdown: "with --ops",
		},
		{
			name:   "callers that hold each other up",
			before: list(with(report(usual), func(r *bench.Report) { r.Concurrency = 4 })),
			after: list(with(report(usual), func(r *bench.Report) {
				r.Concurrency, r.Rounds = 4, []bench.Round{{Runs: 1, P50: 100, Mean: 200}}
			})),
			want: "mean TOO SLOW", explainSlowdown: "mean +100.0%, and no operator stands out",
		},
	} {
		if c.before == nil {
			c.before = list(report(usual))
		}
		results, err := All(c.before, c.after, max(c.threshold, 0.1))
		if err != nil || len(results) != 1 {
			t.Fatal(c.name, results, err)
		}
		var got []string
		for _, change := range slices.Concat(results[0].Model, results[0].Ops) {
			if change.Verdict != Noise {
				got = append(got, change.Name+" "+verdicts[change.Verdict])
			}
		}
		failure := Failure(results, 0.1)
		if strings.Join(got, ", ") != c.want || (failure == nil) != (c.explainSlowdown == "") || !strings.Contains(fmt.Sprint(failure), c.explainSlowdown) {
			t.Errorf("%s: got %q and %v, want %q and %q", c.name, got, failure, c.want, c.explainSlowdown)
		}
	}
}

func TestMatch(t *testing.T) {
	changed := func(change func(*bench.Report)) *bench.Report { return with(report(times{"Add": 1}), change) }
	named := func(model string) *bench.Report { return changed(func(r *bench.Report) { r.Model = model }) }
	wide := changed(func(r *bench.Report) { r.Inputs["x"] = "float32[8]" })
	old := list(wide, named("m.onnx"), named("m.onnx"))
	for want, r := range map[string]*bench.Report{
		"inputs: was x float32[8], is x float32[2]": changed(func(r *bench.Report) { r.Inputs["x"] = "float32[2]" }),
		"machine:\n\t--threads: was 2, is 1\nTime":  changed(func(r *bench.Report) { r.Threads = 1 }),
		"--concurrency: was 1, is 4":                changed(func(r *bench.Report) { r.Concurrency = 4 }),
		"CPU: was A, is B":                          changed(func(r *bench.Report) { r.CPU = "B" }),
		"GPU: was none, is G":                       changed(func(r *bench.Report) { r.GPU = &bench.GPU{Name: "G"} }),
	} {
		_, err := Match(old, r)
		onnxtest.WantError(t, err, want)
		if !errors.Is(err, ErrIncomparable) {
			t.Errorf("%v is not ErrIncomparable", err)
		}
	}
	if got, err := Match(old, named("renamed.onnx")); !slices.Equal(got, old[1:]) {
		t.Error("a renamed model matched", got, err)
	}
	old = append(old, named("other.onnx"))
	if got, err := Match(old, named("other.onnx")); !slices.Equal(got, old[3:]) {
		t.Error("one of two models matched", got, err)
	}
	_, err := Match(old, named("renamed.onnx"))
	onnxtest.WantError(t, err, "several models")
}

func TestWrite(t *testing.T) {
	after := report(times{"Conv": 45, "Trans\x1bpose": 105})
	after.Optimized = true
	results, err := All(list(report(times{"Conv": 90, "Trans\x1bpose": 10})), list(after), 0.1)
	var got strings.Builder
	if err := errors.Join(err, Write(&got, results)); err != nil {
		t.Fatal(err)
	}
	const want = `optimized: was false, is true
old     new     change   noise  verdict   time of
100 ms  150 ms  +50.0%   5.0%   TOO SLOW  the model (p50)
10 ms   105 ms  +950.0%  10.0%  TOO SLOW  Trans\x1bpose
90 ms   45 ms   -50.0%   9.1%   faster    Conv

old    new     change   nodes that added most
10 ms  105 ms  +950.0%  the Trans\x1bpose (Trans\x1bpose, float32[1])
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
