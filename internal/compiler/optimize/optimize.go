// Package optimize rewrites graphs so that they do less work. No rewrite changes an answer beyond
// rounding, or loses a value that something else reads.
package optimize

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// A stage is a group of rewrites between which no constants are folded.
type stage struct {
	// beforeWeightsFold leaves constant weights quantised, narrow and untransposed, for its rewrites to see.
	beforeWeightsFold bool
	rewrites          []rewrite
}

type rewrite struct {
	name string
	run  pass
	// cpuOnly marks a rewrite whose result only the CPU has a kernel for. It is kept off an accelerator's nodes.
	cpuOnly bool
}

// A pass changes one graph, and leaves its subgraphs alone.
type pass func(g *ir.Graph) error

// eachNode visits the nodes in order, each as the last node of a pattern. Nodes are marked OnDevice only
// during a cpuOnly rewrite, and those are skipped.
func eachNode(visit func(b *schema.Builder, n *ir.Node)) pass {
	return func(g *ir.Graph) error {
		return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) {
			if !n.OnDevice {
				visit(b, n)
			}
		})
	}
}

// eachProduct is eachNode for the matrix products whose weights come from a node that passes a test.
// The test looks at all of that node's readers, so it is made once.
func eachProduct(test func(*ir.Node) bool, visit func(b *schema.Builder, n *ir.Node)) pass {
	return func(g *ir.Graph) error {
		passed := map[*ir.Node]bool{}
		for _, n := range g.Nodes {
			if test(n) {
				passed[n] = true
			}
		}
		return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) {
			if (n.Op == "MatMul" || n.Op == "Gemm") && passed[n.In[1].Producer] {
				visit(b, n)
			}
		})
	}
}

// Evaluator computes the outputs of a node whose inputs are all constant.
type Evaluator func(n *ir.Node) ([]tensor.Value, error)

// Optimizer has what the rewrites need from the runtime.
type Optimizer struct {
	Evaluate Evaluator
	// Place marks as OnDevice the nodes that an accelerator would get, were the graph to stay as it is.
	// The parent is the node that runs a subgraph. Place is nil without an accelerator.
	Place func(g *ir.Graph, parent *ir.Node)
}

// Run applies the rewrites to a graph and its subgraphs.
func (o Optimizer) Run(g *ir.Graph) error { return o.run(g, nil) }

func (o Optimizer) run(g *ir.Graph, parent *ir.Node) error {
	for _, stage := range stages {
		if err := foldConstants(g, o.Evaluate, !stage.beforeWeightsFold); err != nil {
			return err
		}
		inferRanks(g)
		if slices.ContainsFunc(g.Nodes, readsLargeEmptyConstant) {
			break
		}
		for _, r := range stage.rewrites {
			if err := o.apply(r, g, parent); err != nil {
				return fmt.Errorf("rewrite %q: %w", r.name, err)
			}
		}
	}
	if err := foldConstants(g, o.Evaluate, true); err != nil {
		return err
	}
	for _, n := range g.Nodes {
		for _, body := range n.Bodies() {
			if err := o.run(body, n); err != nil {
				return n.Origin.Blame(err)
			}
		}
	}
	return nil
}

// apply places the nodes for as long as a cpuOnly rewrite runs. Value.SolelyFrom then keeps a pattern to one side.
func (o Optimizer) apply(r rewrite, g *ir.Graph, parent *ir.Node) error {
	if !r.cpuOnly || o.Place == nil {
		return r.run(g)
	}
	o.Place(g, parent)
	err := r.run(g)
	for _, n := range g.Nodes {
		n.OnDevice = false
	}
	return err
}

// readsLargeEmptyConstant finds an empty constant with other dimensions that are large. Rewrites size their
// tables by the dimensions of weights, which is safe only because the weights themselves fit in memory.
func readsLargeEmptyConstant(n *ir.Node) bool {
	const most = 1 << 16
	return slices.ContainsFunc(n.In, func(v *ir.Value) bool {
		return v.IsConst() && v.Const.Shape().Len() == 0 && dims.Bound(v.ConstDims()) > most
	})
}
