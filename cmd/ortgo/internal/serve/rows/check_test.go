package rows

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	m "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func check(t *testing.T, model *graph.Model) error {
	s, err := session.New(model)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	run := func(ctx context.Context, inputs []*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
		values, err := s.Run(ctx, session.Values{s.Inputs()[0].Name: inputs[0]})
		for _, value := range values {
			outputs = append(outputs, value.(*tensor.Tensor))
		}
		return outputs, err
	}
	return Check(t.Context(), Subject{Model: model, Inputs: s.Inputs(), Run: run, MaxRows: 8})
}

// modelOf takes x, which is float32[? 16], and gives the last node's output.
func modelOf(nodes ...*graph.Node) *graph.Model {
	model := m.Case{Opset: 17, Nodes: nodes, Weights: m.Tensors{
		"w": m.Random(rand.New(rand.NewPCG(1, 2)), 16, 16), "tiny": m.Of([]float32{1e-6}), "big": m.Of([]float32{100}),
		"axis0": m.Ints(0), "axis1": m.Ints(1), "zero": m.Of([]int64{0}), "one": m.Of([]int64{1}), "six": m.Of([]int64{6}),
		"two": m.Of([]int64{2}), "shift": m.Ints(1, 0, -1, 0), "column": m.Ints(-1, 1), "flat": m.Ints(-1),
		"table": m.Of([]float32{1, 1, 1, 1, 1, 2, 1, 1, 1}), "sixteen": m.Of([]int64{16}), "ones": m.Of(slices.Repeat([]float32{1}, 16)),
		"back": m.Ints(-1), "far": m.Ints(-1000), "fourths": m.Ints(-1, 4), "rows": m.Ints(-1, 16),
	}}.Model()
	model.Graph.Inputs = []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, graph.Dynamic, 16)}}
	return model
}

