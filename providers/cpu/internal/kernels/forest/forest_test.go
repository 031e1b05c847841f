package forest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/opspec/trees"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

// awkward values lie on, and on either side of, one another in float32 and in float64.
var awkward = []float64{
	math.NaN(), math.Inf(-1), math.Inf(1), 0, math.Copysign(0, -1), 1e-45, -1e-60, 1, -1, 2, 0.1, float64(float32(0.1)), -0.1, 1e300, math.MaxFloat32,
}

func pick(rng *rand.Rand) float64 { return awkward[rng.IntN(len(awkward))] }

const testFeatures = 5

// randomEnsemble has trees of uneven depth that share some nodes.
func randomEnsemble(rng *rand.Rand, count, targets, votes int, aggregate trees.Aggregate) *trees.Ensemble {
	e := &trees.Ensemble{Targets: targets, Aggregate: aggregate, Sets: map[trees.Ref][]float64{}}
	var grow func(depth int) trees.Ref
	grow = func(depth int) trees.Ref {
		if len(e.Branches) > 0 && rng.IntN(30) == 0 {
			return trees.Ref(rng.IntN(len(e.Branches)))
		}
		if depth == 0 || rng.IntN(5) < 2 {
			leaf := make([]trees.Vote, rng.IntN(votes+1))
			for i, target := range rng.Perm(targets)[:len(leaf)] {
				leaf[i] = trees.Vote{Target: target, Weight: float64(float32(rng.NormFloat64())) * float64(rng.IntN(3))}
			}
			e.Leaves = append(e.Leaves, leaf)
			return ^trees.Ref(len(e.Leaves) - 1)
		}
		b := trees.Branch{Feature: rng.IntN(testFeatures), Threshold: pick(rng), Test: trees.Test(rng.IntN(7)), MissingIsTrue: rng.IntN(2) == 0}
		b.True, b.False = grow(depth-1), grow(depth-1)
		for range rng.IntN(6) {
			e.Sets[trees.Ref(len(e.Branches))] = append(e.Sets[trees.Ref(len(e.Branches))], pick(rng))
		}
		e.Branches = append(e.Branches, b)
		return trees.Ref(len(e.Branches) - 1)
	}
	for range count {
		e.Roots = append(e.Roots, grow(rng.IntN(14)))
	}
	for range targets * rng.IntN(2) {
		e.Base = append(e.Base, rng.Float64())
	}
	return e
}

// plainScores follows the description to the letter.
func plainScores[T Float](e *trees.Ensemble, row []T) []T {
	scores, voted := make([]T, e.Targets), make([]bool, e.Targets)
	for _, at := range e.Roots {
		for at >= 0 {
			b := e.Branches[at]
			x, t := float64(row[b.Feature]), b.Threshold
			passes := [...]bool{x <= t, x < t, x >= t, x > t, x == t, x != t, slices.Contains(e.Sets[at], x)}[b.Test]
			at = b.False
			if passes || b.MissingIsTrue && math.IsNaN(x) {
				at = b.True
			}
		}
		for _, v := range e.Leaves[^at] {
			switch score := &scores[v.Target]; {
			case !voted[v.Target] || e.Aggregate <= trees.Sum:
				*score += T(v.Weight)
			case e.Aggregate == trees.Min:
				*score = min(*score, T(v.Weight))
			default:
				*score = max(*score, T(v.Weight))
			}
			voted[v.Target] = true
		}
	}
	for i := range scores {
		if e.Aggregate == trees.Average {
			scores[i] /= T(max(len(e.Roots), 1))
		}
		if e.Base != nil {
			scores[i] += T(e.Base[i])
		}
	}
	return scores
}

func testAgainstPlainWalk[T Float](t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	teams, forms := []*pool.Team{pool.NewTeam(1), pool.NewTeam(3)}, map[voteLayout]bool{}
	for round := range 80 {
		targets := []int{1, 3, 11, 90}[rng.IntN(4)]
		e := randomEnsemble(rng, []int{0, 1, 9, 140}[rng.IntN(4)], targets, min(1+rng.IntN(4), targets), trees.Aggregate(rng.IntN(4)))
		f, err := Compile[T](e)
		if err := cmp.Or(e.Validate(), err); err != nil {
			t.Fatal(err)
		}
		forms[f.aggregator.voteLayout] = true
		var p Plan[T]
		for _, rows := range []int{1, 6, 8, 19, 64 + rng.IntN(250)} {
			x, got := guard.Make[T](t, rows*testFeatures), guard.Make[T](t, rows*targets)
			var want []T
			for row := range slices.Chunk(x, testFeatures) {
				for i := range row {
					row[i] = T(pick(rng))
				}
				want = append(want, plainScores(e, row)...)
			}
			for _, set := range isa.Usable() {
				f.kernels = table[set]
				if f.kernels.keys == nil {
					continue
				}
				if err := p.Reset(f, teams[rng.IntN(2)], rows, testFeatures); err != nil {
					t.Fatal(err)
				}
				for i := range got {
					got[i] = 77
				}
				guard.Move(t, &p)
				p.Run(got, x)
				if !slices.Equal(got, want) {
					t.Fatalf("round %d on %v with %d rows: got %v, want %v", round, set, rows, got, want)
				}
			}
		}
	}
	if len(forms) != 3 {
		t.Errorf("only the forms %v were tried", forms)
	}
}

func TestAgainstPlainWalk(t *testing.T) {
	t.Run("float32", testAgainstPlainWalk[float32])
	t.Run("float64", testAgainstPlainWalk[float64])
}
