package libraries_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/cublas"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/cudnn"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	rng        = rand.New(rand.NewPCG(1, 2))
	precisions = []cuda.Precision{cuda.Float32, cuda.TF32, cuda.Float16}
	padded     = mt.Attrs{"pads": []int{1, 1, 1, 1}}
)

// weights keep sums of the given depth near 1, where the activations bend.
func weights(depth int, shape ...int) *tensor.Tensor {
	data := make([]float32, dims.Count(shape))
	for i := range data {
		data[i] = float32(rng.NormFloat64() / math.Sqrt(float64(depth)))
	}
	return mt.Of(data, shape...)
}

// then puts a node after a case's last.
func then(c mt.Case, op, operand string, attrs mt.Attrs) mt.Case {
	c.Nodes = append(slices.Clip(c.Nodes), mt.Node(op, c.Nodes[len(c.Nodes)-1].Outputs[0]+operand, fmt.Sprint("y", len(c.Nodes)), attrs))
	return c
}

func activated(c mt.Case, op string) mt.Case { return then(c, op, "", nil) }

func withResidual(c mt.Case, shape ...int) mt.Case {
	c.Inputs["residual"] = mt.Random(rng, shape...)
	return then(c, "Add", ",residual", nil)
}

func dense(rows, depth, columns int) mt.Case {
	return mt.Case{
		Nodes:   []*graph.Node{mt.Node("MatMul", "x,w", "p", nil), mt.Node("Add", "p,bias", "y", nil)},
		Inputs:  mt.Tensors{"x": mt.Random(rng, rows, depth)},
		Weights: mt.Tensors{"w": weights(depth, depth, columns), "bias": mt.Random(rng, columns)},
	}
}

func binary(op string, attrs mt.Attrs, a, b *tensor.Tensor) mt.Case {
	return mt.Case{Nodes: []*graph.Node{mt.Node(op, "a,b", "y", attrs)}, Inputs: mt.Tensors{"a": a, "b": b}}
}

func convolution(x, w []int, attrs mt.Attrs) mt.Case {
	return mt.Case{
		Nodes:   []*graph.Node{mt.Node("Conv", "x,w,bias", "y", attrs)},
		Inputs:  mt.Tensors{"x": mt.Random(rng, x...)},
		Weights: mt.Tensors{"w": weights(w[1]*w[2]*w[len(w)-1], w...), "bias": mt.Random(rng, w[0])},
	}
}

func denseBlock() mt.Case { return activated(withResidual(dense(20, 264, 24), 20, 24), "Relu") }

func convolutionBlock() mt.Case {
	return activated(withResidual(convolution([]int{2, 32, 5, 7}, []int{16, 32, 3, 3}, padded), 2, 16, 5, 7), "Relu")
}

// work counts what ran on the stand-in.
type work struct{ cublas, cudnn, epiloguePass int }

var (
	own                      = work{}
	byCublas, byCublasAndOwn = work{cublas: 1}, work{cublas: 1, epiloguePass: 1}
	byCudnn, byCudnnAndOwn   = work{cudnn: 1}, work{cudnn: 1, epiloguePass: 1}
	epilogueKernels          = []string{"epilogue_float_1", "epilogue_float_4", "epilogue_half_1", "epilogue_half_8"}
)

func workDone() work {
	w := work{cublas: cudatest.Count("cuBLASLt products"), cudnn: cudatest.Count("cuDNN convolutions")}
	for _, kernel := range epilogueKernels {
		w.epiloguePass += cudatest.Count("kernel " + kernel)
	}
	return w
}

func setup(precision cuda.Precision) cudatest.Setup {
	return cudatest.Setup{Precision: precision, Libraries: true}
}

// expect compares a case with the CPU, and on the stand-in checks who did the work of each run.
func expect(t *testing.T, precision cuda.Precision, c mt.Case, want work) {
	t.Helper()
	cudatest.Need(t)
	if cudatest.Real() {
		setup(precision).Compare(t, c)
		return
	}
	for _, ordinal := range cudatest.Devices() {
		mt.Must(cuda.Libraries(cuda.WithDevice(ordinal), cuda.WithPrecision(precision)))
	}
	before, runs := workDone(), 2*len(cudatest.Devices())
	setup(precision).Compare(t, c)
	after := workDone()
	got := work{after.cublas - before.cublas, after.cudnn - before.cudnn, after.epiloguePass - before.epiloguePass}
	if got != (work{runs * want.cublas, runs * want.cudnn, runs * want.epiloguePass}) {
		t.Errorf("%d runs did %+v, want each to do %+v", runs, got, want)
	}
}

