package axes_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	node = modeltest.Node
	ints = modeltest.Ints
	inf  = float32(math.Inf(1))
	nan  = float32(math.NaN())
)

type (
	attrs   = modeltest.Attrs
	tensors = modeltest.Tensors
)

func vector(values ...float32) *tensor.Tensor { return modeltest.Of(values, len(values)) }

func shaped(shape []int, values ...float32) *tensor.Tensor { return modeltest.Of(values, shape...) }

// single is one node whose inputs, apart from nil ones, are all fed.
func single(opset int, op string, a attrs, outputs string, in ...*tensor.Tensor) modeltest.Case {
	c, names := modeltest.Case{Opset: opset, Inputs: tensors{}}, make([]string, len(in))
	for i, t := range in {
		if t != nil {
			names[i] = fmt.Sprint("in", i)
			c.Inputs[names[i]] = t
		}
	}
	c.Nodes = []*graph.Node{node(op, strings.Join(names, ","), outputs, a)}
	c.Outputs = strings.Join(strings.FieldsFunc(outputs, func(r rune) bool { return r == ',' }), ",")
	return c
}

func TestKnownValues(t *testing.T) {
	square, one := []int{2, 2}, []int{1, 2, 2}
	x := shaped(square, 1, 3, 7, 5)
	image := shaped(one, 1, 3, 10, 30)
	exact := attrs{"epsilon": 0.0}
	scores := shaped([]int{3, 2}, -1, -2, -3, -4, -5, -6)
	for name, c := range map[string]struct {
		modeltest.Case
		want []*tensor.Tensor
	}{
		"old softmax flattens":    {single(11, "Softmax", nil, "y", shaped(one, 0, 0, 0, 0)), list(shaped(one, .25, .25, .25, .25))},
		"new softmax has an axis": {single(13, "Softmax", attrs{"axis": 1}, "y", shaped(one, 0, 1e4, 0, -1e4)), list(shaped(one, .5, 1, .5, 0))},
		"log-softmax":             {single(0, "LogSoftmax", nil, "y", modeltest.Of([]float64{9e9, 9e9})), list(modeltest.Of([]float64{-math.Ln2, -math.Ln2}))},
		"old hardmax":             {single(1, "Hardmax", nil, "y", shaped(one, 1, 4, 4, 2)), list(shaped(one, 0, 1, 0, 0))},
		"axes as an attribute":    {single(11, "ReduceSum", attrs{"axes": []int{0}, "keepdims": 0}, "y", x), list(vector(8, 8))},
		"no axes":                 {single(0, "ReduceMean", nil, "y", x), list(shaped([]int{1, 1}, 4))},
		"no reduction":            {single(0, "ReduceSumSquare", attrs{"noop_with_empty_axes": 1}, "y", x), list(shaped(square, 1, 9, 49, 25))},
		"largest of nothing":      {single(0, "ReduceMax", attrs{"keepdims": 0}, "y", shaped([]int{2, 0}), ints(1)), list(vector(-inf, -inf))},
		"NaN is largest":          {single(0, "ReduceMax", nil, "y", vector(1, nan, 2)), list(vector(nan))},
		"log-sum-exp":             {single(0, "ReduceLogSumExp", attrs{"keepdims": 0}, "y", shaped(square, -inf, -inf, 1e3, -inf), ints(-1)), list(vector(-inf, 1e3))},
		"all of nothing":          {single(0, "ReduceMin", nil, "y", modeltest.Of([]bool{}, 0)), list(modeltest.Of([]bool{true}, 1))},
		"wide integers":           {single(0, "ReduceSum", nil, "y", ints(1<<60, 1)), list(ints(1<<60 + 1))},
		"last of equals":          {single(0, "ArgMin", attrs{"select_last_index": 1}, "y", modeltest.Of([]uint16{1, 9, 1})), list(ints(2))},
		"old top k":               {single(1, "TopK", attrs{"k": 2}, "y,at", vector(5, 9, 5)), list(vector(9, 5), ints(1, 0))},
		"running sum":             {single(0, "CumSum", attrs{"exclusive": 1, "reverse": 1}, "y", ints(1, 2, 4), modeltest.Of([]int32{0})), list(ints(6, 4, 0))},
		"running product":         {single(0, "CumProd", nil, "y", x, modeltest.Of([]int64{0})), list(shaped(square, 1, 3, 7, 15))},
		"layer norm": {single(0, "LayerNormalization", exact, "y,mean,inv", shaped(square, 1, 5, 7, 5), vector(2, 3), vector(10, 20)),
			list(shaped(square, 8, 23, 12, 17), shaped([]int{2, 1}, 3, 6), shaped([]int{2, 1}, .5, 1))},
		"far from zero": {single(0, "LayerNormalization", exact, "y", vector(slices.Repeat([]float32{100001, 99999}, 501)...), vector(1)),
			list(vector(slices.Repeat([]float32{1, -1}, 501)...))},
		"constant row": {single(0, "LayerNormalization", attrs{"epsilon": 1e-12}, "y", vector(slices.Repeat([]float32{1234.567}, 777)...), vector(1)),
			list(vector(make([]float32, 777)...))},
		"statistics are stashed": {single(0, "LayerNormalization", exact, "y,,inv", modeltest.Of([]float64{1, 5}), modeltest.Of([]float64{1, 1})),
			list(modeltest.Of([]float64{-1, 1}), vector(.5))},
		"RMS norm":        {single(0, "RMSNormalization", exact, "y", vector(1, 7), vector(5, 10)), list(vector(1, 14))},
		"simplified norm": {single(13, "SimplifiedLayerNormalization", exact, "y,inv", vector(1, 7), vector(5, 10)), list(vector(1, 14), vector(.2))},
		"skip norm": {single(0, "com.microsoft.SkipLayerNormalization", nil, "y,,,sum", image, x, vector(2, 3), vector(10, 20), vector(20, 0)),
			list(shaped(one, 12, 17, 12, 17), shaped(one, 22, 6, 37, 35))},
		"skip RMS norm": {single(0, "com.microsoft.SkipSimplifiedLayerNormalization", nil, "y", vector(0, 3), vector(0, 4), vector(5, 10), vector(1, 0)),
			list(vector(1, 14))},
		"embedding norm": {single(0, "com.microsoft.EmbedLayerNormalization", nil, "y,mask,sum", modeltest.Of([]int32{1, 0}, 1, 2), nil,
			x, shaped(square, 1, 0, 0, 1), nil, vector(1, 1), vector(0, 0), modeltest.Of([]int32{1, 0}, 1, 2)),
			list(shaped(one, 1, -1, -1, 1), modeltest.Of([]int32{1}, 1), shaped(one, 8, 5, 1, 4))},
		"batch norm": {single(9, "BatchNormalization", exact, "y", image, vector(2, 1), vector(0, 1), vector(1, 10), vector(4, 100)),
			list(shaped(one, 0, 2, 1, 3))},
		"batch norm of each element": {single(7, "BatchNormalization", attrs{"epsilon": 0.0, "spatial": 0}, "y", image, x, x, shaped(square, 0, 3, 10, 28), shaped(square, 1, 1, 1, 4)),
			list(shaped(one, 2, 3, 7, 10))},
		"batch norm in training": {single(0, "BatchNormalization", attrs{"epsilon": 0.0, "training_mode": 1, "momentum": 0.75}, "y,mean,variance", x, vector(1, 2), vector(0, 1), vector(0, 8), vector(1, 5)),
			list(shaped(square, -1, -1, 1, 3), vector(1, 7), vector(3, 4))},
		"instance norm":     {single(0, "InstanceNormalization", exact, "y", image, vector(1, 2), vector(0, 1)), list(shaped(one, -1, 1, -1, 3))},
		"group norm":        {single(21, "GroupNormalization", attrs{"epsilon": 0.0, "num_groups": 1}, "y", x, vector(1, 2), vector(0, 1)), list(shaped(square, -1, 3, 1, -1))},
		"scales for groups": {single(18, "GroupNormalization", attrs{"epsilon": 0.0, "num_groups": 1}, "y", x, vector(2), vector(1)), list(shaped(square, -1, 3, 3, -1))},
		"unit length":       {single(0, "LpNormalization", nil, "y", shaped(square, 3, 4, 0, 0)), list(shaped(square, .6, .8, 0, 0))},
		"mean and variance": {single(0, "MeanVarianceNormalization", attrs{"axes": []int{0}}, "y", x), list(shaped(square, -1, -1, 1, 1))},
		"local response":    {single(0, "LRN", attrs{"size": 2, "alpha": 2.0, "beta": 0.5, "bias": 0.0}, "y", shaped([]int{1, 2}, 3, 4)), list(shaped([]int{1, 2}, .6, 1))},
		"weighted loss":     {single(0, "NegativeLogLikelihoodLoss", attrs{"ignore_index": -9}, "y", scores, ints(1, -9, 0), vector(1, 3)), list(modeltest.Of([]float32{2.75}))},
		"cross entropy":     {single(0, "SoftmaxCrossEntropyLoss", attrs{"reduction": "none"}, "y", shaped([]int{1, 2}, 4, 4), ints(1)), list(vector(math.Ln2))},
	} {
		t.Run(name, func(t *testing.T) { c.Expect(t, c.want...) })
	}
}

