package cpu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func TestAlignedCornersMeetWhateverTheScale(t *testing.T) {
	ramp := shaped("7", 0, 1, 2, 3, 4, 5, 6)
	corners := func(mode string) mt.Attrs {
		return mt.Attrs{"mode": mode, "coordinate_transformation_mode": "align_corners"}
	}
	checkSampled(t, []sampled{
		{"Resize", corners("linear"), fed(ramp, nil, shaped("1", 0.5)), shaped("3", 0, 3, 6)},
		{"Resize", corners("cubic"), fed(ramp, nil, shaped("1", 0.6)), shaped("4", 0, 2, 4, 6)},
		{"Resize", corners("nearest"), fed(ramp, nil, shaped("1", 0.4)), shaped("2", 0, 6)},
		{"Resize", corners("linear"), fed(shaped("3", 0, 3, 6), nil, shaped("1", 1.5)), shaped("4", 0, 2, 4, 6)},
	})
}

func TestTheMeanOfNothingIsZero(t *testing.T) {
	// The taps of this window both fall in the padding.
	astride := mt.Attrs{"kernel_shape": []int64{2}, "dilations": []int64{2}, "pads": []int64{1, 1}}
	checkSampled(t, []sampled{
		{"ReduceMean", nil, fed(shaped("02"), mt.Ints(0)), shaped("12", 0, 0)},
		{"ReduceMean", nil, fed(mt.Of([]float32{}, 0, 40), mt.Ints(0)), mt.Of(make([]float32, 40), 1, 40)},
		{"ReduceMean 11", mt.Attrs{"keepdims": 0}, fed(mt.Of([]float64{}, 2, 0)), mt.Of([]float64{0})},
		{"ReduceMean", nil, fed(mt.Of([]int32{}, 0)), mt.Of([]int32{0}, 1)},
		{"AveragePool", astride, fed(shaped("111", 5)), shaped("111", 0)},
		{"AveragePool", astride, fed(mt.Of([]float64{5}, 1, 1, 1)), mt.Of([]float64{0}, 1, 1, 1)},
		{"NegativeLogLikelihoodLoss", nil, fed(shaped("03"), mt.Ints()), shaped("", 0)},
		{"GlobalAveragePool", nil, fed(shaped("120")), "nothing to pool"},
	})
	mt.Case{
		Nodes:  []*graph.Node{mt.Node("LayerNormalization", "x,scale", "y,mean", nil)},
		Inputs: mt.Tensors{"x": shaped("20"), "scale": shaped("0")},
	}.Expect(t, shaped("20"), shaped("21", 0, 0))
}

func TestAPoolingMayOverhangASmallInput(t *testing.T) {
	x, window := fed(shaped("1124", 1, 2, 3, 4, 5, 6, 7, 8)), mt.Attrs{"kernel_shape": []int64{3, 2}, "strides": []int64{3, 2}}
	checkSampled(t, []sampled{
		{"AveragePool", window, x, shaped("1112", 3.5, 5.5)},
		{"MaxPool", window, x, shaped("1112", 6, 8)},
		{"MaxPool", window, fed(mt.Of([]int8{-4, -3, -2, -1}, 1, 1, 2, 2)), mt.Of([]int8{-1}, 1, 1, 1, 1)},
		{"LpPool", mt.Attrs{"kernel_shape": []int64{3}, "strides": []int64{2}, "auto_pad": "VALID"}, fed(shaped("112", 3, 4)), shaped("111", 5)},
		{"MaxPool", mt.Attrs{"kernel_shape": []int64{4, 2}, "strides": []int64{2, 2}}, x, "does not suit"},
		{"Conv", mt.Attrs{"strides": []int64{2}}, fed(shaped("112", 1, 2), shaped("113", 1, 2, 3)), "does not suit"},
	})
	// Run compares the fused forms with the plain one.
	rng := rand.New(rand.NewPCG(3, 4))
	for pool, kernel := range map[string]int{"MaxPool": 3, "AveragePool": 1} {
		mt.Case{
			Nodes:  []*graph.Node{mt.Node("Conv", "x,w", "t", nil), mt.Node(pool, "t", "y", window)},
			Inputs: mt.Tensors{"x": mt.Random(rng, 2, 3, kernel+1, 12)}, Weights: mt.Tensors{"w": mt.Random(rng, 16, 3, kernel, kernel)},
		}.Run(t)
	}
}

