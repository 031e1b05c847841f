package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/progress"
)

const (
	// maxConcurrency keeps a slip of the hand from filling the memory with Runners.
	maxConcurrency = 1024
	maxSweep       = 1000
)

var errInterrupted = errors.New("interrupted")

type benchFlags struct {
	session     sessionFlags
	inputs      inputFlags
	compare     compareFlags
	profile     profileFlags
	tokens      tokenFlags
	duration    time.Duration
	concurrency int

	json, benchstat, ops bool
	onDevice, pinned     bool

	progress *progress.Bar
	loaded   bool
}

func benchCommand() *cobra.Command {
	var f benchFlags
	c := &cobra.Command{
		Use:   "bench [MODEL]",
		Short: "Time a model",
		Long: "Time a model, or the built-in demo model. Inputs that have no file are made up from a fixed seed.\n" +
			"A language model's folder is timed as it writes text, with 1, 2, 4 and up to --concurrency sequences, by default 8.\n" +
			"Ctrl-C reports the runs so far.",
		Example: `  ortgo bench
  ortgo bench model.onnx --ops                        # where the time goes
  ortgo bench model.onnx --dim batch=1,8,32           # one size after another
  ortgo bench model.onnx --threads 1 --concurrency 4  # as in a busy server
  ortgo bench model.onnx --cpuprofile cpu.pprof       # for go tool pprof -tags
  ortgo bench model.onnx --ops --json > old.json
  ortgo bench model.onnx --compare old.json           # fail if it has become slower
  ortgo bench --compare old.json new.json             # the same for two stored reports`,
		Args: modelArgument(0),
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, cmp.Or(args...)) },
	}
	f.session.register(c)
	f.inputs.register(c)
	f.compare.register(c)
	f.tokens.register(c)
	f.profile.register(c, "the timed runs")
	c.Flags().Lookup("dim").Usage += "; NAME=1,8,32 times each size"
	c.Flags().DurationVar(&f.duration, "duration", 2*time.Second, "how long to time runs")
	c.Flags().IntVar(&f.concurrency, "concurrency", 1, "run the model from `N` goroutines at once, each on its own Runner")
	c.Flags().BoolVar(&f.json, "json", false, "print the report as one JSON object, or one for each size")
	c.Flags().BoolVar(&f.benchstat, "benchstat", false, "print the report in Go's benchmark format, which benchstat reads")
	c.Flags().BoolVar(&f.ops, "ops", false, "also show the time, GFLOP/s and GB/s by operator and by node")
	c.Flags().BoolVar(&f.onDevice, "on-device", false, "keep the inputs and outputs on the GPU, which leaves transfers out")
	c.Flags().BoolVar(&f.pinned, "pinned", false, "keep the inputs and outputs in pinned host memory")
	return c
}

func (f *benchFlags) validateLoad() error {
	switch {
	case f.duration <= 0:
		return usagef("--duration must be positive, not %v", f.duration)
	case f.concurrency < 1 || f.concurrency > maxConcurrency:
		return usagef("--concurrency must be from 1 to %d, not %d", maxConcurrency, f.concurrency)
	}
	return nil
}

// validate returns the inputs of each measurement.
func (f *benchFlags) validate(c *cobra.Command, model string) (sweep []inputFlags, err error) {
	combinations := bench.Sweep(f.inputs.sizeArgs, maxSweep)
	file, _ := os.Stat(model)
	switch err := f.validateLoad(); {
	case err != nil:
		return nil, err
	case f.json && f.benchstat:
		return nil, usagef("--json and --benchstat exclude each other")
	case f.onDevice && f.pinned:
		return nil, usagef("--on-device and --pinned exclude each other")
	case combinations == nil:
		return nil, usagef("--dim makes more than %d combinations of sizes", maxSweep)
	case len(combinations) > 1 && f.profile.wanted():
		return nil, usagef("a profile is of one size, so --dim cannot list several")
	case (len(combinations) > 1 || f.compare.path != "") && file != nil && file.Mode()&os.ModeNamedPipe != 0:
		return nil, usagef("--compare and a list of sizes load the model more than once, so it cannot come from a pipe")
	}
	for _, sizes := range combinations {
		inputs := f.inputs
		inputs.sizeArgs = sizes
		if err := inputs.validate(); err != nil {
			return nil, err
		}
		if len(inputs.sizes) < len(sizes) {
			return nil, usagef("--dim names a dimension twice; list its sizes as NAME=1,8")
		}
		sweep = append(sweep, inputs)
	}
	return sweep, errors.Join(f.session.validate(c), f.compare.validate(c), f.profile.validate(c, model, &f.session))
}

