package elementwise_test

import (
	"errors"
	"math"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

func preprocessing(t testing.TB, batch, height, width int) mt.Case {
	t.Helper()
	return mt.Case{
		Nodes: []*graph.Node{
			mt.Node("Cast", "x", "f", mt.Attrs{"to": int(tensor.Float32)}), mt.Node("Transpose", "f", "t", mt.Attrs{"perm": []int{0, 3, 1, 2}}),
			mt.Node("Sub", "t,mean", "c", nil), mt.Node("Div", "c,deviation", "y", nil),
		},
		Inputs:  mt.Tensors{"x": randomOf(t, newRand(), tensor.Uint8, batch, height, width, 3)},
		Weights: mt.Tensors{"mean": mt.Of([]float32{121, 117, 118}, 3, 1, 1), "deviation": mt.Of([]float32{62, 61, 60}, 3, 1, 1)},
	}
}

func masking() mt.Case {
	return mt.Case{
		Nodes: []*graph.Node{
			mt.Node("Equal", "mask,padding", "hidden", nil), mt.Node("Where", "hidden,lowest,scores", "y", nil),
		},
		Inputs:  mt.Tensors{"mask": mt.Of([]int64{1 << 60, 1<<60 + 1, 0, 1, 1<<60 + 1, 1}, 2, 1, 3), "scores": mt.Random(newRand(), 2, 5, 3)},
		Weights: mt.Tensors{"padding": mt.Ints(1<<60 + 1), "lowest": mt.Of([]float32{-math.MaxFloat32})},
	}
}

func TestAChainIsOneLaunch(t *testing.T) {
	cudatest.NeedStandIn(t)
	for kernel, c := range map[string]mt.Case{"kernel chain32": preprocessing(t, 2, 40, 52), "kernel chain64": masking()} {
		cudatest.Compare(t, c)
		all, own := cudatest.Count("kernels"), cudatest.Count(kernel)
		mt.Must(cudatest.Setup{}.Open(t, c, 0).Run(t.Context(), c.Values()))
		all, own = cudatest.Count("kernels")-all, cudatest.Count(kernel)-own
		if all != 1 || own != 1 {
			t.Errorf("%d kernels ran, and %s %d times", all, kernel, own)
		}
	}
}

// Each result is read twice, so that the nodes stay apart and can overwrite their inputs.
func TestResidualsInEachPrecision(t *testing.T) {
	rng := newRand()
	c := mt.Case{
		Nodes: []*graph.Node{
			mt.Node("Cast", "x", "a", mt.Attrs{"to": int(tensor.Float32)}), mt.Node("Transpose", "a", "t", nil),
			mt.Node("Sub", "a,t", "b", nil), mt.Node("Reshape", "b,shape", "c", nil),
			mt.Node("Mul", "c,scale", "d", nil), mt.Node("Gelu", "d", "e", nil), mt.Node("Reshape", "e,shape", "f", nil),
			mt.Node("Add", "f,c", "y", nil),
		},
		Inputs:  mt.Tensors{"x": converted(t, mt.Random(rng, 96, 96), tensor.Float16)},
		Weights: mt.Tensors{"shape": mt.Ints(-1, 48), "scale": mt.Random(rng, 48)},
	}
	cudatest.Compare(t, c)
	cudatest.Setup{Precision: cuda.Float16}.Compare(t, c)
}

func TestPlanningAgainDoesNotAllocate(t *testing.T) {
	cases := []mt.Case{preprocessing(t, 2, 40, 52), preprocessing(t, 1, 5, 7)}
	runner := mt.Must(cudatest.Setup{}.Open(t, cases[0], 0).NewRunner())
	defer runner.Close()
	ctx := t.Context()
	if count := allocs.Count(func() {
		for _, c := range cases {
			if err := runner.Bind("x", c.Inputs["x"]); err != nil {
				t.Fatal(err)
			}
			if err := runner.Run(ctx); err != nil {
				t.Fatal(err)
			}
		}
	}); count != 0 {
		t.Errorf("%d allocations", count)
	}
}

func TestPermutedInputToPermutedOutputIsOneLaunch(t *testing.T) {
	cudatest.NeedStandIn(t)
	x := mt.Random(newRand(), 70, 90)
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Tanh", "x", "y", nil)}, Inputs: mt.Tensors{"x": x}}
	runner := mt.Must(cudatest.Setup{}.Open(t, c, 0).NewRunner())
	defer runner.Close()
	from, to := mt.Must(cuda.Upload(0, x)), mt.Must(cuda.NewTensor(0, tensor.Float32, 70, 90))
	defer func() {
		if err := errors.Join(from.Close(), to.Close()); err != nil {
			t.Error(err)
		}
	}()
	before := cudatest.Count("kernels")
	err := errors.Join(runner.Bind("x", mt.Must(from.Permute(1, 0))), runner.Bind("y", mt.Must(to.Permute(1, 0))), runner.Run(t.Context()))
	if launches := cudatest.Count("kernels") - before; err != nil || launches != 1 {
		t.Fatalf("%d kernels ran, with the error %v", launches, err)
	}
	mt.Close(t, "y", mt.Must(to.Clone()), c.Run(t)["y"].(*tensor.Tensor))
}
