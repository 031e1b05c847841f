package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench/tokens"
	"github.com/ortgo/ortgo/generate"
)

// tokenFlags are for timing a language model.
type tokenFlags struct{ prompt, fresh int }

func (f *tokenFlags) register(c *cobra.Command) {
	c.Flags().IntVar(&f.prompt, "prompt-tokens", 128, "for a language model, time prompts of `N` tokens")
	c.Flags().IntVar(&f.fresh, "new-tokens", 32, "for a language model, time `N` new tokens of each sequence")
}

// timesTokens reports whether a model is timed as it generates text. A single ONNX file is that only if a flag says so.
func timesTokens(c *cobra.Command, model string) bool {
	return c.Flags().Changed("prompt-tokens") || c.Flags().Changed("new-tokens") ||
		model != "" && !strings.HasSuffix(model, ".onnx") && generate.IsDecoder(c.Context(), model, generate.WithHubOptions(hubOptions(c)...))
}

func (f *benchFlags) validateTokens(c *cobra.Command, model string) (err error) {
	const mostTokens = 1 << 20
	shared := &cobra.Command{}
	new(sessionFlags).register(shared)
	new(tokenFlags).register(shared)
	c.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && shared.Flags().Lookup(flag.Name) == nil && !slices.Contains([]string{"duration", "concurrency", "json"}, flag.Name) {
			err = usagef("--%s is for timing runs on tensors: for that, name the model's .onnx file, without --prompt-tokens or --new-tokens", flag.Name)
		}
	})
	switch {
	case model == "":
		return usagef("--prompt-tokens and --new-tokens need a language model")
	case min(f.tokens.prompt, f.tokens.fresh) < 1 || max(f.tokens.prompt, f.tokens.fresh) > mostTokens:
		return usagef("--prompt-tokens and --new-tokens must be from 1 to %d", mostTokens)
	}
	return cmp.Or(err, f.validateLoad(), f.session.validate(c))
}

func (f *benchFlags) runTokens(c *cobra.Command, model string) (err error) {
	if !c.Flags().Changed("concurrency") {
		f.concurrency = 8
	}
	if err := f.validateTokens(c, model); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	m, err := generate.Open(ctx, model, append(generateOptions(c, &f.session),
		generate.WithSequences(f.concurrency), generate.WithKeptTokens(0), generate.WithEndTokens(), generate.WithStop())...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	report := tokens.Report{Model: model, Threads: f.session.threads, NewTokens: f.tokens.fresh}
	report.Prompt, err = tokens.Prompt(m.Tokenizer(), f.tokens.prompt)
	if err != nil {
		return err
	}
	_, warm, err := generate.Collect(m.Complete(ctx, report.Prompt, generate.WithMaxTokens(2)))
	report.PromptTokens = warm.PromptTokens
	for count := 1; count < 2*f.concurrency && err == nil; count *= 2 {
		err = report.Measure(ctx, m, min(count, f.concurrency), f.duration)
	}
	if ctx.Err() != nil {
		err = errInterrupted
	}
	report.PeakRSS = bench.PeakRSS()
	switch {
	case len(report.Rows) == 0:
		return err
	case f.json:
		return errors.Join(err, json.NewEncoder(c.OutOrStdout()).Encode(report))
	}
	return errors.Join(err, report.WriteText(c.OutOrStdout()))
}
