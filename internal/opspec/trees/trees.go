// Package trees describes an ensemble of decision trees, in a form that no file format and no device shapes.
package trees

import (
	"fmt"
	"math"
)

// Ensemble scores a row of features: each tree leads it to a leaf, whose votes go to some targets.
type Ensemble struct {
	Roots    []Ref
	Branches []Branch
	// Sets has the members for the branches whose Test is Member.
	Sets      map[Ref][]float64
	Leaves    [][]Vote
	Targets   int
	Aggregate Aggregate
	// Base is added to the aggregated scores. It is empty, or has a value for each target.
	Base []float64
}

// Ref is the index of a branch or, if negative, the complement of the index of a leaf.
// Several branches may lead to one node.
type Ref int

// Branch tests one feature.
type Branch struct {
	Feature     int
	Threshold   float64
	True, False Ref
	Test        Test
	// MissingIsTrue makes NaN pass the test. Otherwise it passes only NotEqual.
	MissingIsTrue bool
}

// Test compares a feature, on the left, with a threshold.
type Test uint8

// The tests.
const (
	LessOrEqual Test = iota
	Less
	GreaterOrEqual
	Greater
	Equal
	NotEqual
	Member
)

// Vote is a leaf's contribution to one target.
type Vote struct {
	Target int
	Weight float64
}

// Aggregate says how the votes for a target combine. A target with no vote scores 0.
type Aggregate int

// The aggregates. Average divides the sum by the number of trees.
const (
	Average Aggregate = iota
	Sum
	Min
	Max
)

// maxTargets keeps a target's index within 32 bits on every platform.
const maxTargets = 1 << 30

// Features is the least number of features that a row must have.
func (e *Ensemble) Features() (count int) {
	for i := range e.Branches {
		count = max(count, e.Branches[i].Feature+1)
	}
	return count
}

// Validate refuses indices that are out of range and branches that loop.
func (e *Ensemble) Validate() error {
	if e.Targets < 1 || e.Targets > maxTargets {
		return fmt.Errorf("it has %d targets", e.Targets)
	}
	if len(e.Base) != 0 && len(e.Base) != e.Targets {
		return fmt.Errorf("it has %d base values for %d targets", len(e.Base), e.Targets)
	}
	for _, votes := range e.Leaves {
		for _, vote := range votes {
			if vote.Target < 0 || vote.Target >= e.Targets {
				return fmt.Errorf("a leaf votes for target %d of %d", vote.Target, e.Targets)
			}
		}
	}
	exists := func(r Ref) bool { return int(r) < len(e.Branches) && int(^r) < len(e.Leaves) }
	for i, b := range e.Branches {
		switch {
		case b.Feature < 0 || b.Feature == math.MaxInt:
			return fmt.Errorf("branch %d tests feature %d", i, b.Feature)
		case b.Test > Member:
			return fmt.Errorf("branch %d has the unknown mode %d", i, b.Test)
		case !exists(b.True) || !exists(b.False):
			return fmt.Errorf("branch %d has a child that does not exist", i)
		}
	}
	for tree, root := range e.Roots {
		if !exists(root) {
			return fmt.Errorf("the root of tree %d does not exist", tree)
		}
	}
	return e.ChildrenFirst(func(Ref) {})
}

// ChildrenFirst visits each branch that a root leads to, once, after those below it. It fails on a loop.
func (e *Ensemble) ChildrenFirst(visit func(branch Ref)) error {
	const unseen, open, closed = 0, 1, 2
	state := make([]uint8, len(e.Branches))
	var path []Ref
	for tree, root := range e.Roots {
		if root < 0 || state[root] == closed {
			continue
		}
		for path = append(path, root); len(path) > 0; {
			at := path[len(path)-1]
			state[at] = open
			child := e.Branches[at].True
			if child < 0 || state[child] == closed {
				child = e.Branches[at].False
			}
			switch {
			case child < 0 || state[child] == closed:
				state[at], path = closed, path[:len(path)-1]
				visit(at)
			case state[child] == unseen:
				path = append(path, child)
			default:
				return fmt.Errorf("tree %d has a loop", tree)
			}
		}
	}
	return nil
}
