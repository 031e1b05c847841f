package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// longestChain keeps the tiles of all a chain's operands in the first-level cache.
const longestChain = 32

// chain is elementwise nodes of which only the last is read from outside.
type chain struct {
	last  *ir.Node
	nodes []*ir.Node // from the last backwards, with the Transposes between them
	steps int
}

// region is the part of a chain that lies before the same Transposes. Moving those to the chain's
// inputs, where they are only views, lets the whole chain run in one pass.
type region struct {
	chain     *chain
	transpose *ir.Node // nil for the region of the chain's last node
	after     *region
}

func fuseChains(g *ir.Graph) error {
	regions := map[*ir.Node]*region{} // in which each node reads its inputs
	for _, n := range slices.Backward(g.Nodes) {
		if n.Removed || n.Op != "Transpose" && !chainable(n) {
			continue
		}
		r := readingRegion(n.Out[0], regions)
		switch {
		case r != nil && r.accepts(n):
			if n.Op == "Transpose" {
				r = &region{r.chain, n, r}
			}
		case n.Op == "Transpose":
			continue
		default:
			r = &region{chain: &chain{last: n}}
		}
		regions[n], r.chain.nodes = r, append(r.chain.nodes, n)
		if n.Op != "Transpose" {
			r.chain.steps++
		}
	}
	return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) {
		if r := regions[n]; r != nil && r.chain.last == n && r.chain.steps > 1 {
			b.Replace(n.Out[0], r.chain.build(b, regions))
		}
	})
}

func chainable(n *ir.Node) bool {
	text := func(v *ir.Value) bool { return v.DType() == tensor.String }
	if !schema.Of(n).Elementwise || slices.ContainsFunc(n.In, text) || text(n.Out[0]) {
		return false
	}
	// A chain broadcasts all its inputs, which must make no difference to the bounds of a Clip.
	return n.Op != "Clip" || !slices.ContainsFunc(n.In[1:], func(bound *ir.Value) bool {
		_, single := bound.Scalar()
		return bound != nil && bound.Rank != 0 && (!single || bound.Rank > n.In[0].Rank)
	})
}

// readingRegion returns the region that holds every reader of a value, or nil.
func readingRegion(v *ir.Value, regions map[*ir.Node]*region) *region {
	if v.Exports > 0 || len(v.Uses) == 0 {
		return nil
	}
	r := regions[v.Uses[0]]
	if slices.ContainsFunc(v.Uses, func(user *ir.Node) bool { return regions[user] != r }) {
		return nil
	}
	return r
}

// accepts reports whether a node, all of whose readers are in the region, can join them.
func (r *region) accepts(n *ir.Node) bool {
	if n.Op == "Transpose" {
		in := n.In[0]
		return n.Has("perm") && (in.Rank == unknown || in.Rank == len(n.Ints("perm"))) &&
			in.Producer != nil && chainable(in.Producer) && in.SoleUse() != nil
	}
	if r.chain.steps == longestChain || mayDivideByZero(n) {
		return false
	}
	// An input of unknown rank can be transposed only if it alone gives the result its rank.
	shaped, unranked := 0, false
	for _, in := range n.In {
		if in != nil && in.Rank != 0 {
			shaped, unranked = shaped+1, unranked || in.Rank == unknown
		}
	}
	return r.transpose == nil || !unranked || shaped == 1 && n.Out[0].Rank == unknown
}

// mayDivideByZero marks the nodes that may only end a chain, so that an error names the right one.
func mayDivideByZero(n *ir.Node) bool {
	switch n.Out[0].DType() {
	case tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64:
		return false
	}
	return n.Op == "Div" || n.Op == "Mod" || n.Op == "Pow"
}

// view returns a value as the chain's last node would see it.
func (r *region) view(b *schema.Builder, v *ir.Value) *ir.Value {
	for ; r.transpose != nil && v.Rank != 0; r = r.after {
		perm := r.transpose.Ints("perm")
		if v.Rank != unknown && v.Rank < len(perm) {
			leading := make([]int, len(perm)-v.Rank)
			for axis := range leading {
				leading[axis] = axis
			}
			v = b.Add("Unsqueeze", nil, v, b.Ints(leading...))
		}
		v = b.Add("Transpose", r.transpose.Attrs, v)
		v.Rank = len(perm)
	}
	return v
}

func (c *chain) build(b *schema.Builder, regions map[*ir.Node]*region) *ir.Value {
	type reading struct {
		value  *ir.Value
		region *region
	}
	var inputs []*ir.Value
	index := map[reading]int{}
	for _, n := range slices.Backward(c.nodes) {
		for _, in := range n.In {
			at := reading{in, regions[n]}
			if _, seen := index[at]; !seen && in != nil && !slices.Contains(c.nodes, in.Producer) {
				index[at], inputs = len(inputs), append(inputs, at.region.view(b, in))
			}
		}
	}
	var steps []ir.Step
	for _, n := range slices.Backward(c.nodes) {
		r := regions[n]
		if n.Op == "Transpose" {
			index[reading{n.Out[0], r.after}] = index[reading{n.In[0], r}]
			continue
		}
		step := ir.Step{Origin: n.Origin, Op: n.Op, Attrs: n.Attrs}
		for _, in := range n.In {
			arg := ir.OmittedArg
			if in != nil {
				arg = index[reading{in, r}]
			}
			step.Args = append(step.Args, arg)
		}
		index[reading{n.Out[0], r}], steps = len(inputs)+len(steps), append(steps, step)
	}
	return b.Add(schema.Internal+"Elementwise", ir.Attrs{"steps": steps, "to": int(c.last.Out[0].DType())}, inputs...)
}
