package bench

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/progress"
)

const (
	// A phase is cut into rounds, whose differences show how steady the machine is. A slow model gets fewer.
	minRounds, maxRounds = 3, 10
	// tick is how often a caller looks up from its runs, to show progress and to notice an interruption.
	tick = 100 * time.Millisecond
)

// phase is a stretch of runs.
type phase struct {
	name      string
	duration  time.Duration
	minRounds int
	progress  *progress.Bar
}

// caller runs a model again and again on one goroutine.
type caller struct {
	run func(context.Context) error
	// endRound, if not nil, is called between rounds.
	endRound func(runs int64)

	round, all histogram
	rounds     []Round
	err        error
}

// callerGroup is callers that run at the same time.
type callerGroup []*caller

// summary is what a group did in a phase. Its latencies are in milliseconds.
type summary struct {
	runs                int64
	p50, p90, p99, mean float64
	rounds              []Round
	wall                time.Duration
	allocations         uint64
}

// time returns what it has along with any error.
func (callers callerGroup) time(ctx context.Context, p phase) (summary, error) {
	stop, cancel := context.WithCancel(ctx)
	defer cancel()
	// Watching a context costs time that a program which has none would not spend.
	runContext := context.WithoutCancel(ctx)
	var start time.Time
	work := func(c *caller, p phase) {
		c.err = c.work(runContext, stop, start, p)
		if c.err != nil {
			cancel()
		}
	}
	// The goroutines start early and wait, so that they are not counted as allocations.
	gate := make(chan struct{})
	var others sync.WaitGroup
	for i, c := range callers {
		c.all.reset()
		c.rounds = make([]Round, 0, maxRounds)
		if i > 0 {
			others.Go(func() {
				<-gate
				work(c, phase{duration: p.duration, minRounds: p.minRounds})
			})
		}
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start = time.Now()
	close(gate)
	work(callers[0], p)
	others.Wait()
	wall := time.Since(start)
	runtime.ReadMemStats(&after)

	s, err := callers.sum()
	s.wall, s.allocations = wall, after.Mallocs-before.Mallocs
	return s, cmp.Or(err, ctx.Err())
}

// work goes through the rounds, each of at least one run, until the phase is over or stop ends.
func (c *caller) work(ctx, stop context.Context, start time.Time, p phase) error {
	for n := 1; n <= maxRounds && stop.Err() == nil && (n <= p.minRounds || time.Since(start) < p.duration); n++ {
		end := p.duration / maxRounds * time.Duration(n)
		c.round.reset()
		for over := false; !over; over = time.Since(start) >= end || stop.Err() != nil {
			p.progress.Show(p.name, float64(time.Since(start))/float64(max(p.duration, 1)))
			if err := repeat(ctx, c.run, min(end-time.Since(start), tick), &c.round); err != nil {
				return err
			}
		}
		c.rounds = append(c.rounds, Round{Runs: c.round.total, P50: milliseconds(c.round.quantile(0.5)), Mean: c.round.mean()})
		c.all.merge(&c.round)
		if c.endRound != nil {
			c.endRound(c.round.total)
		}
	}
	return nil
}

// sum joins the callers' samples, and their Kth rounds into one.
func (callers callerGroup) sum() (s summary, err error) {
	all := &callers[0].all
	for i, c := range callers {
		if err = cmp.Or(err, c.err); i > 0 {
			all.merge(&c.all)
		}
		for k, round := range c.rounds {
			if k == len(s.rounds) {
				s.rounds = append(s.rounds, Round{})
			}
			joint := &s.rounds[k]
			joint.Runs += round.Runs
			weight := float64(round.Runs) / float64(joint.Runs)
			joint.P50 += weight * (round.P50 - joint.P50)
			joint.Mean += weight * (round.Mean - joint.Mean)
		}
	}
	s.runs, s.mean = all.total, all.mean()
	s.p50, s.p90, s.p99 = milliseconds(all.quantile(0.5)), milliseconds(all.quantile(0.9)), milliseconds(all.quantile(0.99))
	return s, err
}

// repeat runs for a duration, and at least once. One reading of the monotonic clock both ends a
// run and starts the next, because a run can be as short as twenty such readings.
func repeat(ctx context.Context, run func(context.Context) error, duration time.Duration, times *histogram) error {
	for start, elapsed := time.Now(), time.Duration(0); ; {
		if err := run(ctx); err != nil {
			return err
		}
		now := time.Since(start)
		times.add(now - elapsed)
		elapsed = now
		if elapsed >= duration {
			return nil
		}
	}
}
