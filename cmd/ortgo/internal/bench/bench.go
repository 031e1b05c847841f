// Package bench times a model through the public API.
package bench

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/progress"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// The other phases come on top of the duration, and take it divided by these.
const warmUpShare, sessionShare, opsShare = 10, 4, 2

// Plan says what to measure.
type Plan struct {
	Session  *session.Session
	Inputs   session.Values
	Duration time.Duration
	// Concurrency is how many goroutines run the model at once, each on its own Runner. It is at least 1.
	Concurrency int
	// Ops asks for the time of each operator and node.
	Ops bool
	// Place, if not nil, copies a tensor to the memory in which a Runner's inputs and outputs are to lie.
	// Session.Run still gets the Inputs themselves.
	Place func(*tensor.Tensor) (*tensor.Tensor, error)
	// Observe, if not nil, is called just before the timed runs, and what it returns just after them.
	Observe func() (stop func() error, err error)
	// Progress may be nil.
	Progress *progress.Bar
}

// Measure fills in the report's figures about running. If ctx ends once a run has been timed, that is
// no error: the report has the figures so far, and is marked as interrupted.
func (p Plan) Measure(ctx context.Context, report *Report) error {
	report.Duration = milliseconds(p.Duration)
	p.Progress.SetTitle(report.Label())
	defer p.Progress.Clear()
	err := p.measureRunners(ctx, report)
	if err == nil {
		err = p.measureSession(ctx, report)
	}
	if err == nil && p.Ops {
		err = p.measureOps(ctx, report)
	}
	if report.Runs > 0 && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		report.Interrupted = true
		return nil
	}
	return err
}

func (p Plan) measureRunners(ctx context.Context, report *Report) (err error) {
	runners, callers := make([]*runner, p.Concurrency), make(callerGroup, p.Concurrency)
	for i := range runners {
		p.Progress.Show("first run", 0)
		runners[i], err = p.newRunner(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, runners[i].close()) }()
		callers[i] = &caller{run: runners[i].Run}
	}
	report.FirstRun = milliseconds(runners[0].firstRun)
	if err := p.warmUp(ctx, callers); err != nil {
		return err
	}
	total := func() (sum session.Stats) {
		for _, r := range runners {
			stats := r.Stats()
			stats.Replays += sum.Replays
			sum = stats
		}
		return sum
	}
	warm := total()
	timed, err := p.timedRuns(ctx, callers)
	if timed.runs == 0 {
		return err
	}

	runs, stats := float64(timed.runs), total()
	report.Runs, report.Rounds = timed.runs, timed.rounds
	report.P50, report.P90, report.P99, report.Mean = timed.p50, timed.p90, timed.p99, timed.mean
	report.Throughput = runs / timed.wall.Seconds()
	report.Allocs = float64(timed.allocations) / runs
	report.Arena, report.ArenaLowerBound = int64(stats.ArenaBytes), int64(stats.ArenaLowerBoundBytes)
	report.PatternHits, report.PatternMisses = stats.PatternHits, stats.PatternMisses
	if report.GPU != nil {
		report.GPU.Arena, report.GPU.Replays = int64(stats.DeviceArenaBytes), float64(stats.Replays-warm.Replays)/runs
	}
	// Read before Session.Run fills the heap with outputs that nobody keeps. Linux sums its counters
	// lazily, so a later peak may read as less.
	report.PeakRSS = max(PeakRSS(), report.StartRSS)
	return err
}

// timedRuns are those that the report is about.
func (p Plan) timedRuns(ctx context.Context, callers callerGroup) (_ summary, err error) {
	if p.Observe != nil {
		stop, startErr := p.Observe()
		if startErr != nil {
			return summary{}, startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	return callers.time(ctx, phase{"timing", p.Duration, minRounds, p.Progress})
}

func (p Plan) measureSession(ctx context.Context, report *Report) error {
	run := func(ctx context.Context) error {
		_, err := p.Session.Run(ctx, p.Inputs)
		return err
	}
	callers := make(callerGroup, p.Concurrency)
	for i := range callers {
		callers[i] = &caller{run: run}
	}
	if err := run(ctx); err != nil {
		return err
	}
	if err := p.warmUp(ctx, callers); err != nil {
		return err
	}
	timed, err := callers.time(ctx, phase{"timing Session.Run", p.Duration / sessionShare, minRounds, p.Progress})
	report.SessionP50 = timed.p50
	return err
}

func (p Plan) warmUp(ctx context.Context, callers callerGroup) error {
	runtime.GC() // so that what loading and planning left behind is not collected beside the timing
	_, err := callers.time(ctx, phase{"warming up", p.Duration / warmUpShare, 1, p.Progress})
	return err
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
