package runtime_test

import (
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

type nodes = []*graph.Node

func floats(values ...float32) *tensor.Tensor { return mt.Of(values, len(values)) }

func TestABranchThatIsNotTakenCannotFail(t *testing.T) {
	branches := mt.Attrs{
		"then_branch": mt.Graph("", "a", mt.Node("Mul", "x,w", "a", nil)),
		"else_branch": mt.Graph("", "b", mt.Node("Reshape", "w,wrong", "b", nil)),
	}
	c := mt.Case{Nodes: nodes{mt.Node("If", "flag", "y", branches)},
		Inputs:  mt.Tensors{"x": floats(1, 2), "flag": mt.Of([]bool{true})},
		Weights: mt.Tensors{"w": floats(3, 4), "wrong": mt.Ints(5)}}
	c.Expect(t, floats(3, 8))
	c.Inputs["flag"] = mt.Of([]bool{false})
	c.Refused(t, "cannot reshape [2] to [5]")
	c.Inputs["flag"] = mt.Of([]bool{true, true})
	c.Refused(t, "must have one element")

	delete(c.Inputs, "flag")
	c.Weights["flag"] = mt.Of([]bool{true})
	c.Expect(t, floats(3, 8))
	if steps := c.Steps(t); len(steps) != 1 || steps[0] == "If" {
		t.Errorf("a constant condition leaves the steps %v", steps)
	}
}

func TestLoopSwapsAndCollects(t *testing.T) {
	body := mt.Graph("i,go,a,b", "more,b,sum,a", mt.Node("Add", "a,b", "sum", nil), mt.Node("Less", "sum,limit", "more", nil))
	body.Outputs[3].Type = graph.TensorType(tensor.Float32, 1)
	c := mt.Case{Nodes: nodes{mt.Node("Loop", "trips,yes,zero,one", "a9,b9,all", mt.Attrs{"body": body})},
		Inputs:  mt.Tensors{"trips": mt.Of([]int64{100}), "zero": floats(0), "one": floats(1), "limit": floats(10)},
		Weights: mt.Tensors{"yes": mt.Of([]bool{true})}}
	c.Expect(t, floats(8), floats(13), mt.Of([]float32{0, 1, 1, 2, 3, 5}, 6, 1))
	c.Inputs["trips"] = mt.Of([]int64{0})
	c.Expect(t, floats(0), floats(1), mt.Of([]float32{}, 0, 1))
}

func TestLoopRefusesToCollectChangingShapes(t *testing.T) {
	body := mt.Graph("i,go,v", "go,longer,v", mt.Node("Concat", "v,v", "longer", mt.Attrs{"axis": 0}))
	mt.Case{Nodes: nodes{mt.Node("Loop", "trips,,x", "y,all", mt.Attrs{"body": body})},
		Inputs: mt.Tensors{"trips": mt.Of([]int64{2}), "x": floats(1)}}.Refused(t, "iteration 1 makes float32[2]")
}

func runningSum() *graph.Graph { return mt.Graph("s,e", "t,t", mt.Node("Add", "s,e", "t", nil)) }

func TestScanAlongAnyAxisInEitherDirection(t *testing.T) {
	attrs := mt.Attrs{"body": runningSum(), "num_scan_inputs": 1, "scan_input_axes": []int{-1}, "scan_input_directions": []int{1},
		"scan_output_axes": []int{1}, "scan_output_directions": []int{1}}
	mt.Case{Nodes: nodes{mt.Node("Scan", "start,x", "end,all", attrs)},
		Inputs: mt.Tensors{"start": floats(0, 100), "x": mt.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3)},
	}.Expect(t, floats(6, 115), mt.Of([]float32{6, 5, 3, 115, 111, 106}, 2, 3))
}

func TestBatchedScanPadsShortSequences(t *testing.T) {
	mt.Case{Opset: 8, Nodes: nodes{mt.Node("Scan", "lengths,start,x", "end,all", mt.Attrs{"body": runningSum(), "num_scan_inputs": 1})},
		Inputs: mt.Tensors{"lengths": mt.Ints(3, 1), "start": floats(0, 10), "x": mt.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3)},
	}.Expect(t, floats(6, 14), mt.Of([]float32{1, 3, 6, 14, 0, 0}, 2, 3))
}

func TestFunctionsTakeDefaultsAndOmittedInputs(t *testing.T) {
	model := mt.Case{Inputs: mt.Tensors{"x": floats(0)}, Weights: mt.Tensors{"top": mt.Of([]float32{1})}, Outputs: "y,z", Nodes: nodes{
		mt.Node("local.Bend", "x", "y", nil), mt.Node("local.Bend", "x,top", "z", mt.Attrs{"slope": 0.25})}}.Model()
	bend := &graph.Function{Domain: "local", Name: "Bend", Inputs: []string{"in", "high"}, Outputs: []string{"out"},
		Attributes: mt.Attrs{"slope": float32(0.5)},
		Nodes:      nodes{mt.Node("LeakyRelu", "in", "t", mt.Attrs{"alpha": graph.Reference("slope")}), mt.Node("Clip", "t,,high", "out", nil)}}
	model.Functions = append(model.Functions, bend)
	out := mt.Must(mt.Must(session.New(model)).Run(t.Context(), session.Values{"x": floats(-4, 4)}))
	mt.Close(t, "y", out["y"], floats(-2, 4))
	mt.Close(t, "z", out["z"], floats(-1, 1))

	bend.Nodes = nodes{mt.Node("local.Bend", "in", "out", nil)}
	if _, err := session.New(model); err == nil {
		t.Error("a function that calls itself was accepted")
	}
}
