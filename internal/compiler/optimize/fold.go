package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// foldConstants replaces the nodes that read only constants by their results.
func foldConstants(g *ir.Graph, evaluate Evaluator, dequantize bool) error {
	return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) {
		sinkConstants(n)
		if n.Op == "If" && n.In[0].IsConst() {
			inlineBranch(b, n)
			return
		}
		if !foldable(n) || !dequantize && (widensWeights(n) || transposesWeights(n) || transposesToTable(n)) || n.Op == "DequantizeLinear" && !dequantize {
			return
		}
		// A node that fails is left to fail if it runs: it may be in a branch that is never taken.
		values, err := evaluate(n)
		if err != nil {
			return
		}
		for i, out := range n.Out {
			if out != nil {
				folded := ir.NewConst(out.Name, values[i].(*tensor.Tensor))
				folded.Owned = true
				b.Replace(out, folded)
			}
		}
	})
}

func foldable(n *ir.Node) bool {
	varies := func(v *ir.Value) bool { return v != nil && v.Const == nil }
	container := func(v *ir.Value) bool { return v != nil && v.DType() == tensor.Undefined }
	return !schema.Of(n).Random && !slices.ContainsFunc(n.In, varies) &&
		!slices.ContainsFunc(n.Out, container) && n.Bodies() == nil
}

// sinkConstants hands captured constants to the subgraphs, where they can be folded and packed.
func sinkConstants(n *ir.Node) {
	if n.Captures == 0 {
		return
	}
	captured := n.In[len(n.Args()):]
	for _, body := range n.Bodies() {
		first := len(body.Inputs) - n.Captures
		kept := body.Inputs[:first]
		for i, inner := range body.Inputs[first:] {
			if captured[i].IsConst() {
				body.Replace(inner, captured[i].ShareConst())
			} else {
				kept = append(kept, inner)
			}
		}
		body.Inputs = kept
	}
	for i, v := range captured {
		if v.IsConst() {
			n.SetInput(len(n.Args())+i, nil)
		}
	}
	n.DropCaptures()
}

func inlineBranch(b *schema.Builder, n *ir.Node) {
	condition, single := n.In[0].Scalar()
	optional := func(v *ir.Value) bool { return v.Type.Kind == graph.OptionalKind } // the branch's may be bare
	if !single || slices.ContainsFunc(n.Out, optional) {
		return
	}
	branch := n.Body("else_branch")
	if condition != 0 {
		branch = n.Body("then_branch")
	}
	results := b.Inline(n, branch)
	// Held as outputs for the moment, so that replacing one cannot sweep away another's producer.
	for _, result := range results {
		result.Exports++
	}
	for i, out := range n.Out {
		b.Replace(out, results[i])
	}
	for _, result := range results {
		result.Exports--
	}
}
