package movement_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// single is a model of one node, fed with the given inputs.
func single(opset int, op, outputs string, attrs mt.Attrs, in ...*tensor.Tensor) mt.Case {
	inputs, names := mt.Tensors{}, make([]string, len(in))
	for i, t := range in {
		if t != nil {
			names[i] = fmt.Sprint("in", i)
			inputs[names[i]] = t
		}
	}
	return mt.Case{Opset: opset, Nodes: []*graph.Node{mt.Node(op, strings.Join(names, ","), outputs, attrs)}, Inputs: inputs}
}

func floats(values ...float32) *tensor.Tensor     { return mt.Of(values, len(values)) }
func scalar[T tensor.Element](x T) *tensor.Tensor { return mt.Of([]T{x}) }

var (
	matrix = mt.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	nan    = float32(math.NaN())
	minus0 = float32(math.Copysign(0, -1))
)

func TestKnownAnswers(t *testing.T) {
	want := func(tensors ...*tensor.Tensor) []*tensor.Tensor { return tensors }
	halves := func(a, b float32) *tensor.Tensor { return mt.Of([]tensor.F16{tensor.NewF16(a), tensor.NewF16(b)}) }
	scatter := func(reduction string, data, updates *tensor.Tensor) mt.Case {
		return single(0, "ScatterElements", "y", mt.Attrs{"reduction": reduction}, data, mt.Ints(1, -1), updates)
	}
	for name, test := range map[string]struct {
		mt.Case
		want []*tensor.Tensor
	}{
		"Slice-1": {single(9, "Slice", "y", mt.Attrs{"starts": []int{1, 1}, "ends": []int{9, -1}}, matrix), want(mt.Of([]float32{5}, 1, 1))},
		"Split-2": {single(11, "Split", "a,b", mt.Attrs{"axis": -1, "split": []int{1, 2}}, matrix),
			want(mt.Of([]float32{1, 4}, 2, 1), mt.Of([]float32{2, 3, 5, 6}, 2, 2))},
		"Split uneven":    {single(18, "Split", "a,b", mt.Attrs{"num_outputs": 2}, floats(1, 2, 3)), want(floats(1, 2), floats(3))},
		"Split empty end": {single(13, "Split", "a,b", nil, floats(1, 2), mt.Ints(2, 0)), want(floats(1, 2), floats())},
		"Concat-1":        {single(1, "Concat", "y", nil, matrix, mt.Of([]float32{7, 8}, 2, 1)), want(mt.Of([]float32{1, 2, 3, 7, 4, 5, 6, 8}, 2, 4))},
		"Concat with [0]": {single(0, "Concat", "y", mt.Attrs{"axis": -2}, floats(), matrix), want(matrix)},
		"Tile-1":          {single(1, "Tile", "y", nil, floats(1, 2), scalar[float32](2), scalar[float32](0)), want(floats(1, 2, 1, 2))},
		"Pad-1":           {single(1, "Pad", "y", mt.Attrs{"paddings": []int{1, 0}}, floats(1)), want(floats(0, 1))},
		"Pad-2":           {single(2, "Pad", "y", mt.Attrs{"pads": []int{0, 1}, "value": 0.5}, floats(1)), want(floats(1, 0.5))},
		"Pad cuts all":    {single(0, "Pad", "y", nil, floats(1, 2), mt.Ints(-3, 3), scalar[float32](7)), want(floats(7, 7))},
		"Pad with axes": {single(0, "Pad", "y", mt.Attrs{"mode": "edge"}, matrix, mt.Ints(-2, 1), nil, mt.Ints(-1)),
			want(mt.Of([]float32{3, 3, 6, 6}, 2, 2))},
		"Scatter-9":        {single(9, "Scatter", "y", nil, floats(1, 2), mt.Ints(1), floats(7)), want(floats(1, 7))},
		"scatter NaN":      {scatter("max", floats(1, 2), floats(nan, 5)), want(floats(1, nan))},
		"scatter min":      {scatter("min", mt.Ints(1, 2), mt.Ints(-4, 5)), want(mt.Ints(1, -4))},
		"scatter halves":   {scatter("mul", halves(1, 2), halves(3, 0.5)), want(halves(1, 3))},
		"scatter booleans": {scatter("add", mt.Of([]bool{false, true}), mt.Of([]bool{true, true})), want(mt.Of([]bool{false, true}))},
		"Range beyond float64": {single(0, "Range", "y", nil, scalar[int64](1<<60), scalar[int64](1<<60+3), scalar[int64](2)),
			want(mt.Ints(1<<60, 1<<60+2))},
		"Range across int64": {single(0, "Range", "y", nil, scalar[int64](math.MaxInt64), scalar[int64](math.MinInt64), scalar[int64](math.MinInt64)),
			want(mt.Ints(math.MaxInt64, -1))},
		"Range of floats": {single(0, "Range", "y", nil, scalar[float32](1), scalar[float32](0), scalar[float32](-0.4)), want(floats(1, 0.6, 0.2))},
		"Range empty":     {single(0, "Range", "y", nil, scalar[float32](1), scalar[float32](0), scalar[float32](1)), want(floats())},
		"ConstantOfShape": {single(0, "ConstantOfShape", "y", mt.Attrs{"value": mt.Ints(7)}, mt.Ints(2, 1)), want(mt.Of([]int64{7, 7}, 2, 1))},
		"scalar of zero":  {single(0, "ConstantOfShape", "y", nil, mt.Ints()), want(scalar[float32](0))},
		"EyeLike":         {single(0, "EyeLike", "y", mt.Attrs{"k": 1, "dtype": int(tensor.Int64)}, matrix), want(mt.Of([]int64{0, 1, 0, 0, 0, 1}, 2, 3))},
		"EyeLike of bool": {single(0, "EyeLike", "y", mt.Attrs{"k": -1}, mt.Of([]bool{true, false}, 2, 1)), want(mt.Of([]bool{false, true}, 2, 1))},
		"OneHot-9":        {single(9, "OneHot", "y", nil, floats(-1, 1.5), scalar[float32](2), floats(0, 1)), want(mt.Of([]float32{0, 0, 0, 1}, 2, 2))},
		"Compress flat":   {single(0, "Compress", "y", nil, matrix, mt.Of([]bool{false, true, false, true})), want(floats(2, 4))},
		"Compress axis":   {single(0, "Compress", "y", mt.Attrs{"axis": -1}, matrix, mt.Of([]bool{false, true})), want(mt.Of([]float32{2, 5}, 2, 1))},
		"NonZero":         {single(0, "NonZero", "y", nil, mt.Of([]float32{minus0, nan, 0, 3, 0, -1}, 2, 3)), want(mt.Of([]int64{0, 1, 1, 1, 0, 2}, 2, 3))},
		"NonZero of none": {single(0, "NonZero", "y", nil, mt.Of([]string{"", ""})), want(mt.Of([]int64{}, 1, 0))},
		"NonZero scalar":  {single(0, "NonZero", "y", nil, scalar(true)), want(mt.Of([]int64{}, 0, 1))},
		"Unique": {single(0, "Unique", "y,first,inverse,counts", nil, floats(2, nan, 1, 2, nan)),
			want(floats(1, 2, nan), mt.Ints(2, 0, 1), mt.Ints(1, 2, 0, 1, 2), mt.Ints(1, 2, 2))},
		"Unique columns": {single(0, "Unique", "y,,inverse", mt.Attrs{"axis": 1, "sorted": 0}, mt.Of([]string{"b", "b", "b", "z", "a", "z"}, 2, 3)),
			want(mt.Of([]string{"b", "b", "z", "a"}, 2, 2), mt.Ints(0, 1, 0))},
	} {
		t.Run(name, func(t *testing.T) { test.Expect(t, test.want...) })
	}
}

