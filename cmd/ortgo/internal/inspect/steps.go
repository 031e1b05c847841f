package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/session"
)

func (r *Report) addSteps(steps []session.Step, sources *session.Provenance) {
	inSteps := map[int]bool{}
	for i, step := range steps {
		described := Step{Placement{step.Provider, kindOf(step), step.Op}, step.Node, step.Depth, []Node{}}
		for _, index := range sources.Steps[i] {
			if described.Kind != Transfer {
				source := sources.Nodes[index]
				described.Of, inSteps[index] = append(described.Of, Node{source.Name, source.Op}), true
			}
		}
		r.Steps = append(r.Steps, described)
	}
	r.Fates = &Fates{InSteps: len(inSteps)}
	for index, source := range sources.Nodes {
		switch {
		case inSteps[index]:
		case source.Folded:
			r.Fates.Folded++
		default:
			r.Fates.Dropped++
		}
	}
	r.Placement, r.Fusions = placement(r.Steps), fusions(r.Steps)
}

func kindOf(step session.Step) Kind {
	switch op := strings.TrimPrefix(step.Op, schema.Internal); {
	case op == "ToDevice" || op == "ToHost":
		return Transfer
	case step.ShapeOnly:
		return Shape
	case step.View:
		return View
	}
	return Compute
}

func placement(steps []Step) (list []Count) {
	counts := map[Placement]int{}
	for _, step := range steps {
		counts[step.Placement]++
	}
	for _, placement := range slices.SortedFunc(maps.Keys(counts), func(a, b Placement) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Provider, b.Provider),
			counts[b]-counts[a], cmp.Compare(a.Op, b.Op))
	}) {
		list = append(list, Count{placement, counts[placement]})
	}
	return list
}

func fusions(steps []Step) (list []Fusion) {
	at := map[string]int{}
	for _, step := range steps {
		if len(step.Of) < 2 {
			continue
		}
		ops := step.operators()
		key := step.Op + " " + strings.Join(ops, " ")
		if _, seen := at[key]; !seen {
			at[key], list = len(list), append(list, Fusion{Op: step.Op, Of: ops})
		}
		list[at[key]].Steps++
	}
	slices.SortStableFunc(list, func(a, b Fusion) int { return b.Steps - a.Steps })
	return list
}

func (s Step) operators() []string {
	ops := make([]string, len(s.Of))
	for i, n := range s.Of {
		ops[i] = n.Op
	}
	return ops
}

// shortOp is for where there is little room.
func (s Step) shortOp() string { return strings.TrimPrefix(s.Op, schema.Internal) }