func list(all ...*tensor.Tensor) []*tensor.Tensor { return all }

func TestBadInputIsRefused(t *testing.T) {
	x, two, three := shaped([]int{1, 2}, 1, 2), vector(1, 2), vector(1, 2, 3)
	for text, c := range map[string]modeltest.Case{
		"axis 2 is out of range":  single(0, "Softmax", attrs{"axis": 2}, "y", x),
		"axis -3 is out of range": single(0, "ReduceL1", nil, "y", x, ints(-3)),
		"axis 5 is out of range":  single(0, "CumSum", nil, "y", x, ints(5)),
		"no element to choose":    single(0, "ArgMax", nil, "y", vector()),
		"k is 3":                  single(0, "TopK", nil, "y,at", x, ints(3)),
		"does not broadcast":      single(0, "LayerNormalization", nil, "y", x, three),
		"shape of the variance":   single(0, "BatchNormalization", nil, "y", x, two, two, two, three),
		"training_mode is 0":      single(0, "BatchNormalization", nil, "y,mean,variance", x, two, two, two, two),
		"divide into 3 groups":    single(0, "GroupNormalization", attrs{"num_groups": 3}, "y", x, two, two),
		"must be positive":        single(0, "LRN", attrs{"size": 0}, "y", x),
		"target 0 is 2":           single(0, "NegativeLogLikelihoodLoss", nil, "y", x, ints(2)),
	} {
		c.Refused(t, text)
	}
}

