package optimize_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestProductSharesATableThatIsMadeOfItsWeights(t *testing.T) {
	c := mt.Case{Inputs: mt.Tensors{"ids": mt.Ints(3, 99, -1)}, Weights: mt.Tensors{"head": mt.Random(rand.New(rand.NewPCG(1, 2)), 64, 100)},
		Nodes: []*graph.Node{mt.Node("Transpose", "head", "table", nil), mt.Node("Gather", "table,ids", "x", nil), mt.Node("MatMul", "x,head", "y", nil)}}
	c.Run(t)
	if steps := c.Steps(t); !slices.Equal(steps, []string{"Gather", "ortgo.MatMul"}) {
		t.Errorf("the steps are %v", steps)
	}
}
