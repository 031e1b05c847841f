package axes_test

import (
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

// grouped is instance normalisation if there are no groups.
func grouped(groups, parameters int, shape ...int) mt.Case {
	node := mt.Node("InstanceNormalization", "x,scale,bias", "y", nil)
	if groups > 0 {
		node = mt.Node("GroupNormalization", "x,scale,bias", "y", mt.Attrs{"num_groups": groups})
	}
	return mt.Case{
		Nodes: []*graph.Node{node}, Inputs: mt.Tensors{"x": random(shape...)},
		Weights: mt.Tensors{"scale": random(parameters), "bias": random(parameters)},
	}
}

func TestGroupsInEveryLayout(t *testing.T) {
	for _, groups := range []int{0, 1, 3} {
		for _, c := range []mt.Case{
			grouped(groups, 6, 2, 6, 5, 7), grouped(groups, 6, 3, 6, 1), grouped(groups, 3, 1, 3, 17000),
			behind(grouped(groups, 36, 2, 25, 24, 36), "Transpose", mt.Attrs{"perm": []int{0, 3, 1, 2}}),
			behind(grouped(groups, 6, 6, 2, 9), "Transpose", mt.Attrs{"perm": []int{1, 0, 2}}),
		} {
			cudatest.Compare(t, c)
		}
		activated := grouped(groups, 6, 2, 6, 11)
		activated.Nodes = append(activated.Nodes, mt.Node("Relu", "y", "z", nil))
		cudatest.Compare(t, activated)
		halves.Compare(t, cudatest.FromHalves(activated, "x"))
	}
	old := grouped(2, 2, 2, 6, 9)
	old.Opset = 18
	cudatest.Compare(t, old)
	cudatest.Setup{}.ExpectNoAllocation(t, grouped(2, 4, 1, 4, 9), grouped(2, 4, 2, 4, 5))
}

func TestGroupsFarFromZero(t *testing.T) {
	c := grouped(2, 4, 1, 4, 3000)
	for i, data := 0, ir.Data[float32](ir.OperandOf(c.Inputs["x"])); i < len(data); i++ {
		data[i] += 300
	}
	cudatest.Compare(t, c)
}