type example struct {
	name string
	c    mt.Case
	want work
}

func expectAll(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		for _, precision := range precisions {
			t.Run(fmt.Sprint(e.name, "/", precision), func(t *testing.T) { expect(t, precision, e.c, e.want) })
		}
	}
}

func forgetVerdicts() {
	cublas.Library.Forget()
	cudnn.Library.Forget()
}

// steer sets one of the stand-ins' figures, and has the libraries tried again, for the length of a test.
func steer(t *testing.T, figure string) {
	t.Helper()
	cudatest.NeedStandIn(t)
	forgetVerdicts()
	cudatest.Adjust(figure, 1)
	t.Cleanup(func() {
		cudatest.Adjust(figure, -1)
		forgetVerdicts()
	})
}

func TestProducts(t *testing.T) {
	random := func(shape ...int) *tensor.Tensor { return mt.Random(rng, shape...) }
	gemm := binary("Gemm", mt.Attrs{"alpha": float32(0.25), "transA": 1, "transB": 1}, random(13, 9), random(7, 13))
	cudatest.Reaches(t, epilogueKernels, func() {
		expectAll(t, []example{
			{"bias", dense(9, 72, 10), byCublas},
			{"residual and ReLU", denseBlock(), byCublas},
			{"ragged", activated(dense(7, 13, 5), "Relu"), byCublas},
			{"one column", withResidual(dense(9, 16, 1), 9, 1), byCublas},
			{"depth of one", dense(9, 1, 6), byCublas},
			{"exact GELU", activated(dense(90, 256, 64), "Gelu"), byCublasAndOwn},
			{"ragged tanh", activated(dense(7, 259, 5), "Tanh"), byCublasAndOwn},
			{"shallow GELU", activated(dense(9, 64, 16), "Gelu"), own},
			{"few rows", dense(2, 72, 16), own},
			{"residual for each row", withResidual(dense(9, 16, 8), 9, 1), own},
			{"scaled and transposed", gemm, byCublas},
			{"batch", binary("MatMul", nil, random(3, 17, 12), random(3, 12, 10)), byCublas},
			{"ragged batch", binary("MatMul", nil, random(2, 3, 17, 5), random(2, 3, 5, 7)), byCublas},
			{"shared left factor", binary("MatMul", nil, random(17, 8), random(3, 8, 6)), byCublas},
			{"two axes of batch", binary("MatMul", nil, random(2, 1, 17, 8), random(2, 3, 8, 6)), own},
			{"batch of few rows", binary("MatMul", nil, random(3, 8, 8), random(3, 8, 6)), own},
			{"no depth", binary("MatMul", nil, random(9, 0), random(0, 6)), own},
		})
	})
}

func TestOnlyNarrowModesUseTheLibrarysTanh(t *testing.T) {
	c := then(dense(9, 256, 16), "Gelu", "", mt.Attrs{"approximate": "tanh"})
	expect(t, cuda.Float32, c, byCublasAndOwn)
	expect(t, cuda.Float16, c, byCublas)
}