func TestEinsumBroadcastsASummedLabel(t *testing.T) {
	thin, full := shaped("21", 1, 2), shaped("22", 1, 2, 3, 4)
	for _, c := range []struct {
		equation   string
		a, b, want *tensor.Tensor
	}{
		{"ij,jk->ik", thin, full, shaped("22", 4, 6, 8, 12)},
		{"ij,kj->ik", full, thin, shaped("22", 3, 6, 7, 14)},
		{"ijk,jk->i", shaped("112", 1, 2), thin, shaped("1", 9)},
	} {
		nodes := []*graph.Node{mt.Node("Einsum", "a,b", "y", mt.Attrs{"equation": c.equation})}
		mt.Case{Nodes: nodes, Inputs: mt.Tensors{"a": c.a, "b": c.b}}.Expect(t, c.want)
		mt.Case{Nodes: nodes, Inputs: mt.Tensors{"a": c.a}, Weights: mt.Tensors{"b": c.b}}.Expect(t, c.want)
		mt.Case{Nodes: nodes, Inputs: mt.Tensors{"b": c.b}, Weights: mt.Tensors{"a": c.a}}.Expect(t, c.want)
	}
}

func TestEinsumBroadcastsBesideASoftmax(t *testing.T) {
	for _, c := range []struct{ scores, values, want *tensor.Tensor }{
		{shaped("21", 3, 5), shaped("22", 1, 2, 3, 4), shaped("22", 4, 6, 4, 6)},
		{shaped("22", 3, 3, 5, 5), shaped("12", 2, 4), shaped("22", 2, 4, 2, 4)},
	} {
		for inputs, equation := range map[string]string{"p,v": "ij,jk->ik", "v,p": "jk,ij->ik"} {
			nodes := []*graph.Node{mt.Node("Softmax", "s", "p", nil), mt.Node("Einsum", inputs, "y", mt.Attrs{"equation": equation})}
			mt.Case{Nodes: nodes, Inputs: mt.Tensors{"s": c.scores, "v": c.values}}.Expect(t, c.want)
			mt.Case{Nodes: nodes, Inputs: mt.Tensors{"s": c.scores}, Weights: mt.Tensors{"v": c.values}}.Expect(t, c.want)
		}
	}
}

func TestEinsumStillFuses(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	einsum := func(inputs, output, equation string) *graph.Node {
		return mt.Node("Einsum", inputs, output, mt.Attrs{"equation": equation})
	}
	x, weights := mt.Tensors{"x": mt.Random(rng, 2, 5, 8), "rows": mt.Random(rng, 3, 8)}, mt.Tensors{"w": mt.Random(rng, 8, 8)}
	for _, c := range []struct {
		want  []string
		nodes []*graph.Node
	}{
		{[]string{"ortgo.MatMul"}, []*graph.Node{mt.Node("Neg", "w", "made", nil), einsum("rows,made", "t", "ri,ij->rj"), mt.Node("Relu", "t", "y", nil)}},
		{[]string{"Neg", "ortgo.Attention"}, []*graph.Node{
			mt.Node("Neg", "x", "k", nil), einsum("x,k", "s", "bqd,bkd->bqk"), mt.Node("Softmax", "s", "p", nil), einsum("p,x", "y", "bqk,bkd->bqd"),
		}},
	} {
		if steps := (mt.Case{Nodes: c.nodes, Inputs: x, Weights: weights}).Steps(t); !slices.Equal(steps, c.want) {
			t.Errorf("the steps are %v, want %v", steps, c.want)
		}
	}
}

// expectTiny compares the first element of the output y relatively, however small it is beside the others.
func expectTiny(t *testing.T, what string, c mt.Case, want float64) {
	t.Helper()
	y := mt.Must(c.Try(t))["y"].(*tensor.Tensor)
	if got := ir.OperandOf(y).Float(0); !(math.Abs(got-want) <= 1e-4*math.Abs(want)) {
		t.Errorf("%s gives %g, want %g", what, got, want)
	}
}

