package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
)

// storedAs returns a sweep of the demo on this machine, after a change to each report.
func storedAs(t *testing.T, change func(*bench.Report)) []byte {
	t.Helper()
	_, stdout, stderr := ortgo("bench --duration 1ms --dim batch=1,2 --threads 1 --ops --json")
	var changed []byte
	for line := range strings.Lines(stdout) {
		var r bench.Report
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err, stderr)
		}
		change(&r)
		text, _ := json.Marshal(r)
		changed = append(changed, text...)
	}
	return changed
}

// taking makes every round take a time that no machine's real one is near.
func taking(ms float64) func(*bench.Report) {
	return func(r *bench.Report) {
		r.Rounds = []bench.Round{{Runs: 1, P50: ms, Mean: ms}}
		for i := range r.Ops {
			r.Ops[i].Rounds = r.Rounds
		}
	}
}

func TestBenchFlags(t *testing.T) {
	version1, err := os.ReadFile("internal/bench/testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(Write(t, map[string][]byte{
		"version1.json": version1, "version9.json": []byte(`{"version": 9}`), "notes.txt": []byte("notes"),
		"slow.json": storedAs(t, taking(1e6)), "fast.json": storedAs(t, taking(1e-6)),
		"cut.json": storedAs(t, func(r *bench.Report) { r.Interrupted = true }),
	}))
	for _, c := range []struct {
		line           string
		status         int
		stdout, stderr string // a part of each; "" wants nothing at all
	}{
		{"QUICK --concurrency 3", 0, "2 of 3 lookups hit", ""},
		{"QUICK --dim batch=1,32", 0, "float32[1 1 8 8] to float32[32 1 8 8]", ""},
		{"QUICK --dim batch=1,32 --ops", 0, "With batch=32:\n\ntime", ""},
		{"QUICK --dim batch=1,32 --benchstat", 0, "\nBenchmarkRun/model=demo/batch=32/threads=1\t", ""},
		{"QUICK --dim batch=1,99999 --limit run-bytes=1MiB", 1, "float32[1 1 8 8]", "with batch=99999: "},
		{"--dim batch=1,x", 2, "", `"batch=x"`},
		{"--dim batch=1 --dim batch=2", 2, "", "twice"},
		{"--dim batch=1,2 --cpuprofile cpu.prof", 2, "", "one size"},
		{"--concurrency 0", 2, "", "from 1 to"},
		{"--json --benchstat", 2, "", "exclude"},

		{"QUICK --compare slow.json --dim batch=2,1", 0, "With batch=2:\nold", ""},
		{"QUICK --compare slow.json", 0, "the model (p50)", "only 1 of the 2 measurements"},
		{"QUICK --compare slow.json --json", 0, `"ops":`, "the model (p50)"},
		{"--compare slow.json --dim batch=3 --threads 1", 2, "", "inputs: was image float32[1 1 8 8], is image float32[3 1 8 8]"},
		{"--compare slow.json --threads 2", 2, "", "--threads: was 1, is 2"},
		{"--compare fast.json slow.json", 1, "TOO SLOW", "with batch=2, the model's p50 +"},
		{"--compare fast.json slow.json --threshold 1e20%", 0, "slower", ""},
		{"--compare slow.json fast.json", 0, "faster", ""},
		{"--compare version1.json version1.json", 0, "within noise  ortgo.Conv", ""},
		{"--compare version9.json", 2, "", "update ortgo"},
		{"--compare cut.json", 2, "", "was interrupted"},
		{"--compare notes.txt", 1, "", "notes.txt: report 1 is not from"},
		{"--compare missing.json", 1, "", "missing.json"},
		{"--compare=", 2, "", "name of a file"},
		{"--compare slow.json fast.json --threads 1", 2, "", "--threads has no effect"},
		{"--compare slow.json --threshold 0.1", 2, "", "such as 10%"},
		{"--threshold 5%", 2, "", "needs --compare"},
		{"slow.json", 2, "", "--compare OLD.json slow.json"},
	} {
		status, stdout, stderr := ortgo("bench " + strings.Replace(c.line, "QUICK", "--duration 1ms --threads 1", 1))
		has := func(got, part string) bool { return strings.Contains(got, part) && (part != "" || got == "") }
		if status != c.status || !has(stdout, c.stdout) || !has(stderr, c.stderr) {
			t.Errorf("ortgo bench %s:\ngot  %d, %q, %q\nwant %d, %q, %q", c.line, status, stdout, stderr, c.status, c.stdout, c.stderr)
		}
	}

	status, stdout, stderr := ortgo("bench --duration 1ms --threads 1 --compare fast.json --json")
	if got := fmt.Sprint(status, strings.Count(stderr, "timed again"), json.Valid([]byte(stdout))); got != fmt.Sprint(exitFailure, slowdownChecks, true) {
		t.Errorf("a slowdown gave status %d, %q and %q", status, stdout, stderr)
	}
}
