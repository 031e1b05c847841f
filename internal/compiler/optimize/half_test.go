package optimize_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// inFloat16 turns a float32 model into one whose inputs, weights and results are float16.
func inFloat16(t *testing.T, c mt.Case) mt.Case {
	for _, tensors := range []mt.Tensors{c.Inputs, c.Weights} {
		for name, wide := range tensors {
			if wide.DType() == tensor.Float32 {
				cast := mt.Node("Cast", "x", "y", mt.Attrs{"to": int(tensor.Float16)})
				tensors[name] = mt.Case{Inputs: mt.Tensors{"x": wide}, Nodes: []*graph.Node{cast}}.Run(t)["y"].(*tensor.Tensor)
			}
		}
	}
	return c
}

func TestFloat16IsFusedAsFloat32Is(t *testing.T) {
	layer := func() mt.Case {
		c := postfix("u 0.25 Add v0 1.4142135 Div Erf 1 Add Mul 0.5 Mul")
		c.Weights["w"] = mt.Random(rand.New(rand.NewPCG(3, 4)), 40, 8)
		c.Nodes = slices.Insert(c.Nodes, 0, mt.Node("MatMul", "x,w", "u", nil))
		c.Nodes = append(c.Nodes,
			mt.Node("Shape", "v5", "shape", nil),
			mt.Node("Reshape", "v5,shape", "same", nil),
			mt.Node("Concat", "same,v5", "twice", mt.Attrs{"axis": 0}),
			mt.Node("Softmax", "twice", "y", nil))
		return c
	}
	half := inFloat16(t, layer())
	half.Run(t)
	want := slices.Concat([]string{"Cast", "Cast"}, layer().Steps(t))
	got := half.Steps(t)
	slices.Sort(want)
	if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("got the steps %v, want %v", got, want)
	}
}

func TestFloat16IsRoundedBeforeAJump(t *testing.T) {
	c := postfix("x 0.0001 Sub Floor") // 1 - 0.0001 is 1 in float16
	c.Inputs["x"] = mt.Of([]float32{1})
	c = inFloat16(t, c)
	c.Expect(t, c.Inputs["x"])
}
