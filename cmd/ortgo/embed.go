package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/embed"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/pipeline"
)

type embedFlags struct {
	session           sessionFlags
	text              textFlags
	output            string
	jsonl, noTruncate bool
}

func embedCommand() *cobra.Command {
	var f embedFlags
	c := &cobra.Command{
		Use:   "embed MODEL [FILE]",
		Short: "Turn each line of text into a vector",
		Long: `Turn each line of a file, or of standard input, into a vector, and print each as a JSON array on a line.

MODEL is a folder with an ONNX file and tokenizer.json, or hf:OWNER/NAME. Its own configuration gives the pooling,
the normalisation and the maximum length. A longer text is cut, with a warning.`,
		Example: `  echo "A cat sits on the mat." | ortgo embed hf:Xenova/all-MiniLM-L6-v2
  ortgo embed hf:Xenova/all-MiniLM-L6-v2 texts.txt --output vectors.npy
  ortgo embed e5-small-v2 questions.txt --prompt "query: "`,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 2 {
				return usagef("name a model and at most one file of texts, not %q", args)
			}
			return modelArgument(1)(c, args[:min(len(args), 1)])
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE:              f.run,
	}
	f.session.register(c)
	f.text.register(c)
	c.Flags().StringVarP(&f.output, "output", "o", "", "write the vectors as the rows of a matrix, to this .npy `FILE`")
	c.Flags().BoolVar(&f.jsonl, "jsonl", false, "read a JSON string on each line, so that a text may have line breaks")
	c.Flags().BoolVar(&f.noTruncate, "no-truncate", false, "fail on a text that is over the maximum length")
	return c
}

func (f *embedFlags) run(c *cobra.Command, args []string) (err error) {
	if err := errors.Join(f.session.validate(c), f.text.validate(c, &f.session)); err != nil {
		return err
	}
	if c.Flags().Changed("output") && !strings.EqualFold(filepath.Ext(f.output), ".npy") {
		return usagef("--output takes a file whose name ends in .npy, not %q", f.output)
	}
	in := c.InOrStdin()
	if len(args) > 1 && args[1] != "-" {
		file, err := os.Open(args[1])
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // it is only read
		in = file
	}
	if err := (disk.Sources{Inputs: args[1:]}).Spare(f.output); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM) // so that no draft is left behind
	defer stop()
	context.AfterFunc(ctx, stop)

	e, err := pipeline.NewEmbedder(ctx, args[0], f.options(c)...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	job := embed.Job{Embedder: e, Lines: textfile.Lines(in, f.jsonl)}
	if f.output == "" {
		job.Interactive = !isRegularFile(in)
		job.Write = func(vectors [][]float32) error { return embed.WriteJSON(c.OutOrStdout(), vectors) }
		return runEmbedding(ctx, c, job)
	}
	matrix, err := embed.CreateMatrix(f.output, e.Dimensions())
	if err != nil {
		return err
	}
	defer matrix.Discard()
	job.Write = matrix.Append
	if err := runEmbedding(ctx, c, job); err != nil {
		return err
	}
	return matrix.Commit()
}

func (f *embedFlags) options(c *cobra.Command) []pipeline.Option {
	// Runs at once share the workers, but each brings a goroutine of its own, which a lower --threads does not allow.
	concurrency := 1
	if f.session.provider == "cpu" && f.session.threads >= runtime.GOMAXPROCS(0) {
		concurrency = runtime.GOMAXPROCS(0)
	}
	return slices.Concat(f.text.options(c), f.text.embeddingOptions(c), []pipeline.Option{
		pipeline.WithSessionOptions(f.session.options()...), pipeline.WithConcurrency(concurrency), pipeline.WithTruncation(!f.noTruncate),
	})
}

func isRegularFile(r io.Reader) bool {
	file, _ := r.(*os.File)
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func runEmbedding(ctx context.Context, c *cobra.Command, job embed.Job) error {
	start, bar, write := time.Now(), newBar(c), job.Write
	job.Progress = func(done, total int) {
		status := fmt.Sprintf("%d texts, %.0f a second", done, float64(done)/time.Since(start).Seconds())
		if total > 0 {
			bar.Show(status, float64(done)/float64(total))
		} else {
			bar.Say(status)
		}
	}
	job.Write = func(vectors [][]float32) error {
		bar.Clear()
		return write(vectors)
	}
	summary, err := job.Run(ctx)
	bar.Clear()
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted after %d texts", summary.Texts)
	}
	if summary.Truncated > 0 {
		logger(c).Sugar().Warnf("%d of %d texts were truncated to the model's %d tokens, the first on line %d",
			summary.Truncated, summary.Texts, job.Embedder.MaxLength(), summary.FirstTruncated)
	}
	logger(c).Info("embedded", zap.Int("texts", summary.Texts), zap.Int("tokens", summary.Tokens), zap.Duration("took", time.Since(start)))
	return err
}