func TestCheck(t *testing.T) {
	n, toFloat, toInt := m.Node, m.Attrs{"to": int(tensor.Float32)}, m.Attrs{"to": int(tensor.Int64)}
	rowCount := []*graph.Node{n("Shape", "x", "shape", nil), n("Gather", "shape,zero", "count", nil)}
	counting := func(nodes ...*graph.Node) []*graph.Node { return append(slices.Clone(rowCount), nodes...) }
	// No made-up row is above 100, so "rare" is all zeros in a trial, and so is "mixed".
	rarely := func(nodes ...*graph.Node) []*graph.Node {
		return slices.Concat([]*graph.Node{n("Sub", "x,big", "d", nil), n("Relu", "d", "rare", nil)}, nodes, []*graph.Node{n("Add", "x,mixed", "y", nil)})
	}
	// The first element of each row is at 16 times its number.
	gathering := func(step string) []*graph.Node {
		return counting(n("Range", "zero,count,one", "r", nil), n("Mul", "r,"+step, "i", nil), n("Reshape", "x,column", "c", nil), n("Gather", "c,i", "y", nil))
	}
	first := m.Attrs{"axis": int64(0)}
	branch := m.Graph("", "b", n("Identity", "x", "b", nil))
	for name, c := range map[string]struct {
		nodes []*graph.Node
		want  string
	}{
		"a dense layer": {[]*graph.Node{n("MatMul", "x,w", "h", nil), n("Softmax", "h", "y", nil)}, ""},
		"rows in another axis, and back": {[]*graph.Node{
			n("Transpose", "x", "t", nil), n("MatMul", "w,t", "h", nil), n("Softmax", "h", "s", m.Attrs{"axis": int64(0)}), n("Transpose", "s", "y", nil),
		}, ""},
		"rows merged with an axis": {[]*graph.Node{n("Reshape", "x,fourths", "f", nil), n("Softmax", "f", "s", nil), n("Reshape", "s,rows", "y", nil)}, ""},
		"a shape from the input":   {[]*graph.Node{n("Shape", "x", "s", nil), n("Expand", "big,s", "e", nil), n("Add", "x,e", "y", nil)}, ""},
		"indices within a row": {[]*graph.Node{
			n("ArgMax", "x", "i", m.Attrs{"axis": int64(1)}), n("GatherElements", "x,i", "y", m.Attrs{"axis": int64(-1)}),
		}, ""},
		"a sequence":                    {[]*graph.Node{n("SplitToSequence", "x", "s", m.Attrs{"axis": int64(1)}), n("SequenceAt", "s,one", "y", nil)}, ""},
		"indices from the row's number": {gathering("sixteen"), ""},
		"coordinates from the row's number": {counting(
			n("Range", "zero,count,one", "r", nil), n("Reshape", "r,column", "i", nil), n("Shape", "i", "s", nil), n("Expand", "two,s", "j", nil),
			n("Concat", "i,j", "both", m.Attrs{"axis": int64(1)}), n("GatherND", "x,both", "y", nil),
		), ""},
		"a sum within a row":          {[]*graph.Node{n("Einsum", "x,w", "y", m.Attrs{"equation": "...i,ij->...j"})}, ""},
		"reversed columns":            {[]*graph.Node{n("Slice", "x,back,far,axis1,back", "y", nil)}, ""},
		"the number of columns":       {counting(n("Gather", "shape,one", "c", nil), n("Cast", "c", "f", toFloat), n("Div", "x,f", "y", nil)), ""},
		"mixing that no output needs": {[]*graph.Node{n("ReduceMax", "x", "unused", nil), n("Relu", "x", "y", nil)}, ""},

		"dynamic quantisation": {[]*graph.Node{
			n("DynamicQuantizeLinear", "x", "q,scale,z", nil), n("DequantizeLinear", "q,scale,z", "y", nil),
		}, "(DynamicQuantizeLinear) quantises all rows"},
		"a maximum that only an outlier would show": {[]*graph.Node{
			n("ReduceMax", "x", "top", nil), n("Max", "top,big", "bound", nil), n("Div", "x,bound", "y", nil),
		}, "(ReduceMax) mixes rows"},
		"mixing that is smaller than rounding": {[]*graph.Node{
			n("Softmax", "x", "s", m.Attrs{"axis": int64(0)}), n("Mul", "s,tiny", "small", nil), n("Add", "x,small", "y", nil),
		}, "(Softmax) mixes rows"},
		"a running sum": {[]*graph.Node{n("CumSum", "x,zero", "y", nil)}, "(CumSum) mixes rows"},
		"pairs of rows": {[]*graph.Node{n("Gemm", "x,x", "pairs", m.Attrs{"transB": int64(1)}), n("MatMul", "pairs,x", "y", nil)}, "(Gemm) mixes rows"},
		"indices across rows": {[]*graph.Node{
			n("Cast", "x", "i", toInt), n("GatherElements", "x,i", "y", m.Attrs{"axis": int64(0)}),
		}, "(GatherElements) mixes rows"},
		"reversed rows":  {[]*graph.Node{n("Slice", "x,back,far,axis0,back", "y", nil)}, "(Slice) mixes rows"},
		"rows elsewhere": {[]*graph.Node{n("Transpose", "x", "y", nil)}, "whose first axis does not count the rows"},
		"the number of rows": {counting(
			n("Max", "count,six", "large", nil), n("Cast", "large", "f", toFloat), n("Div", "x,f", "y", nil),
		), "depends on the number of rows"},
		"one number of rows":             {counting(n("Equal", "count,six", "e", nil), n("Where", "e,big,x", "y", nil)), "depends on the number of rows"},
		"a table for the number of rows": {counting(n("Gather", "table,count", "f", nil), n("Mul", "x,f", "y", nil)), "depends on the number of rows"},
		"indices into the first row":     {gathering("two"), "(Gather) takes"},
		"a running sum of rare values":   {rarely(n("CumSum", "rare,zero", "mixed", nil)), "(CumSum) mixes rows"},
		"rare values in reverse":         {rarely(n("Slice", "rare,back,far,axis0,back", "mixed", nil)), "(Slice) mixes rows"},
		"rare values, shifted":           {rarely(n("Pad", "rare,shift", "mixed", nil)), "(Pad) mixes rows"},
		"rare values, normalised":        {rarely(n("LpNormalization", "rare", "mixed", first)), "(LpNormalization) mixes rows"},
		"rare values, by their place":    {rarely(n("Trilu", "rare", "mixed", nil)), "(Trilu) mixes rows"},
		"rare values, summed":            {rarely(n("Einsum", "rare,x", "mixed", m.Attrs{"equation": "ij,kj->kj"})), "(Einsum) mixes rows"},
		"rare values, reordered":         {rarely(n("Transpose", "rare", "t", nil), n("Reshape", "t,rows", "mixed", nil)), "(Reshape) mixes rows"},
		"rows that take turns unlike": {[]*graph.Node{
			n("Transpose", "x", "t", nil), n("Reshape", "t,flat", "a", nil), n("Reshape", "x,flat", "b", nil), n("Max", "a,b", "c", nil), n("Reshape", "c,rows", "y", nil),
		}, "(Max) mixes rows"},
		"statistics of the batch": {[]*graph.Node{
			n("BatchNormalization", "x,ones,ones,ones,ones", "y,mean,variance", m.Attrs{"training_mode": int64(1)}), n("Relu", "y", "z", nil),
		}, "(BatchNormalization) mixes rows"},
		"noise for each row":    {[]*graph.Node{n("RandomUniformLike", "x", "y", nil)}, "(RandomUniformLike) is not known"},
		"noise for the batch":   {[]*graph.Node{n("RandomUniform", "", "r", m.Attrs{"shape": []int64{16}}), n("Add", "x,r", "y", nil)}, "is not the same"},
		"a shape from the data": {[]*graph.Node{n("NonZero", "x", "y", nil)}, "(NonZero) is not known"},
		"a branch": {counting(
			n("Equal", "count,one", "alone", nil), n("If", "alone", "y", m.Attrs{"then_branch": branch, "else_branch": branch}),
		), "(If) has a body of its own"},
	} {
		if err := check(t, modelOf(c.nodes...)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestCheckNeedsAnOpenFirstAxis(t *testing.T) {
	model := modelOf(m.Node("Relu", "x", "y", nil))
	model.Graph.Inputs[0].Type.Dims[0].Size = 1
	if err := check(t, model); err == nil || !strings.Contains(err.Error(), `input "x" is float32[1 16]`) {
		t.Errorf("got %v", err)
	}
}

func TestCheckPassesAConvolutionalNetwork(t *testing.T) {
	if err := check(t, m.Must(models.Decode(models.Demo()))); err != nil {
		t.Error(err)
	}
}

func TestCheckWidensOpenAxes(t *testing.T) {
	model := modelOf(m.Node("Shape", "x", "s", nil), m.Node("Transpose", "x", "t", nil), m.Node("Reshape", "t,s", "y", nil))
	model.Graph.Inputs[0].Type.Dims[1].Size = graph.Dynamic
	if err := check(t, model); err == nil || !strings.Contains(err.Error(), "(Reshape) mixes rows") {
		t.Errorf("got %v", err)
	}
}

func TestCheckSeesThroughAMaskThatIsAllOnes(t *testing.T) {
	model := modelOf(m.Node("Cast", "mask", "f", m.Attrs{"to": int(tensor.Float32)}), m.Node("Slice", "f,back,far,axis0,back", "y", nil))
	model.Graph.Inputs[0] = graph.ValueInfo{Name: "mask", Type: graph.TensorType(tensor.Int64, graph.Dynamic, 16)}
	if err := check(t, model); err == nil || !strings.Contains(err.Error(), "(Slice) mixes rows") {
		t.Errorf("got %v", err)
	}
}