func (f *benchFlags) run(c *cobra.Command, model string) error {
	if timesTokens(c, model) {
		return f.runTokens(c, model)
	}
	model, err := modelFile(c, model)
	if err != nil {
		return err
	}
	sweep, err := f.validate(c, model)
	if err != nil {
		return err
	}
	if err := f.compare.read(); err != nil {
		return err
	}
	if strings.HasSuffix(model, ".json") {
		return f.compare.stored(c, model)
	}
	f.ops = f.ops || f.compare.wantsOps()
	f.progress = newBar(c)
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second Ctrl-C ends the program at once

	attempts, err := f.measureAll(ctx, model, sweep)
	var reports []*bench.Report
	for _, repeats := range attempts {
		reports = append(reports, slices.MinFunc(repeats, func(a, b *bench.Report) int { return cmp.Compare(a.P50, b.P50) }))
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("%w before a run was timed", errInterrupted)
		if len(reports) > 0 {
			err = fmt.Errorf("%w; the report has what was measured until then", errInterrupted)
		}
	}
	if len(reports) == 0 {
		return err
	}
	write, comparison := bench.WriteText, c.OutOrStdout()
	switch {
	case f.json:
		write, comparison = bench.WriteJSON, c.ErrOrStderr()
	case f.benchstat:
		write, comparison = bench.WriteBenchstat, c.ErrOrStderr()
	}
	if err = errors.Join(err, write(c.OutOrStdout(), reports)); err != nil || f.compare.path == "" {
		return err
	}
	if _, err := io.WriteString(comparison, "\n"); err != nil {
		return err
	}
	return f.compare.conclude(c, comparison, slices.Concat(attempts...))
}

// measureAll returns the reports of each size, which are several if it looked slower. Those so far come with any error.
func (f *benchFlags) measureAll(ctx context.Context, model string, sweep []inputFlags) (reports [][]*bench.Report, err error) {
	for _, inputs := range sweep {
		report, err := f.measure(ctx, model, inputs)
		if err != nil && len(sweep) > 1 {
			err = fmt.Errorf("with %s: %w", strings.Join(inputs.sizeArgs, " "), err)
		}
		if err != nil {
			return reports, err
		}
		reports = append(reports, []*bench.Report{report})
	}
	for range slowdownChecks {
		for i, inputs := range sweep {
			if !f.compare.fails(reports[i]) {
				continue
			}
			f.session.warnings.Warn(cmp.Or(reports[i][0].Label(), "the model") + " looks slower, so it is timed again")
			report, err := f.measure(ctx, model, inputs)
			if err != nil || report.Interrupted {
				return reports, err
			}
			reports[i] = append(reports[i], report)
		}
	}
	return reports, nil
}

// measure loads the model anew, so that no figure depends on an earlier measurement.
func (f *benchFlags) measure(ctx context.Context, model string, inputs inputFlags) (report *bench.Report, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if f.loaded {
		debug.FreeOSMemory()
		bench.ResetPeakRSS()
	}
	f.loaded = true
	resident := bench.PeakRSS()
	start := time.Now()
	s, err := f.session.open(model)
	load := time.Since(start)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	given, madeUp, err := inputs.gather(model, s.Inputs())
	if err != nil {
		return nil, err
	}
	plan := bench.Plan{Session: s, Inputs: given, Duration: f.duration, Concurrency: f.concurrency, Ops: f.ops, Progress: f.progress}
	plan.Observe = f.profile.Start
	report = bench.NewReport(cmp.Or(model, "demo"), load, given)
	report.Dims, report.StartRSS, report.Concurrency = inputs.sizes, resident, f.concurrency
	report.Provider, report.Threads, report.Optimized = f.session.provider, f.session.threads, !f.session.noOptimize
	if f.session.provider == "cpu" && f.session.precision != "fp32" {
		report.Precision = f.session.precision
	}
	if f.session.provider == "cuda" {
		if err := f.useGPU(&plan, report); err != nil {
			return nil, err
		}
	}
	if err := f.compare.admit(report); err != nil {
		return nil, err
	}
	if err = plan.Measure(ctx, report); err != nil && len(madeUp) > 0 {
		err = errors.Join(err, errMadeUp)
	}
	if err == nil && !report.Interrupted {
		err = f.profile.writeTimeline(ctx, s, given)
	}
	// Asking sooner would take the start of the libraries out of the first run's time.
	if err == nil && report.GPU != nil {
		err = f.listLibraries(report.GPU)
	}
	return report, err
}
