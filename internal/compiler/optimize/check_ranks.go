package optimize

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/window/nodewindow"
)

var (
	hasWindow = opSet(`AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool`)
	namesAxis = opSet(`ArgMax ArgMin Concat Gather GatherElements Hardmax LogSoftmax LpNormalization ScatterElements
		Softmax Split TopK`)
)

// CheckRanks refuses a node whose attributes do not fit the rank that its input has in every run.
// Subgraphs are left alone, since exporters write branches that are right only for other ranks.
func CheckRanks(g *ir.Graph) error {
	inferRanks(g)
	for _, n := range g.Nodes {
		if err := checkRank(n); err != nil {
			return n.Origin.Blame(err)
		}
	}
	return nil
}

func checkRank(n *ir.Node) error {
	if len(n.In) == 0 || n.In[0] == nil {
		return nil
	}
	rank := n.In[0].Rank
	switch {
	case n.Op == "Concat": // an empty input may have a lower rank
		rank = n.Out[0].Rank
	case rank == unknown && hasWindow[n.Op] && len(n.In) > 1:
		rank = n.In[1].Rank
	}
	switch {
	case rank == unknown:
	case hasWindow[n.Op] && rank > 2:
		spec := nodewindow.Spec(n)
		return spec.CheckRank(rank - 2)
	case namesAxis[n.Op]:
		_, err := dims.Axis(n.Int("axis"), rank)
		return err
	case n.Op == "Transpose" && n.Ints("perm") != nil && len(n.Ints("perm")) != rank:
		return fmt.Errorf("perm has %d axes, but the input has %d", len(n.Ints("perm")), rank)
	}
	return nil
}
