package axes_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	rng    = rand.New(rand.NewPCG(1, 2))
	halves = cudatest.Setup{Precision: cuda.Float16}
	inf    = float32(math.Inf(1))
	nan    = float32(math.NaN())
)

func random(shape ...int) *tensor.Tensor { return mt.Random(rng, shape...) }

func unary(op string, x *tensor.Tensor, attrs mt.Attrs) mt.Case {
	return mt.Case{Nodes: []*graph.Node{mt.Node(op, "x", "y", attrs)}, Inputs: mt.Tensors{"x": x}}
}

// behind makes x a view that is taken on the device.
func behind(c mt.Case, op string, attrs mt.Attrs, arguments ...int64) mt.Case {
	inputs, weights := "whole", mt.Tensors{}
	for name, weight := range c.Weights {
		weights[name] = weight
	}
	for i, value := range arguments {
		name := fmt.Sprint("argument", i)
		inputs, weights[name] = inputs+","+name, mt.Ints(value)
	}
	c.Nodes, c.Weights = append([]*graph.Node{mt.Node(op, inputs, "x", attrs)}, c.Nodes...), weights
	c.Inputs = mt.Tensors{"whole": c.Inputs["x"]}
	return c
}

func layerNorm(x *tensor.Tensor, axis int, outputs string, scale ...int) mt.Case {
	return mt.Case{
		Nodes:  []*graph.Node{mt.Node("LayerNormalization", "x,scale,bias", outputs, mt.Attrs{"axis": axis})},
		Inputs: mt.Tensors{"x": x}, Weights: mt.Tensors{"scale": random(scale...), "bias": random(scale...)},
	}
}

func TestLayerNormOfEveryLength(t *testing.T) {
	cudatest.Reaches(t, []string{"norm_cached", "norm_general"}, func() {
		for _, length := range []int{1, 4, 7, 36, 384, 768, 1001, 8192, 8196} {
			c := layerNorm(random(5, length), -1, "y,mean,factor", length)
			cudatest.Compare(t, c)
			halves.Compare(t, cudatest.FromHalves(layerNorm(random(3, length), -1, "y", length), "x"))
		}
	})
}

func TestLayerNormReadsAnyLayout(t *testing.T) {
	for name, c := range map[string]mt.Case{
		"several axes":    layerNorm(random(3, 5, 8), 1, "y,mean,factor", 5, 8),
		"stretched scale": layerNorm(random(3, 5, 8), 1, "y", 5, 1),
		"single scale":    layerNorm(random(3, 8), 1, "y", 1),
		"empty lines":     layerNorm(random(3, 0), 1, "y,mean", 0),
		"across":          behind(layerNorm(random(2, 40, 37), 2, "y,mean,factor", 40), "Transpose", mt.Attrs{"perm": []int{0, 2, 1}}),
		"axes apart":      behind(layerNorm(random(4, 3, 8), 1, "y,mean", 4, 8), "Transpose", mt.Attrs{"perm": []int{1, 0, 2}}),
		"misaligned":      behind(layerNorm(random(3, 12), 1, "y", 8), "Slice", nil, 1, 9, 1, 1),
		"backwards":       behind(layerNorm(random(3, 12), 1, "y", 8), "Slice", nil, 9, 1, 1, -1),
	} {
		t.Run(name, func(t *testing.T) { cudatest.Compare(t, c) })
	}
}

