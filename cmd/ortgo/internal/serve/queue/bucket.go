package queue

import (
	"math"
	"slices"
)

const (
	// A run is taken to cost this part of a full batch whatever it holds, as in package pipeline.
	runsPerBatch, leastRunCost = 128, 8
	// mostCandidates bounds the search, which is quadratic.
	mostCandidates = 256
)

// sizeBucket returns the range of sizes that may join a leader: the one in which padding and the run's own cost are the least part of the work.
// The others wait for the next run, by when more of their size have come. They cannot starve, since the oldest job leads.
func sizeBucket(leader *job, waiting []*job) (least, most int) {
	// A list of many items is sorted and cut into runs by its own Run, and so are those that join it.
	if !leader.padded || slices.ContainsFunc(waiting, func(j *job) bool { return j.kind == leader.kind && !j.padded }) {
		return 0, math.MaxInt
	}
	sizes := []int{leader.size}
	for _, j := range waiting {
		if j.kind == leader.kind && len(sizes) < mostCandidates {
			sizes = append(sizes, j.size)
		}
	}
	slices.Sort(sizes)
	best := -1.0
	for first := 0; first < len(sizes) && sizes[first] <= leader.size; first++ {
		total := 0
		for last := first; last < len(sizes) && total <= leader.capacity; last++ {
			total += sizes[last]
			cost := max(leader.capacity/runsPerBatch, leastRunCost) + (last-first+1)*sizes[last]
			if useful := float64(total) / float64(cost); sizes[last] >= leader.size && useful >= best {
				best, least, most = useful, sizes[first], sizes[last]
			}
		}
	}
	return least, most
}
