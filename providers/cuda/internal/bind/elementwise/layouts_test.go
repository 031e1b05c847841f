package elementwise_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func randomOf(t testing.TB, rng *rand.Rand, dtype tensor.DType, shape ...int) *tensor.Tensor {
	t.Helper()
	values := make([]uint8, dims.Count(shape))
	for i := range values {
		values[i] = uint8(rng.Uint32())
	}
	return converted(t, mt.Of(values, shape...), dtype)
}

// transposedSum converts a transposed input, and combines it with a dense one and a broadcast one.
func transposedSum(t testing.TB, rng *rand.Rand, dtype tensor.DType, shape, perm []int) mt.Case {
	t.Helper()
	var result, broadcast []int
	for _, axis := range perm {
		result, broadcast = append(result, shape[axis]), append(broadcast, []int{1, shape[axis]}[rng.IntN(2)])
	}
	return mt.Case{
		Nodes: []*graph.Node{
			mt.Node("Transpose", "x", "t", mt.Attrs{"perm": perm}), mt.Node("Cast", "t", "f", mt.Attrs{"to": int(tensor.Float32)}),
			mt.Node("Mul", "f,b", "m", nil), mt.Node("Sub", "d,m", "s", nil), mt.Node("Max", "s,f,m", "y", nil),
		},
		Inputs: mt.Tensors{"x": randomOf(t, rng, dtype, shape...), "b": mt.Random(rng, broadcast...), "d": mt.Random(rng, result...)},
	}
}

func TestTransposedInputs(t *testing.T) {
	rng := newRand()
	for _, shape := range [][]int{
		{1, 256, 192}, {2, 131, 67}, {3, 64, 33}, {2, 49, 200}, {2, 1200, 3}, {2, 3001, 3}, {2, 3, 1200}, {1, 999, 2}, {2, 700, 4},
		{2, 300, 7}, {2, 400, 12}, {1, 32, 1100}, {40, 33, 33},
	} {
		for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Float16, tensor.Float32, tensor.Int64} {
			t.Run(fmt.Sprint(dtype, shape), func(t *testing.T) { cudatest.Compare(t, transposedSum(t, rng, dtype, shape, []int{0, 2, 1})) })
		}
	}
}

func TestRandomPermutations(t *testing.T) {
	rng := newRand()
	for range 60 {
		shape := make([]int, 1+rng.IntN(5))
		for dims.Count(shape) == 0 || dims.Count(shape) > 30000 {
			for i := range shape {
				shape[i] = []int{1, 2, 3, 4, 5, 8, 12, 33, 64, 70}[rng.IntN(10)]
			}
		}
		dtype, perm := []tensor.DType{tensor.Int8, tensor.BFloat16, tensor.Float32, tensor.Float64}[rng.IntN(4)], rng.Perm(len(shape))
		t.Run(fmt.Sprint(dtype, shape, perm), func(t *testing.T) { cudatest.Compare(t, transposedSum(t, rng, dtype, shape, perm)) })
	}
}

// Slices are views, which start at any address and step by any amount.
func TestSlicedInputs(t *testing.T) {
	rng := newRand()
	for _, cut := range [][3]int64{{0, 64, 1}, {1, 65, 1}, {2, 63, 1}, {4, 68, 1}, {0, 72, 2}, {71, 7, -1}, {5, 5, 1}} {
		for _, perm := range [][]int{{0, 1}, {1, 0}} {
			for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Float32, tensor.Int64} {
				cudatest.Compare(t, mt.Case{
					Nodes: []*graph.Node{
						mt.Node("Abs", "x", "a", nil), mt.Node("Slice", "a,start,end,axis,step", "s", nil),
						mt.Node("Transpose", "s", "t", mt.Attrs{"perm": perm}), mt.Node("Mul", "t,t", "y", nil),
					},
					Inputs:  mt.Tensors{"x": randomOf(t, rng, dtype, 44, 72)},
					Weights: mt.Tensors{"start": mt.Ints(cut[0]), "end": mt.Ints(cut[1]), "axis": mt.Ints(1), "step": mt.Ints(cut[2])},
				})
			}
		}
	}
}