func TestResidualsAndRMS(t *testing.T) {
	for _, length := range []int{10, 520} {
		for op, inputs := range map[string]string{
			"SkipLayerNormalization": "x,skip,scale,bias,more", "SkipSimplifiedLayerNormalization": "x,skip,scale,more",
		} {
			c := mt.Case{
				Nodes: []*graph.Node{mt.Node("com.microsoft."+op, inputs, "y,,,sum", nil)}, Outputs: "y,sum",
				Inputs:  mt.Tensors{"x": random(2, 3, length), "skip": random(2, 3, length)},
				Weights: mt.Tensors{"scale": random(length), "bias": random(length), "more": random(length)},
			}
			cudatest.Compare(t, c)
			halves.Compare(t, cudatest.FromHalves(c, "skip"))
			// What is not an output is stored as float16.
			c.Nodes, c.Outputs = append(c.Nodes, mt.Node("Softmax", "y", "p", nil), mt.Node("Softmax", "sum", "q", nil)), "p,q"
			halves.Compare(t, cudatest.FromHalves(c, "x", "skip"))
			c.Inputs["skip"] = random(1, 3, length)
			cudatest.Compare(t, c)
		}
	}
}

func TestLayerNormFarFromZero(t *testing.T) {
	for _, length := range []int{768, 769} {
		x := random(2, length)
		for i, data := 0, ir.Data[float32](ir.OperandOf(x)); i < len(data); i++ {
			data[i] += 1000
		}
		cudatest.Compare(t, layerNorm(x, -1, "y,mean,factor", length))
	}
}

func TestSoftmax(t *testing.T) {
	cudatest.Reaches(t, []string{"softmax_cached", "softmax_general"}, func() {
		for _, op := range []string{"Softmax", "LogSoftmax"} {
			for _, shape := range [][]int{{3, 5, 197}, {2, 70, 8}, {1, 2, 1000}, {2, 300, 3}} {
				for axis := range 3 {
					cudatest.Compare(t, unary(op, random(shape...), mt.Attrs{"axis": axis}))
				}
			}
			flat := unary(op, random(3, 4, 6), mt.Attrs{"axis": 1})
			flat.Opset = 11
			cudatest.Compare(t, flat)
			halves.Compare(t, cudatest.FromHalves(flat, "x"))
			halves.Compare(t, cudatest.FromHalves(unary(op, random(3, 7), nil), "x"))
			special := []float32{1, -inf, 2, 0, -inf, -inf, -inf, -inf, 1, nan, 2, 3, 1, inf, 2, 3, 1e30, -1e30, 1e30, 0}
			cudatest.Compare(t, unary(op, mt.Of(special, 5, 4), nil))
			cudatest.Compare(t, unary(op, mt.Of(special, 5, 4), mt.Attrs{"axis": 0}))
		}
	})
}

func reduce(op string, x *tensor.Tensor, keep int, axes ...int64) mt.Case {
	return mt.Case{
		Nodes:  []*graph.Node{mt.Node(op, "x,axes", "y", mt.Attrs{"keepdims": keep})},
		Inputs: mt.Tensors{"x": x}, Weights: mt.Tensors{"axes": mt.Must(tensor.Of(axes, len(axes)))},
	}
}

func TestEveryReduction(t *testing.T) {
	cudatest.Reaches(t, []string{"reduce_sum", "reduce_max", "reduce_product", "reduce_log_sum_exp"}, func() {
		special := mt.Of([]float32{1, -inf, 2, -inf, -inf, -inf, 1, nan, 2, 1, inf, inf, 1e10, 1e-10, 3}, 5, 3)
		long := random(40000)
		for i, data := 0, ir.Data[float32](ir.OperandOf(long)); i < len(data); i++ {
			data[i] = 1 + data[i]/100
		}
		for _, name := range []string{"Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"} {
			t.Run(name, func(t *testing.T) {
				op := "Reduce" + name
				cudatest.Compare(t, reduce(op, random(3, 21, 5), 0, 1))
				cudatest.Compare(t, reduce(op, special, 1, -1))
				cudatest.Compare(t, reduce(op, random(3, 0), 0, 1))
				cudatest.Compare(t, reduce(op, long, 0))
				halves.Compare(t, cudatest.FromHalves(reduce(op, random(4, 9), 1, 1), "x"))
			})
		}
	})
}

