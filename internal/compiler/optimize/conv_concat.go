package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// fewestJoinedChannels leaves out thin layers, whose own method needs a dense output.
const fewestJoinedChannels = 5

// joinsChannels reports whether a Concat is along the second axis of tensors that all have the given rank.
// Concat also takes a vector with no elements, whatever the rank of the others.
func joinsChannels(n *ir.Node, rank int) bool {
	return !slices.ContainsFunc(n.In, func(v *ir.Value) bool { return v.Rank != rank }) && (n.Int("axis") == 1 || n.Int("axis") == 1-rank)
}

// writerOf finds the convolution that could write a part of a Concat in place.
func writerOf(part *ir.Value) (fusableConv, bool) {
	c, ok := soleConvOf(part)
	return c, ok && c.channels >= fewestJoinedChannels && !c.hasResidual()
}

// needsCopy reports whether a part of a Concat cannot be written in place.
func needsCopy(part *ir.Value) bool {
	_, ok := writerOf(part)
	return !ok
}

// fuseConvsIntoConcat lets the convolutions that only a Concat reads write straight into its result.
func fuseConvsIntoConcat(b *schema.Builder, n *ir.Node) {
	if n.Op != "Concat" {
		return
	}
	var in []*ir.Value
	layers := make([]*ir.Node, len(n.In))
	for i, part := range n.In {
		c, ok := writerOf(part)
		if !ok || !joinsChannels(n, c.rank) {
			in = append(in, part)
			continue
		}
		bias := c.In[2]
		if bias == nil {
			bias = schema.Const(make([]float32, c.channels), c.channels)
		}
		in, layers[i] = append(in, c.In[0], c.In[1], bias), &ir.Node{Origin: c.Origin, Op: c.Op, Attrs: c.Attrs}
	}
	if len(in) > len(n.In) {
		b.Replace(n.Out[0], b.Add(schema.Internal+"JoinedConv", ir.Attrs{"layers": layers}, in...))
	}
}
