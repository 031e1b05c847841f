package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const cachePlacesOp = schema.Internal + "CachePlaces"

// lengthNodes finds the integer arithmetic that gives a decoder the lengths of its sequences. It stays on the host,
// which needs the lengths to let a cache grow in place, and which then need not send the ever longer mask.
func lengthNodes(g *ir.Graph) map[*ir.Node]bool {
	nodes := map[*ir.Node]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		for i, in := range n.In {
			integer := in.DType() == tensor.Int32 || in.DType() == tensor.Int64
			if integer && in.Producer != nil && (n.Op == cachePlacesOp && i == 0 || nodes[n] && !schema.Of(n).ShapeOnly) {
				nodes[in.Producer] = true
			}
		}
	}
	return nodes
}

// lastPositionsOf returns the value, as it was before it went to the device, from which a step that extends a cache
// there learns its lengths. That has each sequence's length less one. It returns nil if the lengths depend on more.
func lastPositionsOf(st *step) *valueState {
	places := st.in[2].producer
	if places == nil || places.node.Op != cachePlacesOp || places.in[1] != nil {
		return nil
	}
	last := beforeTransfer(places.in[0])
	if last.producer != nil {
		last.producer.segment.liveOut = append(last.producer.segment.liveOut, last)
	}
	return last
}
