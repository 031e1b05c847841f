package profile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/internal/base/timeline"
	"github.com/ortgo/ortgo/session"
)

// timelineRuns gives one run that plans and two to compare with each other.
const timelineRuns = 3

// Timeline runs a model a few times on a new Runner, and writes their steps to a file for Perfetto.
// It returns how many slices inside subgraphs it has left out.
func Timeline(ctx context.Context, path, model string, s *session.Session, inputs session.Values) (omitted int, err error) {
	r, err := s.NewRunner(session.WithTimings())
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	for name, value := range inputs {
		if err := r.Bind(name, value); err != nil {
			return 0, err
		}
	}
	t := timeline.New(model)
	ctx = t.In(ctx)
	for run := range timelineRuns {
		left, err := t.Span(fmt.Sprint("run ", run+1), func() error { return r.Run(ctx) })
		omitted += left
		if err != nil {
			return 0, err
		}
	}
	var text bytes.Buffer
	if err := t.Write(&text); err != nil {
		return 0, err
	}
	return omitted, disk.Write(path, func(w io.Writer) error {
		_, err := w.Write(outputs.PrintableJSON(text.Bytes()))
		return err
	})
}
