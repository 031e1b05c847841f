package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/tensor"
)

// smallConstant is the most elements of a constant that counts as part of shape arithmetic.
const smallConstant = 64

// markHostNodes finds the nodes to run only when shapes change. Of those that depend on nothing but
// shapes and constants, they are the ones that decide a shape, and the rest of the small arithmetic.
// Large results, such as masks, stay ordinary steps and so share the arena.
func (r *routine) markHostNodes() {
	fixed := map[*ir.Value]bool{}
	for _, n := range r.nodes {
		varies := func(v *ir.Value) bool { return v != nil && !v.IsConst() && !fixed[v] }
		if n.def.ShapeOnly || !n.endsSegment() && !n.def.Random && !slices.ContainsFunc(n.In, varies) {
			mark(fixed, n.Out)
		}
	}
	deciding := map[*ir.Value]bool{}
	for _, n := range slices.Backward(r.nodes) {
		n.host = n.def.ShapeOnly || slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return fixed[v] && deciding[v] })
		for i, in := range n.Args() {
			if n.host && !n.def.ShapeOnly || n.def.Decides(i) {
				deciding[in] = true
			}
		}
	}
	onHost := map[*ir.Value]bool{}
	for _, n := range r.nodes {
		large := func(v *ir.Value) bool {
			return v != nil && !onHost[v] && (!v.IsConst() || v.Const.Shape().Len() > smallConstant)
		}
		isFixed := slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return fixed[v] })
		if n.host = n.host || isFixed && !n.def.Grows && !slices.ContainsFunc(n.In, large); n.host {
			mark(onHost, n.Out)
		}
	}
}

func mark(set map[*ir.Value]bool, values []*ir.Value) {
	for _, v := range values {
		if v != nil {
			set[v] = true
		}
	}
}

// endsSegment reports whether the node's readers can be planned only once it has run.
func (n *node) endsSegment() bool {
	return n.def.Dynamic() || slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return v != nil && v.DType() == tensor.Undefined })
}
