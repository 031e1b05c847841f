package compare

import (
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
)

// enoughRepeats is how many reports it takes for their differences to show the noise.
const enoughRepeats = 3

// sample is the times of one thing on one side of a comparison. It is empty for an absent operator.
type sample struct {
	rounds []float64
	// bests has the fastest round of each report.
	bests []float64
}

func meanOf(r bench.Round) float64 { return r.Mean }

// with adds the rounds of one report, of which there is at least one.
func (s sample) with(rounds []bench.Round, time func(bench.Round) float64) sample {
	first := len(s.rounds)
	for _, round := range rounds {
		s.rounds = append(s.rounds, time(round))
	}
	s.bests = append(s.bests, slices.Min(s.rounds[first:]))
	return s
}

func (s sample) fastest() float64 {
	if len(s.bests) == 0 {
		return 0
	}
	return slices.Min(s.bests)
}

// usual is a time that another timing of the same thing should reach at least once. On a busy machine
// the median round is far above that, so what every one of several reports has reached is better.
func (s sample) usual() float64 {
	if len(s.rounds) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s.rounds))
	median := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	if len(s.bests) < enoughRepeats {
		return median
	}
	return min(median, slices.Max(s.bests))
}