func TestConvolutions(t *testing.T) {
	x := []int{2, 32, 5, 7}
	expectAll(t, []example{
		{"bias", convolution(x, []int{10, 32, 3, 3}, nil), byCudnn},
		{"ReLU", activated(convolution(x, []int{10, 32, 3, 3}, padded), "Relu"), byCudnn},
		{"residual and ReLU", convolutionBlock(), byCudnn},
		{"alone", binary("Conv", nil, mt.Random(rng, 1, 8, 5, 6), mt.Random(rng, 4, 8, 2, 3)), byCudnn},
		{"stem", activated(convolution([]int{2, 3, 21, 18}, []int{16, 3, 7, 7}, mt.Attrs{"pads": []int{3, 3, 3, 3}, "strides": []int{2, 2}}), "Relu"), byCudnn},
		{"unequal axes", convolution([]int{1, 8, 11, 13}, []int{7, 8, 2, 3}, mt.Attrs{"pads": []int{2, 1, 2, 1}, "strides": []int{1, 3}, "dilations": []int{3, 2}}), byCudnn},
		{"groups", convolution(x, []int{6, 16, 3, 3}, mt.Attrs{"group": 2}), byCudnn},
		{"line", convolution([]int{2, 8, 37}, []int{12, 8, 5}, mt.Attrs{"pads": []int{2, 2}}), byCudnn},
		{"strided pointwise", convolution(x, []int{8, 32, 1, 1}, mt.Attrs{"strides": []int{2, 2}}), byCudnn},
		{"pointwise", activated(withResidual(convolution(x, []int{8, 32, 1, 1}, nil), 2, 8, 5, 7), "Relu"), byCublas},
		{"broadcast residual", activated(withResidual(convolution(x, []int{8, 32, 3, 3}, nil), 2, 8, 1, 1), "Relu"), byCudnn},
		{"sigmoid", activated(withResidual(convolution(x, []int{6, 32, 3, 3}, padded), 2, 6, 5, 7), "Sigmoid"), byCudnnAndOwn},
		{"shallow sigmoid", activated(convolution(x, []int{6, 32, 2, 2}, nil), "Sigmoid"), own},
		{"lopsided", convolution(x, []int{6, 32, 3, 3}, mt.Attrs{"pads": []int{0, 0, 1, 1}}), own},
		{"depthwise", convolution(x, []int{32, 1, 3, 3}, mt.Attrs{"group": 32}), own},
	})
}

func TestViewsAtOddAddresses(t *testing.T) {
	sliced := func(start int64) mt.Case {
		c := dense(9, 16, 8)
		c.Inputs = mt.Tensors{"wide": mt.Random(rng, 9, 32)}
		c.Weights["starts"], c.Weights["ends"], c.Weights["axes"] = mt.Ints(start), mt.Ints(start+16), mt.Ints(1)
		c.Nodes = append([]*graph.Node{mt.Node("Tanh", "wide", "bent", nil), mt.Node("Slice", "bent,starts,ends,axes", "x", nil)}, c.Nodes...)
		return c
	}
	expect(t, cuda.Float32, sliced(4), byCublas)
	expect(t, cuda.Float32, sliced(3), own)
}

func TestFusionThatCudnnLacks(t *testing.T) {
	steer(t, "libraries decline fusion")
	expectAll(t, []example{{"block", convolutionBlock(), byCudnnAndOwn}})
}

func TestReluThatLosesNaNIsNotFused(t *testing.T) {
	steer(t, "libraries lose NaN")
	withNaN := func(c mt.Case) mt.Case {
		shape := c.Inputs["residual"].Shape().Dims()
		c.Inputs["residual"] = mt.Of(slices.Repeat([]float32{1, float32(math.NaN())}, dims.Count(shape)/2), shape...)
		return c
	}
	expectAll(t, []example{{"dense", withNaN(denseBlock()), byCublasAndOwn}, {"convolution", withNaN(convolutionBlock()), byCudnnAndOwn}})
}

func TestProblemsThatAreDeclined(t *testing.T) {
	cudatest.NeedStandIn(t)
	expect(t, cuda.Float32, denseBlock(), byCublas)
	cudatest.Adjust("libraries decline", 1)
	defer cudatest.Adjust("libraries decline", -1)
	expect(t, cuda.Float32, denseBlock(), own)
	expect(t, cuda.Float32, convolutionBlock(), own)
}

func TestNoAllocationOnceWarm(t *testing.T) {
	for _, precision := range precisions {
		for _, c := range []mt.Case{activated(dense(9, 256, 8), "Gelu"), activated(convolution([]int{2, 8, 5, 7}, []int{8, 8, 3, 3}, nil), "Relu")} {
			other, shape := c, c.Inputs["x"].Shape().Dims()
			shape[0]++
			other.Inputs = mt.Tensors{"x": mt.Random(rng, shape...)}
			setup(precision).ExpectNoAllocation(t, c, other)
		}
	}
}
