package bench

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
)

// WriteBenchstat writes Go's benchmark format, with a line for each round.
func WriteBenchstat(w io.Writer, reports []*Report) error {
	out := bufio.NewWriter(w)
	// benchstat compares only results whose header lines agree, so nothing that a user may vary is among them.
	goos, goarch, _ := strings.Cut(reports[0].Platform, "/")
	fmt.Fprintf(out, "goos: %s\ngoarch: %s\ncpu: %s\n", goos, goarch, outputs.Printable(reports[0].CPU))
	for _, r := range reports {
		keys := r.benchstatKeys()
		for _, round := range r.Rounds {
			fmt.Fprintf(out, "BenchmarkRun%s\t%d\t%.1f ns/op\t%.6g runs/s\t%.0f allocs/op\n",
				keys, round.Runs, round.P50*1e6, 1000*float64(r.Concurrency)/max(round.Mean, 1e-6), r.Allocs)
		}
		for _, op := range r.Ops {
			for _, round := range op.Rounds {
				fmt.Fprintf(out, "BenchmarkOp%s/op=%s\t%d\t%.1f ns/op\n", keys, word(op.Op), round.Runs, round.Mean*1e6)
			}
		}
	}
	fmt.Fprintln(out, "Unit runs/s better=higher")
	return out.Flush()
}

func (r *Report) benchstatKeys() string {
	model := strings.TrimSuffix(filepath.Base(r.Model), ".onnx")
	if folder := filepath.Base(filepath.Dir(r.Model)); model == "model" && folder != "." {
		model = folder
	}
	keys := "/model=" + word(model)
	for _, size := range Sizes(r.Dims) {
		keys += "/" + word(size)
	}
	keys += fmt.Sprintf("/threads=%d", r.Threads)
	if r.Concurrency > 1 {
		keys += fmt.Sprintf("/concurrency=%d", r.Concurrency)
	}
	return keys
}

// word replaces what would end a part of a benchmark's name. A dash before digits would read as GOMAXPROCS.
func word(text string) string {
	return strings.Map(func(c rune) rune {
		if c == '/' || c == '-' || unicode.IsSpace(c) || !unicode.IsPrint(c) {
			return '_'
		}
		return c
	}, text)
}
