package rows

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

type set map[string]bool

func (s set) hasAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return s[name] })
}

// ruleFor returns what the operator's definition says about batches. It is the zero rule if that says nothing.
func ruleFor(model *graph.Model, n *graph.Node) (rule schema.Batching, known bool) {
	if defined := schema.BatchingOf(n, model.Opsets); defined != nil {
		return *defined, true
	}
	return rule, false
}

func (t *tracer) rule(n *graph.Node) schema.Batching {
	rule, _ := ruleFor(t.model, n)
	return rule
}

// mixesRows reports whether a node may move or combine elements along the axis in which its kth input has the rows.
func (t *tracer) mixesRows(n *graph.Node, k int) bool {
	rule := t.rule(n)
	r := schema.RowAxis{
		Node: n, Input: k, Axis: t.layouts[n.Inputs[k]].axis, Rank: len(t.many.shapes[n.Inputs[k]]),
		FirstHasRows: t.hasRows(n.Inputs[0]),
		AllAlike:     !slices.ContainsFunc(n.Inputs, func(name string) bool { return t.layouts[name] != t.layouts[n.Inputs[0]] }),
		Setting:      func(k int) []int { return t.many.integers(input(n, k)) },
	}
	return rule.Mixes != nil && rule.Mixes(r) || rule.First && (r.Axis != 0 || r.Rank < 2 && k == 0)
}

// input is empty if the node has none there.
func input(n *graph.Node, k int) string {
	if k < len(n.Inputs) {
		return n.Inputs[k]
	}
	return ""
}

func named(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
}
