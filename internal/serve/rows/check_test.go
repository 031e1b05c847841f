package rows

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	m "github.com/ortgo/ortgo/internal/modeltest"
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
		"back": m.Ints(-1), "far": m.Ints(-1000), "fourths": m.Ints(-1, 4), "rows": m.Ints(-1, 16),
	}}.Model()
	model.Graph.Inputs = []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, graph.Dynamic, 16)}}
	return model
}

func TestCheck(t *testing.T) {
	n, toFloat, toInt := m.Node, m.Attrs{"to": int(tensor.Float32)}, m.Attrs{"to": int(tensor.Int64)}
	rowCount := []*graph.Node{n("Shape", "x", "shape", nil), n("Gather", "shape,zero", "count", nil)}
	branch := m.Graph("", "b", n("Identity", "x", "b", nil))
	for name, c := range map[string]struct {
		nodes []*graph.Node
		want  string
	}{
		"a dense layer": {[]*graph.Node{n("MatMul", "x,w", "h", nil), n("Softmax", "h", "y", nil)}, ""},
		"rows in another axis, and back": {[]*graph.Node{
			n("Transpose", "x", "t", nil), n("MatMul", "w,t", "h", nil), n("Softmax", "h", "s", m.Attrs{"axis": 0}), n("Transpose", "s", "y", nil),
		}, ""},
		"rows merged with an axis": {[]*graph.Node{n("Reshape", "x,fourths", "f", nil), n("Softmax", "f", "s", nil), n("Reshape", "s,rows", "y", nil)}, ""},
		"a shape from the input":   {[]*graph.Node{n("Shape", "x", "s", nil), n("Expand", "big,s", "e", nil), n("Add", "x,e", "y", nil)}, ""},
		"indices within a row": {[]*graph.Node{
			n("ArgMax", "x", "i", m.Attrs{"axis": 1}), n("GatherElements", "x,i", "y", m.Attrs{"axis": int64(-1)}),
		}, ""},
		"a sequence":                  {[]*graph.Node{n("SplitToSequence", "x", "s", m.Attrs{"axis": 1}), n("SequenceAt", "s,one", "y", nil)}, ""},
		"mixing that no output needs": {[]*graph.Node{n("ReduceMax", "x", "unused", nil), n("Relu", "x", "y", nil)}, ""},

		"dynamic quantisation": {[]*graph.Node{
			n("DynamicQuantizeLinear", "x", "q,scale,z", nil), n("DequantizeLinear", "q,scale,z", "y", nil),
		}, "(DynamicQuantizeLinear) quantises all rows"},
		"a maximum that only an outlier would show": {[]*graph.Node{
			n("ReduceMax", "x", "top", nil), n("Max", "top,big", "bound", nil), n("Div", "x,bound", "y", nil),
		}, "(ReduceMax) mixes rows"},
		"mixing that is smaller than rounding": {[]*graph.Node{
			n("Softmax", "x", "s", m.Attrs{"axis": 0}), n("Mul", "s,tiny", "small", nil), n("Add", "x,small", "y", nil),
		}, "(Softmax) mixes rows"},
		"a running sum": {[]*graph.Node{n("CumSum", "x,zero", "y", nil)}, "(CumSum) mixes rows"},
		"pairs of rows": {[]*graph.Node{n("Gemm", "x,x", "pairs", m.Attrs{"transB": 1}), n("MatMul", "pairs,x", "y", nil)}, "(Gemm) mixes rows"},
		"indices across rows": {[]*graph.Node{
			n("Cast", "x", "i", toInt), n("GatherElements", "x,i", "y", m.Attrs{"axis": 0}),
		}, "can reach into another"},
		"reversed rows":  {[]*graph.Node{n("Slice", "x,back,far,axis0,back", "y", nil)}, "is not the same for row 0 of 3"},
		"rows elsewhere": {[]*graph.Node{n("Transpose", "x", "y", nil)}, "whose first axis does not count them"},
		"the number of rows": {append(rowCount[:2:2],
			n("Max", "count,six", "large", nil), n("Cast", "large", "f", toFloat), n("Div", "x,f", "y", nil),
		), "is not the same for row 0 of 8"},
		"a shape from the data": {[]*graph.Node{n("NonZero", "x", "y", nil)}, "(NonZero) gives a shape"},
		"a branch": {append(rowCount[:2:2],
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