func TestBadOperandsAreRefused(t *testing.T) {
	pair, huge := floats(1, 2), int64(math.MaxInt64)
	for text, c := range map[string]mt.Case{
		"index 2, at position 1":                   single(0, "Gather", "y", nil, matrix, mt.Ints(0, 2)),
		"index -9223372036854775808":               single(0, "Gather", "y", nil, matrix, mt.Ints(math.MinInt64)),
		"index 2, at position 99":                  single(0, "Gather", "y", nil, pair, mt.Ints(append(make([]int64, 99), 2)...)),
		"index -3, at position 99":                 single(0, "GatherElements", "y", nil, pair, mt.Ints(append(make([]int64, 99), -3)...)),
		"index 9223372036854775807, at position 0": single(0, "GatherElements", "y", nil, pair, mt.Ints(huge)),
		"axis of size 0":                           single(0, "Gather", "y", nil, floats(), mt.Ints(0)),
		"index -3":                                 single(0, "GatherElements", "y", nil, pair, mt.Ints(-3)),
		"longer than the data":                     single(0, "GatherElements", "y", nil, matrix, mt.Of(make([]int64, 4), 1, 4)),
		"index 3":                                  single(0, "GatherND", "y", nil, matrix, mt.Ints(1, 3)),
		"too long":                                 single(0, "GatherND", "y", nil, matrix, mt.Ints(0, 0, 0)),
		"index 9223372036854775807":                single(0, "ScatterElements", "y", nil, pair, mt.Ints(huge), floats(1)),
		"must have shape [3]":                      single(0, "ScatterND", "y", nil, matrix, mt.Ints(0), pair),
		"not defined for string":                   single(0, "ScatterND", "y", mt.Attrs{"reduction": "add"}, mt.Of([]string{"a", "b"}), mt.Ints(0), scalar("c")),
		"sample 1 writes":                          single(0, "TensorScatter", "y", mt.Attrs{"axis": 1}, matrix, matrix, mt.Ints(0, 1)),
		"has length 3":                             single(0, "ReverseSequence", "y", nil, matrix, mt.Ints(1, 2, 3)),
		"step on axis 0 is 0":                      single(0, "Slice", "y", nil, pair, mt.Ints(0), mt.Ints(1), nil, mt.Ints(0)),
		"given twice":                              single(0, "Slice", "y", nil, matrix, mt.Ints(0, 0), mt.Ints(1, 1), mt.Ints(1, -1)),
		"equal parts":                              single(13, "Split", "a,b", nil, floats(1, 2, 3)),
		"do not split":                             single(0, "Split", "a,b,c", nil, pair, mt.Ints(huge, huge, 4)),
		"does not join":                            single(0, "Concat", "y", mt.Attrs{"axis": 0}, matrix, pair),
		"cannot be repeated":                       single(0, "Tile", "y", nil, pair, mt.Ints(huge)),
		"do not fit axis 0":                        single(0, "Pad", "y", nil, pair, mt.Ints(huge, huge)),
		"no elements for mode wrap":                single(0, "Pad", "y", mt.Attrs{"mode": "wrap"}, pair, mt.Ints(-2, 1)),
		"delta is 0":                               single(0, "Range", "y", nil, scalar[int64](0), scalar[int64](1), scalar[int64](0)),
		"steps of 1 from 0 to NaN":                 single(0, "Range", "y", nil, scalar[float32](0), scalar(nan), scalar[float32](1)),
		"negative dimension":                       single(0, "ConstantOfShape", "y", nil, mt.Ints(-1)),
		"depth 0":                                  single(0, "OneHot", "y", nil, pair, mt.Ints(0), pair),
		"selects index 2 of 2":                     single(0, "Compress", "y", nil, pair, mt.Of([]bool{true, true, true})),
		"multiple of 4 channels":                   single(0, "DepthToSpace", "y", mt.Attrs{"blocksize": 2}, mt.Of([]float32{1, 2}, 1, 2, 1, 1)),
	} {
		t.Run(text, func(t *testing.T) { c.Refused(t, text) })
	}
}

