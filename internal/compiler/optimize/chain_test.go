package optimize_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func TestImagePreparationIsOneStep(t *testing.T) {
	c := mt.Case{
		Inputs:  mt.Tensors{"x": mt.Of([]uint8{1, 2, 3, 5, 8, 11}, 1, 1, 2, 3)},
		Weights: mt.Tensors{"mean": mt.Of([]float32{1, 2, 3}, 3, 1, 1), "scale": mt.Of([]float32{4, 2, 1}, 3, 1, 1)},
		Nodes: []*graph.Node{
			mt.Node("Cast", "x", "f", mt.Attrs{"to": int(tensor.Float32)}),
			mt.Node("Transpose", "f", "t", mt.Attrs{"perm": []int{0, 3, 1, 2}}),
			mt.Node("Sub", "t,mean", "c", nil),
			mt.Node("Div", "c,scale", "y", nil),
		},
	}
	c.Expect(t, mt.Of([]float32{0, 1, 0, 3, 0, 8}, 1, 3, 1, 2))
	if steps := c.Steps(t); len(steps) != 1 {
		t.Errorf("got steps %v, want one", steps)
	}
}

func TestChainErrorsNameTheNodeAtFault(t *testing.T) {
	c := mt.Case{Nodes: []*graph.Node{
		mt.Node("Neg", "a", "n", nil), mt.Node("Add", "n,b", "s", nil), mt.Node("Div", "a,s", "q", nil), mt.Node("Abs", "q", "y", nil),
	}}
	c.Inputs = mt.Tensors{"a": mt.Ints(1, 2), "b": mt.Ints(1, 2, 3)}
	c.Refused(t, "(Add)")
	c.Inputs["b"] = mt.Ints(1, 5)
	c.Refused(t, "(Div)")
	c.Nodes, c.Inputs["b"] = c.Nodes[:2], mt.Ints(1, 2, 3)
	if _, err := c.Try(t); err == nil || strings.Count(err.Error(), "(Add)") != 1 {
		t.Errorf("the last node must be named once: %v", err)
	}
}

func TestChainTooLargeForMemoryIsAnError(t *testing.T) {
	one := mt.Of([]float32{1})
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Add", "a,b", "s", nil), mt.Node("Mul", "s,c", "y", nil)}, Inputs: mt.Tensors{}}
	for name, shape := range map[string][]int{"a": {1 << 21, 1, 1}, "b": {1 << 21, 1}, "c": {2}} {
		c.Inputs[name] = mt.Must(mt.Must(one.Broadcast(shape...)).Clone())
	}
	c.Refused(t, "(Mul)")
}

// randomElementwise makes a graph of elementwise nodes and Transposes over values that all broadcast together.
func randomElementwise(rng *rand.Rand, nodes int) mt.Case {
	const side = 3
	c := mt.Case{Inputs: mt.Tensors{}, Weights: mt.Tensors{"low": mt.Of([]float32{-1})}}
	var names []string
	ranks := map[string]int{}
	for i := range 4 {
		shape := make([]int, rng.IntN(5))
		for axis := range shape {
			shape[axis] = []int{1, side, side}[rng.IntN(3)]
		}
		name := fmt.Sprint("x", i)
		[]mt.Tensors{c.Inputs, c.Weights}[i/3][name] = mt.Random(rng, shape...)
		names, ranks[name] = append(names, name), len(shape)
	}
	for i := range nodes {
		name := fmt.Sprint("v", i)
		a, b := names[len(names)-1-rng.IntN(2)], names[rng.IntN(len(names))]
		ranks[name] = ranks[a]
		var n *graph.Node
		switch kind := rng.IntN(6); {
		case kind < 2 && ranks[a] > 0:
			n = mt.Node("Transpose", a, name, mt.Attrs{"perm": rng.Perm(ranks[a])})
		case kind < 3:
			n = mt.Node([]string{"Tanh", "Neg"}[rng.IntN(2)], a, name, nil)
		case kind < 4:
			n = mt.Node("Clip", a+[]string{",low", ",,low"}[rng.IntN(2)], name, nil)
		default:
			n, ranks[name] = mt.Node([]string{"Sub", "Max"}[rng.IntN(2)], a+","+b, name, nil), max(ranks[a], ranks[b])
		}
		c.Nodes, names = append(c.Nodes, n), append(names, name)
	}
	c.Outputs = names[len(names)-1]
	if rng.IntN(3) == 0 {
		c.Outputs += fmt.Sprint(",v", rng.IntN(nodes-1))
	}
	return c
}

func TestRandomChainsAgreeWithTheirNodes(t *testing.T) {
	rng, fused := rand.New(rand.NewPCG(5, 6)), 0
	for trial := range 400 {
		c := randomElementwise(rng, 2+rng.IntN(10)+trial%20/19*100)
		if slices.Contains(c.Steps(t), "ortgo.Elementwise") {
			fused++
		}
		if trial%2 == 0 { // hides the rank of an input
			c.Inputs["hidden"], c.Inputs["axes"] = c.Inputs["x0"], mt.Ints()
			c.Nodes = append(c.Nodes, mt.Node("Unsqueeze", "hidden,axes", "x0", nil))
			delete(c.Inputs, "x0")
		}
		c.Run(t)
	}
	if fused < 150 {
		t.Errorf("only %d graphs had a chain", fused)
	}
}
