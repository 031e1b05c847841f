package inspect

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// A trail works out which of the model's nodes each step stands for. No rewrite says so, but each builds new
// nodes and puts their result in an old value's place, and the nodes that this leaves unused are what it has fused.
type trail struct {
	graph *ir.Graph
	// met and folded go by serial number.
	met    map[int]Node
	folded map[int]bool
	// parts has the serial numbers that a node has inherited. One that the rewrite under way has made has no entry.
	parts map[*ir.Node][]int
}

func newTrail() *trail {
	return &trail{met: map[int]Node{}, folded: map[int]bool{}, parts: map[*ir.Node][]int{}}
}

func (t *trail) Began(g *ir.Graph) { t.graph = g }

func (t *trail) Met(origin ir.Origin) {
	t.met[origin.Serial], t.folded[origin.Serial] = Node{origin.Node, origin.Op}, origin.Op == "Constant"
}

func (t *trail) Swept(g *ir.Graph) {
	for _, n := range g.Nodes {
		if _, known := t.parts[n]; !known {
			t.parts[n] = nil
		}
	}
}

func (t *trail) Replaced(with *ir.Value, fresh bool, removed []*ir.Node) {
	var made []*ir.Node
	if fresh && with.Producer != nil && len(removed) > 0 {
		made = t.madeFor(with.Producer)
	}
	for _, n := range removed {
		parts := t.partsOf(n)
		delete(t.parts, n)
		if with.IsConst() {
			for _, serial := range parts {
				t.folded[serial] = true
			}
		} else if made != nil {
			heir := t.heir(made, n)
			short, long := t.parts[heir], parts
			if len(short) > len(long) { // or a chain that is absorbed node by node would take quadratic time
				short, long = long, short
			}
			t.parts[heir] = append(long, short...)
		}
	}
}

// madeFor returns the node, and the new ones that lead to it.
func (t *trail) madeFor(last *ir.Node) []*ir.Node {
	made := []*ir.Node{last}
	if _, known := t.parts[last]; known {
		t.parts[last] = t.partsOf(last)
	} else {
		t.parts[last] = nil
	}
	for i := 0; i < len(made); i++ {
		for _, in := range made[i].In {
			if in == nil || in.Producer == nil {
				continue
			}
			if _, known := t.parts[in.Producer]; !known {
				t.parts[in.Producer], made = nil, append(made, in.Producer)
			}
		}
	}
	return made
}

// heir picks the new node that takes an old one's part: one of its own operator, and else the one that does the work.
func (t *trail) heir(made []*ir.Node, old *ir.Node) *ir.Node {
	const nearest = 64 // keeps the work linear
	merit := func(n *ir.Node) int {
		switch {
		case n.Op == old.Op && n.Origin.Serial == old.Origin.Serial:
			return 5 << 16
		case n.Op == old.Op && len(t.parts[n]) == 0:
			return 4 << 16
		case n.Op == old.Op:
			return 3 << 16
		case schema.Of(n).View || n.Op == "Cast":
			return 0
		}
		return 1 + min(len(n.In), 1<<16)
	}
	return slices.MaxFunc(made[:min(len(made), nearest)], func(a, b *ir.Node) int { return merit(a) - merit(b) })
}

// partsOf falls back on the node for whose sake this one was made.
func (t *trail) partsOf(n *ir.Node) []int {
	if parts := t.parts[n]; len(parts) > 0 || n.Origin.Serial == 0 {
		return parts
	}
	return []int{n.Origin.Serial}
}

// steps appends the serial numbers for each step, in the order of Session.Steps.
func (t *trail) steps(list [][]int, g *ir.Graph) [][]int {
	for _, n := range g.Nodes {
		list = append(list, slices.Compact(slices.Sorted(slices.Values(t.partsOf(n)))))
		for _, body := range n.Bodies() {
			list = t.steps(list, body)
		}
	}
	return list
}
