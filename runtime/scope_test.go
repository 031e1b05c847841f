package runtime_test

import (
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func TestLoopCountsInTheRankThatItsBodyDeclares(t *testing.T) {
	for _, shape := range [][]int{{}, {1}} {
		body := mt.Graph("i,go", "go,i,go")
		body.Inputs[0].Type, body.Inputs[1].Type = graph.TensorType(tensor.Int64, shape...), graph.TensorType(tensor.Bool, shape...)
		shape = append([]int{2}, shape...)
		mt.Case{Nodes: nodes{mt.Node("Loop", "trips,", "counts,flags", mt.Attrs{"body": body})}, Inputs: mt.Tensors{"trips": mt.Of([]int64{2})}}.
			Expect(t, mt.Of([]int64{0, 1}, shape...), mt.Of([]bool{true, true}, shape...))
	}
}

// call runs a model whose only node calls a function with x = [-4, 4].
func call(t *testing.T, f *graph.Function, attrs mt.Attrs) (tensor.Value, error) {
	c := mt.Case{Inputs: mt.Tensors{"x": floats(-4, 4)}, Nodes: nodes{mt.Node("local.F", "x", "y", attrs)}}
	model := c.Model()
	f.Domain, f.Name, f.Outputs = "local", "F", []string{"out"}
	model.Functions = append(model.Functions, f)
	s, err := session.New(model)
	if err != nil {
		return nil, err
	}
	out, err := s.Run(t.Context(), c.Values())
	return out["y"], err
}

func constant(name string, value *tensor.Tensor) *graph.Node {
	return mt.Node("Constant", "", name, mt.Attrs{"value": value})
}

func branches(then, otherwise any) *graph.Node {
	return mt.Node("If", "yes", "out", mt.Attrs{"then_branch": then, "else_branch": otherwise})
}

var yes = constant("yes", mt.Of([]bool{true}))

func TestASubgraphSeesAnOmittedInputUnlessItHasItsOwn(t *testing.T) {
	omitting := mt.Graph("", "c", mt.Node("Clip", "in,,high", "c", nil))
	shadowing := mt.Graph("", "c", constant("high", mt.Of([]float32{1})), mt.Node("Clip", "in,,high", "c", nil))
	y, err := call(t, &graph.Function{Inputs: []string{"in", "high"}, Nodes: nodes{yes, branches(shadowing, omitting)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	mt.Close(t, "shadowed", y, floats(-4, 1))
	y = mt.Must(call(t, &graph.Function{Inputs: []string{"in", "high"}, Nodes: nodes{yes, branches(omitting, shadowing)}}, nil))
	mt.Close(t, "omitted", y, floats(-4, 4))
}

func TestASubgraphPassedToAFunctionDoesNotReadItsNames(t *testing.T) {
	f := &graph.Function{Inputs: []string{"in"}, Attributes: mt.Attrs{"side": nil},
		Nodes: nodes{yes, mt.Node("Neg", "in", "x", nil), branches(graph.Reference("side"), graph.Reference("side"))}}
	y, err := call(t, f, mt.Attrs{"side": mt.Graph("", "same", mt.Node("Identity", "x", "same", nil))})
	if err == nil || !strings.Contains(err.Error(), `reads "x"`) {
		t.Errorf("got %v, %v", y, err)
	}
	mt.Close(t, "closed", mt.Must(call(t, f, mt.Attrs{"side": mt.Graph("", "c", constant("c", floats(7)))})), floats(7))
}

func TestADefaultSubgraphIsCheckedToo(t *testing.T) {
	f := &graph.Function{Inputs: []string{"in"}, Attributes: mt.Attrs{"side": mt.Graph("", "c", mt.Node("Unheard", "", "c", nil))},
		Nodes: nodes{yes, branches(graph.Reference("side"), graph.Reference("side"))}}
	if _, err := call(t, f, nil); err == nil || !strings.Contains(err.Error(), "Unheard") {
		t.Errorf("got %v", err)
	}
}

func TestANilFunctionIsRefused(t *testing.T) {
	if _, err := session.New(&graph.Model{Graph: &graph.Graph{}, Functions: []*graph.Function{nil}}); err == nil {
		t.Error("it was accepted")
	}
}