func TestBroadcasts(t *testing.T) {
	rng := newRand()
	for _, shapes := range [][2][]int{
		{{}, {}}, {{1}, {5}}, {{0, 3}, {3}}, {{40001}, {40001}}, {{50, 70, 3}, {3}}, {{2, 6, 7, 7}, {6, 1, 1}}, {{2, 6, 8, 8}, {6, 1, 1}},
		{{9, 1}, {1, 12}}, {{33, 768}, {768}}, {{2, 3, 16, 16}, {2, 1, 1, 16}}, {{5000}, {}},
	} {
		cudatest.Compare(t, mt.Case{
			Nodes:  []*graph.Node{mt.Node("Sub", "a,b", "y", nil)},
			Inputs: mt.Tensors{"a": mt.Random(rng, shapes[0]...), "b": mt.Random(rng, shapes[1]...)},
		})
	}
}

func TestMoreAxesThanALaunchHolds(t *testing.T) {
	rng, c := newRand(), mt.Case{Inputs: mt.Tensors{}}
	var names []string
	for i := range 6 {
		shape := slices.Repeat([]int{2}, 12)
		for axis := i % 2; axis < len(shape); axis += 2 {
			shape[axis] = 1
		}
		names = append(names, fmt.Sprint("x", i))
		c.Inputs[names[i]] = mt.Random(rng, shape...)
	}
	c.Nodes = []*graph.Node{mt.Node("Sum", strings.Join(names, ","), "y", nil)}
	cudatest.Compare(t, c)
}

// Random graphs keep many values alive, and many need more inputs, slots or instructions than one launch has.
func TestLongChains(t *testing.T) {
	rng := newRand()
	for round := range 40 {
		c := mt.Case{Inputs: mt.Tensors{}}
		var names []string
		for i := range 1 + rng.IntN(30) {
			names = append(names, fmt.Sprint("x", i))
			c.Inputs[names[i]] = mt.Random(rng, [][]int{{9, 70}, {70}, {9, 1}}[rng.IntN(3)]...)
		}
		pick := func() string { return names[len(names)-1-rng.IntN(1+rng.IntN(len(names)))] }
		for i := range 2 + rng.IntN(28) {
			name := fmt.Sprint("v", i)
			if rng.IntN(3) == 0 {
				c.Nodes = append(c.Nodes, mt.Node([]string{"Softsign", "Sign", "Shrink", "Neg"}[rng.IntN(4)], pick(), name, nil))
			} else {
				c.Nodes = append(c.Nodes, mt.Node([]string{"Add", "Sub", "Min", "PRelu"}[rng.IntN(4)], pick()+","+pick(), name, nil))
			}
			names = append(names, name)
		}
		rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		c.Nodes = append(c.Nodes, mt.Node("Max", strings.Join(names, ","), "y", nil))
		if round%2 == 1 {
			c.Nodes = append(c.Nodes, mt.Node("Cast", "y", "z", mt.Attrs{"to": int(tensor.Float64)}))
		}
		compareExactly(t, c)
	}
}

func TestBatchNormalization(t *testing.T) {
	rng := newRand()
	for _, shape := range [][]int{{7}, {3, 5}, {2, 5, 7, 7}, {2, 8, 4, 6}} {
		channels := append(slices.Clone(shape), 1)[1]
		variance := make([]float32, channels)
		for i := range variance {
			variance[i] = rng.Float32()
		}
		statistics := mt.Tensors{
			"scale": mt.Random(rng, channels), "bias": mt.Random(rng, channels), "mean": mt.Random(rng, channels), "variance": mt.Of(variance, channels),
		}
		for _, after := range []string{"Identity", "Relu", "HardSwish"} {
			c := mt.Case{
				Nodes:  []*graph.Node{mt.Node("BatchNormalization", "x,scale,bias,mean,variance", "n", nil), mt.Node(after, "n", "y", nil)},
				Inputs: mt.Tensors{"x": mt.Random(rng, shape...)}, Weights: statistics,
			}
			cudatest.Compare(t, c)
			cudatest.Setup{Precision: cuda.Float16}.Compare(t, c)
			for name, value := range statistics {
				c.Inputs[name] = value
			}
			c.Weights = nil
			cudatest.Compare(t, c)
		}
	}
}

func TestWideIndices(t *testing.T) {
	cudatest.Use64BitIndices(t)
	t.Run("permutations", TestRandomPermutations)
	t.Run("slices", TestSlicedInputs)
	t.Run("chains", TestLongChains)
	t.Run("integers", TestIntegerOperatorsAtTheEdges)
	t.Run("casts", TestEveryCastIsExact)
}
