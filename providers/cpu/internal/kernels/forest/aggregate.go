package forest

import (
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/opspec/trees"
)

// voteLayout is how the votes of leaves are stored.
type voteLayout int

const (
	single voteLayout = iota // a sum in which no leaf has more than one vote, as in boosting
	dense                    // a sum of rows with a weight for each target, as in a forest of probabilities
	listed                   // anything else
)

type vote[T Float] struct {
	weight T
	target int32 // endOfList ends a leaf's votes in the listed form
}

const endOfList = -1

// aggregator turns the leaves that rows reach into their scores.
type aggregator[T Float] struct {
	voteLayout voteLayout
	aggregate  trees.Aggregate
	targets    int
	// width is the length of a row of scores while it is summed.
	width   int
	votes   []vote[T]
	weights []T
	base    []T
	divisor T
}

// store keeps the votes, and returns where each leaf's are. Equal leaves share a place.
func (t *aggregator[T]) store(e *trees.Ensemble) []uint32 {
	*t = aggregator[T]{voteLayout: listed, aggregate: e.Aggregate, targets: e.Targets, width: e.Targets, divisor: 1}
	for _, value := range e.Base {
		t.base = append(t.base, T(value))
	}
	if e.Aggregate == trees.Average {
		t.aggregate, t.divisor = trees.Sum, T(max(len(e.Roots), 1))
	}
	var kept []trees.Vote
	counting := func(leaf []trees.Vote) []trees.Vote {
		kept = slices.DeleteFunc(append(kept[:0], leaf...), func(v trees.Vote) bool { return v.Weight == 0 && t.aggregate == trees.Sum })
		return kept
	}
	most, total := 0, 0
	for _, leaf := range e.Leaves {
		most, total = max(most, len(counting(leaf))), total+len(leaf)
	}
	switch {
	case t.aggregate != trees.Sum:
	case most <= 1:
		t.voteLayout = single
	case e.Targets <= 2*lanes*total/len(e.Leaves):
		t.voteLayout, t.width = dense, (e.Targets+lanes-1)/lanes*lanes
	}
	places, known := make([]uint32, len(e.Leaves)), map[trees.Vote]uint32{}
	for i, leaf := range e.Leaves {
		leaf = counting(leaf)
		if len(leaf) != 1 || len(known) > maxShared {
			places[i] = t.place(leaf)
			continue
		}
		at, ok := known[leaf[0]]
		if !ok {
			at = t.place(leaf)
			known[leaf[0]] = at
		}
		places[i] = at
	}
	return places
}

// maxShared ends the search for equal leaves where they plainly differ.
const maxShared = 4096

func (t *aggregator[T]) place(leaf []trees.Vote) uint32 {
	if t.voteLayout == dense {
		at := len(t.weights)
		t.weights = append(t.weights, make([]T, t.width)...)
		for _, v := range leaf {
			t.weights[at+v.Target] += T(v.Weight)
		}
		return uint32(at)
	}
	at := len(t.votes)
	for _, v := range leaf {
		t.votes = append(t.votes, vote[T]{T(v.Weight), int32(v.Target)})
	}
	if t.voteLayout == listed {
		t.votes = append(t.votes, vote[T]{target: endOfList})
	} else if len(leaf) == 0 {
		t.votes = append(t.votes, vote[T]{})
	}
	return uint32(at)
}

// begin marks the targets of a minimum or maximum as unvoted with NaN.
func (t *aggregator[T]) begin(scores []T) {
	clear(scores)
	if t.aggregate != trees.Sum {
		for i := range scores {
			scores[i] = T(math.NaN())
		}
	}
}

// add counts the votes of each leaf, for rows of scores that are step apart.
func (t *aggregator[T]) add(k *kernels, s *thread, scores []T, step int, leaves []uint32) {
	switch t.voteLayout {
	case single:
		addSingle(scores, step, leaves, t.votes)
	case dense:
		if narrow, ok := any(&scores[0]).(*float32); ok && t.width <= widestForAssembly {
			s.rows = rowsJob{narrow, any(&t.weights[0]).(*float32), &leaves[0], len(leaves), t.width, step}
			k.addRows(&s.rows)
		} else {
			addRows(scores, step, leaves, t.weights, t.width)
		}
	default:
		for i, leaf := range leaves {
			for ; t.votes[leaf].target != endOfList; leaf++ {
				v := t.votes[leaf]
				switch score := &scores[i*step+int(v.target)]; {
				case t.aggregate == trees.Sum:
					*score += v.weight
				case math.IsNaN(float64(*score)), t.aggregate == trees.Min && v.weight < *score, t.aggregate == trees.Max && v.weight > *score:
					*score = v.weight
				}
			}
		}
	}
}

//go:noinline
func addSingle[T Float](scores []T, step int, leaves []uint32, votes []vote[T]) {
	row := 0
	for _, leaf := range leaves {
		v := &votes[leaf]
		scores[row+int(v.target)] += v.weight
		row += step
	}
}

func addRows[T Float](scores []T, step int, leaves []uint32, weights []T, width int) {
	for i, leaf := range leaves {
		row := scores[i*step:][:width]
		for target, weight := range weights[leaf:][:width] {
			row[target] += weight
		}
	}
}

// finish writes the results. They may lie where the scores do.
func (t *aggregator[T]) finish(out, scores []T, rows int) {
	if t.voteLayout != dense && t.aggregate == trees.Sum && t.divisor == 1 && t.base == nil {
		return
	}
	for row := range rows {
		for target, score := range scores[row*t.width:][:t.targets] {
			if t.aggregate != trees.Sum && math.IsNaN(float64(score)) {
				score = 0
			}
			score /= t.divisor
			if t.base != nil {
				score += t.base[target]
			}
			out[row*t.targets+target] = score
		}
	}
}