func TestReductionsAlongAnyAxes(t *testing.T) {
	for set := range 16 {
		var axes []int64
		for axis := range 4 {
			if set>>axis&1 != 0 {
				axes = append(axes, int64(axis))
			}
		}
		cudatest.Compare(t, reduce("ReduceSum", random(3, 1, 5, 4), 1, axes...))
		cudatest.Compare(t, behind(reduce("ReduceMax", random(3, 6, 5, 4), 0, axes...), "Transpose", mt.Attrs{"perm": []int{2, 3, 1, 0}}))
	}
	cudatest.Compare(t, reduce("ReduceMean", random(2, 1500, 35), 0, 1))
	untouched := reduce("ReduceSumSquare", random(3, 5), 0)
	untouched.Nodes = []*graph.Node{mt.Node("ReduceSumSquare", "x,axes", "y", mt.Attrs{"noop_with_empty_axes": 1})}
	cudatest.Compare(t, untouched)
}

func TestGlobalPools(t *testing.T) {
	for _, op := range []string{"GlobalAveragePool", "GlobalMaxPool"} {
		cudatest.Compare(t, unary(op, random(2, 5, 7, 7), nil))
		c := behind(unary(op, random(2, 7, 7, 72), nil), "Transpose", mt.Attrs{"perm": []int{0, 3, 1, 2}})
		cudatest.Compare(t, c)
		halves.Compare(t, cudatest.FromHalves(c, "whole"))
	}
}

func TestPlacesOfExtremes(t *testing.T) {
	cudatest.Reaches(t, []string{"reduce_argmax"}, func() {
		ties := make([]float32, 2*20000)
		for i := range ties {
			ties[i] = float32(rng.IntN(50))
		}
		special := mt.Of([]float32{-inf, -inf, -inf, inf, inf, inf, nan, 1, nan, 0, nan, inf}, 4, 3)
		for _, op := range []string{"ArgMax", "ArgMin"} {
			for last := range 2 {
				for _, x := range []*tensor.Tensor{mt.Of(ties, 2, 20000), mt.Of(ties[:3000], 2, 300, 5), special} {
					cudatest.Compare(t, unary(op, x, mt.Attrs{"axis": 1, "select_last_index": last, "keepdims": last}))
				}
			}
		}
	})
}

func TestWarmRunsDoNotAllocate(t *testing.T) {
	build := func(batch int) mt.Case {
		c := layerNorm(random(batch, 5, 8), 1, "y", 5, 1)
		c.Nodes = append(c.Nodes, mt.Node("Softmax", "y", "p", nil), mt.Node("ArgMax", "p", "z", mt.Attrs{"axis": 1, "keepdims": 0}))
		return c
	}
	cudatest.Setup{}.ExpectNoAllocation(t, build(2), build(3))
}

func TestWideIndices(t *testing.T) {
	cudatest.Use64BitIndices(t)
	t.Run("norms", TestLayerNormReadsAnyLayout)
	t.Run("groups", TestGroupsInEveryLayout)
	t.Run("reductions", TestReductionsAlongAnyAxes)
}

func TestLogSumExpKeepsTinyResults(t *testing.T) {
	c := reduce("ReduceLogSumExp", mt.Of([]float32{-30, 0, -30}), 0)
	y := mt.Must(cudatest.Setup{}.Open(t, c, 0).Run(t.Context(), c.Values()))["y"].(*tensor.Tensor)
	if got, want := ir.OperandOf(y).Float(0), 2*math.Exp(-30); math.Abs(got/want-1) > 1e-5 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogSoftmaxKeepsTinyResults(t *testing.T) {
	for _, length := range []int{3, 4} { // for each of the two kernels
		c := unary("LogSoftmax", mt.Of([]float32{0, -30, -inf, -inf}[:length]), nil)
		y := mt.Must(cudatest.Setup{}.Open(t, c, 0).Run(t.Context(), c.Values()))["y"].(*tensor.Tensor)
		if got, want := ir.OperandOf(y).Float(0), -math.Exp(-30); math.Abs(got/want-1) > 1e-5 {
			t.Errorf("a row of %d starts with %v, want %v", length, got, want)
		}
	}
}
