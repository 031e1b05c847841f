package check

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
)

// Suite runs many cases and reports on them.
type Suite struct {
	Run     func(context.Context, Case) error
	Timeout time.Duration // for each case
	// Known maps the cases that are allowed to fail to the reason why.
	Known map[string]string
}

// ReadKnownFailures reads lines of a case's name and a reason. Lines that start with # are comments.
func ReadKnownFailures(path string) (map[string]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	known := map[string]string{}
	for i, line := range strings.Split(text, "\n") {
		switch words := strings.Fields(line); {
		case len(words) == 0 || strings.HasPrefix(words[0], "#"):
		case len(words) == 1:
			return nil, fmt.Errorf("%s:%d: %s needs a reason", path, i+1, words[0])
		default:
			known[words[0]] = strings.Join(words[1:], " ")
		}
	}
	return known, nil
}

// Report runs the cases, prints a line for each that fails and then the totals, and returns how many
// failures were not known.
func (s Suite) Report(ctx context.Context, w io.Writer, cases []Case) (unexpected int) {
	failed := 0
	for _, c := range cases {
		err := s.runInTime(ctx, c)
		why, known := s.Known[c.Name]
		var line string
		switch {
		case err == nil && !known:
			continue
		case err == nil:
			line = fmt.Sprintf("FIXED %s: it passes, so take it off the known failures", c.Name)
		case known:
			failed++
			line = fmt.Sprintf("KNOWN %s: %s", c.Name, why)
		default:
			failed++
			unexpected++
			line = fmt.Sprintf("FAIL %s: %s", c.Name, strings.TrimPrefix(err.Error(), c.Model+": "))
		}
		fmt.Fprintln(w, outputs.Printable(strings.ReplaceAll(line, "\n", "; ")))
	}
	fmt.Fprintf(w, "%d passed, %d failed\n", len(cases)-failed, failed)
	return unexpected
}

func (s Suite) runInTime(ctx context.Context, c Case) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("it did not finish in %v", s.Timeout))
	defer cancel()
	return s.Run(ctx, c)
}
