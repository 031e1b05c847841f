// Package optimize rewrites graphs so that they do less work. No rewrite changes an answer beyond
// rounding, or loses a value that something else reads.
package optimize

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// A stage says when a rewrite runs. Constants are folded and ranks inferred before each stage, and
// rewrites of one stage run in the order of their names.
type stage int

const (
	// simplifying removes what does nothing, and what is done twice.
	simplifying stage = iota
	// quantizing sees DequantizeLinear of constants before it is folded.
	quantizing
	// recognizingActivations and recognizingBlocks replace a spelled-out function by its operator.
	recognizingActivations
	recognizingBlocks
	// absorbing moves a node's neighbours into its weights or its epilogue.
	absorbing
	// merging joins neighbouring layers.
	merging
	// chaining joins the elementwise nodes that are left.
	chaining
	stages
)

type rewrite struct {
	stage stage
	name  string
	apply func(g *ir.Graph) error
}

var rewrites []rewrite

// register adds a rewrite that looks at each node in turn, as the last node of its pattern.
func register(when stage, name string, visit func(b *schema.Builder, n *ir.Node)) {
	registerGraph(when, name, func(g *ir.Graph) error { return schema.Rewrite(g, visit) })
}

// registerForWeights is register for a rewrite of the products whose weights come from a node that passes
// a test. The test looks at all of that node's readers, so it is made once.
func registerForWeights(when stage, name string, test func(*ir.Node) bool, visit func(b *schema.Builder, n *ir.Node)) {
	registerGraph(when, name, func(g *ir.Graph) error {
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
	})
}

// cpuOnly names the rewrites whose results only the CPU has kernels for.
var cpuOnly = map[string]bool{}

// registerForCPU is register for such a rewrite.
func registerForCPU(when stage, name string, visit func(b *schema.Builder, n *ir.Node)) {
	cpuOnly[name] = true
	register(when, name, visit)
}

// registerGraph adds a rewrite that needs the whole graph.
func registerGraph(when stage, name string, apply func(g *ir.Graph) error) {
	rewrites = append(rewrites, rewrite{when, name, apply})
	slices.SortFunc(rewrites, func(a, b rewrite) int { return cmp.Compare(a.name, b.name) })
}

// Evaluator computes the outputs of a node whose inputs are all constant.
type Evaluator func(n *ir.Node) ([]tensor.Value, error)

// Run applies the rewrites to a graph and its subgraphs. For an accelerator it leaves out those that
// only the CPU has kernels for.
func Run(g *ir.Graph, evaluate Evaluator, accelerated bool) error {
	for when := range stages {
		if err := foldConstants(g, evaluate, when > quantizing); err != nil {
			return err
		}
		inferRanks(g)
		if slices.ContainsFunc(g.Nodes, readsHollowConstant) {
			break
		}
		for _, r := range rewrites {
			if r.stage != when || accelerated && cpuOnly[r.name] {
				continue
			}
			if err := r.apply(g); err != nil {
				return fmt.Errorf("rewrite %q: %w", r.name, err)
			}
		}
	}
	if err := foldConstants(g, evaluate, true); err != nil {
		return err
	}
	for _, n := range g.Nodes {
		for _, body := range n.Bodies() {
			if err := Run(body, evaluate, accelerated); err != nil {
				return n.Origin.Blame(err)
			}
		}
	}
	return nil
}

// readsHollowConstant finds an empty constant with other dimensions that are large. Rewrites size their
// tables by the dimensions of weights, which is safe only because the weights themselves fit in memory.
func readsHollowConstant(n *ir.Node) bool {
	const most = 1 << 16
	return slices.ContainsFunc(n.In, func(v *ir.Value) bool {
		return v.IsConst() && v.Const.Shape().Len() == 0 && dims.Bound(v.ConstDims()) > most
	})
}
