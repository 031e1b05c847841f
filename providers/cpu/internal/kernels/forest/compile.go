package forest

import (
	"errors"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/opspec/trees"
	"github.com/ortgo/ortgo/internal/platform/isa"
)

// Two siblings lie together as six words: both thresholds, both columns, then both first children.
// A node is known by the index of its threshold, so a step adds the result of its comparison to the
// first child. A leaf is its own first child, reads a column of zeros, and keeps its votes' place
// where a branch has its threshold.
const (
	columnWord = 2
	childWord  = 4
	pairWords  = 6
)

// node is a subtree that has been laid out, but for its top.
type node struct {
	threshold, column, children uint32
	height                      int
	// leaves counts the paths to a leaf, and depths adds their lengths.
	leaves, depths float64
}

// tree says where a walk starts, how many steps it takes unchecked, and whether it may need more.
type tree struct {
	root          uint32
	steps, height int
}

type compiler[T Float] struct {
	*Forest[T]
	source   *trees.Ensemble
	placed   map[column]uint32
	branches []node
	places   []uint32 // of each leaf's votes
}

// Compile lays out an ensemble that has passed Validate.
func Compile[T Float](e *trees.Ensemble) (*Forest[T], error) {
	f := &Forest[T]{kernels: isa.Pick(table), features: e.Features(), nodes: make([]uint32, 0, pairWords*(len(e.Branches)+len(e.Roots)))}
	if _, wide := any(T(0)).(float64); wide {
		f.thresholds = sortedThresholds(e)
	}
	c := compiler[T]{Forest: f, source: e, placed: map[column]uint32{}, branches: make([]node, len(e.Branches)), places: f.aggregator.store(e)}
	if err := e.ChildrenFirst(func(branch trees.Ref) { c.branches[branch] = c.branch(branch) }); err != nil {
		return nil, err
	}
	for _, root := range e.Roots {
		top := c.nodeOf(root)
		t := tree{root: c.pair(top, top), steps: top.height, height: top.height}
		// The deepest of a group of rows goes a little beyond the average leaf.
		if usual := top.depths/top.leaves + 3; usual+2 < float64(top.height) {
			t.steps = int(usual)
		}
		if t.height > tallestForAssembly {
			f.kernels = table[isa.Portable]
		}
		f.trees, f.roots, f.cost = append(f.trees, t), append(f.roots, t.root), f.cost+nanosecondsPerStep*float64(t.steps+2)
	}
	for len(f.roots)%lanes != 0 {
		f.roots = append(f.roots, f.roots[len(f.roots)-1])
	}
	if uint64(len(f.nodes)) > math.MaxUint32 || uint64(len(f.columns)) >= math.MaxUint32/(4*lanes) {
		return nil, errors.New("the ensemble is too large")
	}
	return f, nil
}

func (c *compiler[T]) nodeOf(r trees.Ref) node {
	if r < 0 {
		return node{threshold: c.places[^r], leaves: 1}
	}
	return c.branches[r]
}

// pair stores two siblings and returns the index of the first.
func (c *compiler[T]) pair(first, second node) uint32 {
	at := uint32(len(c.nodes))
	if first.height == 0 {
		first.children = at
	}
	if second.height == 0 {
		second.children = at + 1
	}
	c.nodes = append(c.nodes, first.threshold, second.threshold, first.column, second.column, first.children, second.children)
	return at
}

// split makes a branch that goes to high if the column's key is above the threshold.
func (c *compiler[T]) split(by column, threshold uint32, low, high node) node {
	if c.placed[by] == 0 {
		c.columns = append(c.columns, by)
		c.placed[by] = uint32(len(c.columns) * lanes)
	}
	leaves := low.leaves + high.leaves
	return node{threshold, c.placed[by], c.pair(low, high), max(low.height, high.height) + 1, leaves, low.depths + high.depths + leaves}
}

func (c *compiler[T]) branch(r trees.Ref) node {
	b := c.source.Branches[r]
	pass, fail := c.nodeOf(b.True), c.nodeOf(b.False)
	switch {
	case b.Test == trees.Member:
		return c.membership(b.Feature, c.source.Sets[r], pass, fail, b.MissingIsTrue)
	case b.Test == trees.NotEqual:
		return c.membership(b.Feature, []float64{b.Threshold}, fail, pass, false)
	case b.Test == trees.Equal || math.IsNaN(b.Threshold):
		return c.membership(b.Feature, []float64{b.Threshold}, pass, fail, b.MissingIsTrue)
	}
	below, threshold := c.bounds(b.Feature, b.Threshold)
	if b.Test == trees.Less || b.Test == trees.GreaterOrEqual {
		threshold = below
	}
	missingIsLow := b.MissingIsTrue
	if b.Test == trees.Greater || b.Test == trees.GreaterOrEqual {
		pass, fail, missingIsLow = fail, pass, !missingIsLow
	}
	if missingIsLow {
		return c.split(column{b.Feature, lowestKey}, threshold, pass, fail)
	}
	return c.split(column{b.Feature, highestKey}, threshold, pass, fail)
}

// membership makes a binary search among the edges of a set, between which keys are in and out by turns.
func (c *compiler[T]) membership(feature int, members []float64, in, out node, missingIsIn bool) node {
	var edges []uint32
	sides := [2]node{out, in}
	if missingIsIn {
		edges, sides = append(edges, lowestKey), [2]node{in, out}
	}
	for _, member := range slices.Compact(slices.Sorted(slices.Values(members))) {
		if math.IsNaN(member) {
			continue
		}
		if below, atMost := c.bounds(feature, member); below != atMost {
			edges = append(edges, below, atMost)
		}
	}
	var search func(first, end int) node
	search = func(first, end int) node {
		if first == end {
			return sides[first%2]
		}
		middle := (first + end) / 2
		return c.split(column{feature, lowestKey}, edges[middle], search(first, middle), search(middle+1, end))
	}
	return search(0, len(edges))
}
