// Package embed streams texts through an embedding model.
package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/pipeline"
)

const (
	// A window of texts is sorted and run as a whole. It must be large for batches to have little padding, and it bounds memory.
	windowTexts, windowBytes = 4096, 16 << 20
	// lull is how long a pipe must be silent for the texts so far to be answered, so that a program can take turns with the command.
	lull = 20 * time.Millisecond
)

// Job is a stream of texts to embed.
type Job struct {
	Embedder *pipeline.Embedder
	Lines    iter.Seq2[textfile.Line, error]
	// Interactive says that more lines may come only once the earlier ones are answered.
	Interactive bool
	// Write gets the vectors in the order of the lines.
	Write func(vectors [][]float32) error
	// Progress is told how many texts are done, and how many there are, or 0 until the last has been read.
	Progress func(done, total int)
}

// Summary says what a job has done.
type Summary struct {
	Texts, Tokens, Truncated int
	// FirstTruncated is the number of a line.
	FirstTruncated int
}

type arrival struct {
	line textfile.Line
	err  error
}

// Run writes the vectors of all lines before the first that cannot be read.
func (j Job) Run(ctx context.Context) (summary Summary, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrivals := make(chan arrival, 1)
	go func() {
		defer close(arrivals)
		for line, err := range j.Lines {
			select {
			case arrivals <- arrival{line, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		window, last, unreadable := j.gather(ctx, arrivals)
		if err := cmp.Or(j.embed(ctx, window, last, &summary), unreadable, ctx.Err()); err != nil || last {
			return summary, err
		}
	}
}

func (j Job) gather(ctx context.Context, arrivals <-chan arrival) (window []textfile.Line, last bool, _ error) {
	var silence <-chan time.Time
	for size := 0; len(window) < windowTexts && size < windowBytes; {
		select {
		case next, more := <-arrivals:
			if !more || next.err != nil {
				return window, true, next.err
			}
			window, size = append(window, next.line), size+len(next.line.Text)
			if j.Interactive {
				silence = time.After(lull)
			}
		case <-silence:
			return window, false, nil
		case <-ctx.Done():
			return nil, true, nil
		}
	}
	return window, false, nil
}

func (j Job) embed(ctx context.Context, window []textfile.Line, last bool, summary *Summary) error {
	texts := make([]string, len(window))
	for i, line := range window {
		texts[i] = line.Text
	}
	total := 0
	if last {
		total = summary.Texts + len(texts)
	}
	var report pipeline.Report
	vectors, err := j.Embedder.Embed(ctx, texts, pipeline.WithReport(&report), pipeline.WithProgress(func(done, _ int) { j.Progress(summary.Texts+done, total) }))
	if long, ok := errors.AsType[*pipeline.TooLongError](err); ok {
		return fmt.Errorf("line %d has %d tokens, but the model reads at most %d", window[long.Index].Number, long.Tokens, long.MaxLength)
	} else if err != nil && len(window) > 0 {
		return fmt.Errorf("in the texts from line %d on, counted from 0: %w", window[0].Number, err)
	}
	if summary.Truncated == 0 && len(report.Truncated) > 0 {
		summary.FirstTruncated = window[report.Truncated[0].Index].Number
	}
	summary.Texts, summary.Tokens, summary.Truncated = summary.Texts+len(texts), summary.Tokens+report.Tokens, summary.Truncated+len(report.Truncated)
	return cmp.Or(err, j.Write(vectors))
}
