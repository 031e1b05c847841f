// Package kept holds tests to the promise that what a release offers, later ones keep.
package kept

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "add what is new to the lists of what later releases keep")

// Check compares what is offered now with the list in a file, a line for each item. Only additions can be recorded.
func Check(t *testing.T, path string, offered []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			t.Errorf("programs may rely on this, but it is gone or has changed: %s", line)
		}
	}
	for _, line := range offered {
		if !*record && !slices.Contains(promised, line) {
			t.Errorf("this is new; if it is to be kept for good, run the test with -record: %s", line)
		}
	}
	if *record {
		lines := slices.Compact(slices.Sorted(slices.Values(append(promised, offered...))))
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
