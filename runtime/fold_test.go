package runtime

import (
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/internal/compiler/optimize"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/tensor"
)

// unfolded lists the operators that folding leaves of a slow product and a quick sum, given so many polls.
func unfolded(t *testing.T, polls int64) (left []string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	square, err := tensor.New(tensor.Float64, 400, 400)
	must(err)
	small, err := tensor.New(tensor.Float32, 100)
	must(err)
	model := &graph.Model{Opsets: map[string]int{"": 17}, Graph: &graph.Graph{
		Initializers: map[string]*tensor.Tensor{"square": square, "small": small},
		Nodes: []*graph.Node{
			{Op: "MatMul", Inputs: []string{"square", "square"}, Outputs: []string{"slow"}},
			{Op: "Add", Inputs: []string{"small", "small"}, Outputs: []string{"quick"}},
		},
		Outputs: []graph.ValueInfo{{Name: "slow"}, {Name: "quick"}},
	}}
	limits, err := graph.Limits{}.WithDefaults()
	must(err)
	c := &compiler{limits: limits, budget: limit.NewBudget("LoadBytes", limits.LoadBytes)}
	c.backends = []backend.Backend{backend.Unseal(cpu.New()).(backend.Backend)}
	g, err := lower.Model(model, lower.Options{Limits: limits, Budget: c.budget})
	must(err)
	folder := newConstantFolder(c, g)
	if polls > 0 {
		folder.polls = polls
	}
	must(optimize.Optimizer{Evaluate: folder.evaluate}.Run(g))
	for _, n := range g.Nodes {
		left = append(left, n.Op)
	}
	return left
}

func TestFoldingIsBoundedByCountedWork(t *testing.T) {
	for polls, want := range map[int64][]string{0: nil, 16: {"MatMul"}, 1: {"MatMul", "Add"}} {
		if got := unfolded(t, polls); !slices.Equal(got, want) {
			t.Errorf("with %d polls, %v are left, want %v", polls, got, want)
		}
	}
}