func TestGatherOfOneConstantIndexIsAView(t *testing.T) {
	c := mt.Case{
		Nodes:  []*graph.Node{mt.Node("Gather", "x,i", "column", mt.Attrs{"axis": 1}), mt.Node("Tile", "column,twice", "y", nil)},
		Inputs: mt.Tensors{"x": matrix}, Weights: mt.Tensors{"i": scalar[int64](-2), "twice": mt.Ints(2)},
	}
	c.Expect(t, floats(2, 5, 2, 5))
	if steps := c.Steps(t); slices.Contains(steps, "Gather") {
		t.Errorf("steps %v", steps)
	}
	c.Weights["i"] = scalar[int64](3)
	c.Refused(t, "index 3")
}

func TestScatterDoesNotOverwriteItsUpdates(t *testing.T) {
	mt.Case{
		Nodes:  []*graph.Node{mt.Node("Concat", "x,x", "a", mt.Attrs{"axis": 0}), mt.Node("ScatterElements", "a,i,a", "b", nil), mt.Node("Concat", "b,x", "y", mt.Attrs{"axis": 0})},
		Inputs: mt.Tensors{"x": floats(1, 2), "i": mt.Ints(1, 2, 3, 0)},
	}.Expect(t, floats(2, 1, 2, 1, 1, 2))
}