// Each operator must give the same for a transposed or reversed view as for a dense copy of it, and not allocate.
func TestLayoutsDoNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	weights := tensors{
		"c": modeltest.Random(random, 24), "w": modeltest.Random(random, 35), "plane": modeltest.Random(random, 2, 1, 9, 35),
		"variance": vector(slices.Repeat([]float32{2}, 24)...), "space": ints(2, 3), "apart": ints(0, 2), "one": ints(1), "k": ints(5),
		"ends": ints(-1, -1), "starts": ints(-99, -99), "middle": ints(1, 2),
	}
	for _, n := range []*graph.Node{
		node("Softmax", "x", "y", attrs{"axis": 1}), node("LogSoftmax", "x", "y", nil), node("Hardmax", "x", "y", attrs{"axis": 2}),
		node("LayerNormalization", "x,w,w", "y", nil), node("LayerNormalization", "x,plane,plane", "y", attrs{"axis": 2}),
		node("RMSNormalization", "x,w", "y", nil), node("LayerNormalization", "x,x,x", "y", nil),
		node("BatchNormalization", "x,c,c,c,variance", "y", nil), node("InstanceNormalization", "x,c,c", "y", nil),
		node("GroupNormalization", "x,c,c", "y", attrs{"num_groups": 4}), node("LRN", "x", "y", attrs{"size": 5}),
		node("ReduceMean", "x,space", "y", nil), node("ReduceMax", "x,apart", "y", attrs{"keepdims": 0}), node("ReduceL2", "x", "y", nil),
		node("ArgMax", "x", "y", attrs{"axis": 1}), node("TopK", "x,k", "y,at", attrs{"axis": 2}), node("CumSum", "x,one", "y", nil),
	} {
		for i, perm := range [][]int{{0, 3, 1, 2}, {3, 2, 1, 0}, {0, 1, 3, 2}, {0, 3, 1, 2}, {0, 1, 2, 3}} {
			shape := make([]int, 4)
			for axis, size := range []int{2, 24, 9, 35} {
				shape[perm[axis]] = size
			}
			turn := []*graph.Node{node("Neg", "fed", "dead", nil), node("Transpose", "dead", "x", attrs{"perm": perm})}
			if i > 2 {
				turn[0] = node("Slice", "fed,ends,starts,middle,ends", "dead", nil)
			}
			view := modeltest.Case{Nodes: turn, Inputs: tensors{"fed": modeltest.Random(random, shape...)}, Weights: weights}
			dense := modeltest.Case{Nodes: []*graph.Node{n}, Inputs: tensors{"x": view.Run(t)["x"].(*tensor.Tensor)}, Weights: weights}
			view.Nodes = append(turn, n)
			modeltest.Close(t, fmt.Sprint(n.Op, perm), view.Run(t)["y"], dense.Run(t)["y"].(*tensor.Tensor))
			if r := view.Runner(t); allocs.Count(func() { _ = r.Run(t.Context()) }) != 0 {
				t.Errorf("%s allocates", n.Op)
			}
		}
	}
}

// As in a detector's head, each pixel has a few short lines, and other channels besides.
func TestFewShortLinesInEachRow(t *testing.T) {
	weights := tensors{"first": ints(1), "end": ints(5), "w": vector(1, 2, 3, 4, 5, 6), "last": ints(2)}
	view := modeltest.Case{
		Nodes:  []*graph.Node{node("Slice", "fed,first,end,first", "x", nil)},
		Inputs: tensors{"fed": modeltest.Random(rand.New(rand.NewPCG(2, 2)), 300, 7, 6)}, Weights: weights,
	}
	x := view.Run(t)["x"].(*tensor.Tensor)
	for _, n := range []*graph.Node{node("Softmax", "x", "y", nil), node("LayerNormalization", "x,w,w", "y", nil), node("ReduceMax", "x,last", "y", nil)} {
		dense := modeltest.Case{Nodes: []*graph.Node{n}, Inputs: tensors{"x": x}, Weights: weights}
		view.Nodes = append(view.Nodes[:1], n)
		modeltest.Close(t, n.Op, view.Run(t)["y"], dense.Run(t)["y"].(*tensor.Tensor))
	}
}
