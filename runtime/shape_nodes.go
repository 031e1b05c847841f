package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// smallConstant is the most elements of a constant that counts as part of shape arithmetic.
const smallConstant = 64

// shapeNodes finds the nodes to run only when shapes change. Of those that depend on nothing but
// shapes and constants, they are the ones that decide a shape, and the rest of the small arithmetic.
// Large results, such as masks, stay ordinary steps and so share the arena.
func shapeNodes(g *ir.Graph) map[*ir.Node]bool {
	fixed, shapeOnly := map[*ir.Value]bool{}, map[*ir.Node]bool{}
	for _, n := range g.Nodes {
		varies := func(v *ir.Value) bool { return v != nil && !v.IsConst() && !fixed[v] }
		if def := schema.Of(n); def.ShapeOnly || !endsSegment(n) && !def.Random && !slices.ContainsFunc(n.In, varies) {
			mark(fixed, n.Out)
		}
	}
	shapeInputs := map[*ir.Value]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		def := schema.Of(n)
		shapeOnly[n] = def.ShapeOnly || slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return fixed[v] && shapeInputs[v] })
		for i, in := range n.Args() {
			if shapeOnly[n] && !def.ShapeOnly || def.Decides(i) {
				shapeInputs[in] = true
			}
		}
	}
	large := func(v *ir.Value) bool {
		return v != nil && !shapeOnly[v.Producer] && (!v.IsConst() || v.Const.Shape().Len() > smallConstant)
	}
	for _, n := range g.Nodes {
		isFixed := slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return fixed[v] })
		if isFixed && !schema.Of(n).Grows && !slices.ContainsFunc(n.In, large) && (!n.OnDevice || isTransfer(n)) {
			shapeOnly[n] = true
		}
	}
	return shapeOnly
}

func mark(set map[*ir.Value]bool, values []*ir.Value) {
	for _, v := range values {
		if v != nil {
			set[v] = true
		}
	}
}

// endsSegment reports whether the node's readers can be planned only once it has run.
func endsSegment(n *ir.Node) bool {
	return schema.Of(n).Dynamic() || slices.ContainsFunc(n.Out, func(v *ir.Value) bool { return v != nil && v.DType() == tensor.Undefined })
}