func TestChangingShapesOnOneRunner(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	c := mt.Case{
		Nodes: []*graph.Node{
			mt.Node("Pad", "x,pads", "a", mt.Attrs{"mode": "reflect"}),
			mt.Node("Concat", "a,a", "b", mt.Attrs{"axis": 1}),
			mt.Node("Split", "b", "c,d", mt.Attrs{"axis": 1, "num_outputs": 2}),
			mt.Node("Tile", "d,repeats", "e", nil),
			mt.Node("Gather", "e,rows", "f", mt.Attrs{"axis": 2}),
			mt.Node("SpaceToDepth", "f", "g", mt.Attrs{"blocksize": 2}),
			mt.Node("Trilu", "g", "h", nil),
			mt.Node("Slice", "h,zero,one", "update", nil),
			mt.Node("ScatterND", "g,first,update", "i", mt.Attrs{"reduction": "add"}),
			mt.Node("Unique", "i", "j,,inverse", mt.Attrs{"axis": 1}),
			mt.Node("NonZero", "j", "y", nil),
		},
		Weights: mt.Tensors{
			"pads": mt.Ints(0, 0, 1, 2, 0, 0, 1, 3), "repeats": mt.Ints(2, 1, 1, 2), "rows": mt.Ints(0, -1, 2, 1),
			"zero": mt.Ints(0), "one": mt.Ints(1), "first": mt.Of([]int64{0}, 1, 1),
		},
		Outputs: "j,inverse,y",
	}
	inputs := []*tensor.Tensor{mt.Random(rng, 1, 8, 30, 40), mt.Random(rng, 1, 1, 2, 2), mt.Must(mt.Random(rng, 2, 5, 9, 3).Permute(0, 3, 1, 2))}
	c.Inputs = mt.Tensors{"x": inputs[0]}
	r := c.Runner(t)
	run := func(x *tensor.Tensor) {
		if err := r.Bind("x", x); err != nil {
			t.Fatal(err)
		}
		if err := r.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	for _, x := range slices.Concat(inputs, inputs) {
		run(x)
		c.Inputs["x"] = x
		for name, want := range c.Run(t) {
			mt.Close(t, name, mt.Must(r.Output(name)), want.(*tensor.Tensor))
		}
	}
	if allocations := allocs.Count(func() { run(inputs[0]); run(inputs[1]); run(inputs[2]) }); allocations != 0 {
		t.Errorf("%v allocations once warm", allocations)
	}
}