func TestLogarithmsNearZeroSurvive(t *testing.T) {
	const gap = 40
	// These are walked along short, long and very long lines, and across lines.
	for _, shape := range [][2]int{{3, 1}, {1000, 1}, {1<<18 + 5, 1}, {3, 50}} {
		length, lines := shape[0], shape[1]
		logits := slices.Repeat([]float32{-gap}, length*lines)
		clear(logits[:lines])
		loss := math.Log1p(float64(length-1) * math.Exp(-gap))
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			with := func(nodes ...*graph.Node) mt.Case {
				return mt.Case{
					Nodes:   append([]*graph.Node{mt.Node("Cast", "logits", "x", mt.Attrs{"to": int(dtype)})}, nodes...),
					Inputs:  mt.Tensors{"logits": mt.Of(logits, 1, length, lines), "labels": mt.Of(make([]int64, lines), 1, lines)},
					Weights: mt.Tensors{"axes": mt.Ints(1)},
				}
			}
			name := fmt.Sprint(" of ", dtype, shape)
			expectTiny(t, "LogSoftmax"+name, with(mt.Node("LogSoftmax", "x", "y", mt.Attrs{"axis": 1})), -loss)
			expectTiny(t, "cross-entropy"+name, with(mt.Node("SoftmaxCrossEntropyLoss", "x,labels", "y", nil)), loss)
			expectTiny(t, "ReduceLogSumExp"+name, with(mt.Node("ReduceLogSumExp", "x,axes", "y", nil)), loss)
			expectTiny(t, "spelled-out LogSoftmax"+name, with(
				mt.Node("ReduceMax", "x,axes", "peak", nil), mt.Node("Sub", "x,peak", "shifted", nil), mt.Node("Exp", "shifted", "powers", nil),
				mt.Node("ReduceSum", "powers,axes", "sum", nil), mt.Node("Log", "sum", "log", nil), mt.Node("Sub", "shifted,log", "y", nil),
			), -loss)
		}
	}
}

func TestActivationsKeepTinyResults(t *testing.T) {
	const tiny, far = 1e-12, -40
	for _, c := range []struct {
		op      string
		x, want float64
	}{
		{"Softplus", far, math.Exp(far)}, {"Sigmoid", far, math.Exp(far)}, {"Mish", far, far * math.Exp(far)}, {"Swish", far, far * math.Exp(far)},
		{"Elu", -tiny, -tiny}, {"Celu", -tiny, -tiny}, {"Selu", -tiny, -1.7580993 * tiny}, {"Tanh", tiny, tiny}, {"Sinh", tiny, tiny},
		{"Asinh", tiny, tiny}, {"Atanh", tiny, tiny}, {"Erf", tiny, 2 / math.SqrtPi * tiny}, {"Gelu", tiny, tiny / 2}, {"Sin", tiny, tiny},
	} {
		for _, x := range []*tensor.Tensor{mt.Of([]float32{float32(c.x)}), mt.Of([]float64{c.x})} {
			expectTiny(t, fmt.Sprint(c.op, " of ", x), mt.Case{Nodes: []*graph.Node{mt.Node(c.op, "x", "y", nil)}, Inputs: mt.Tensors{"x": x}}, c.want)
		}
	}
}

func TestSpelledOutSoftmax(t *testing.T) {
	for sumAxis, fused := range []bool{false, true} {
		c := mt.Case{
			Nodes: []*graph.Node{
				mt.Node("ReduceMax", "x,last", "peak", nil), mt.Node("Sub", "x,peak", "shifted", nil), mt.Node("Exp", "shifted", "powers", nil),
				mt.Node("ReduceSum", "powers,axes", "sum", nil), mt.Node("Div", "powers,sum", "y", nil),
			},
			Inputs: mt.Tensors{"x": shaped("22", 1, 2, 5, 3)}, Weights: mt.Tensors{"last": mt.Ints(1), "axes": mt.Ints(int64(sumAxis))},
		}
		c.Run(t)
		if steps := c.Steps(t); slices.Equal(steps, []string{"Softmax"}) != fused {
			t.Errorf("with a sum along axis %d the steps are %v", sumAxis, steps)
		}
	}
}
