package session_test

import (
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// withInput adds an input that is not a tensor.
func withInput(c mt.Case, name string, t graph.Type) *graph.Model {
	model := c.Model()
	model.Graph.Inputs = append(model.Graph.Inputs, graph.ValueInfo{Name: name, Type: t})
	return model
}

var optionalFloats = graph.Type{Kind: graph.OptionalKind, Elem: &graph.Type{DType: tensor.Float32}}

func TestAMovedStateKeepsItsLayout(t *testing.T) {
	c := mt.Case{Inputs: mt.Tensors{"past": mt.Of([]float32{1, 2}, 2, 1), "new": mt.Of([]float32{3, 4}, 2, 1)},
		Nodes: nodes{mt.Node("Concat", "past,new", "present", mt.Attrs{"axis": 1})}}
	r := c.Runner(t, session.WithState("present", "past"))
	kept := mt.Must(r.Output("present")).(*tensor.Tensor).Move()
	succeed(t, r.Bind("past", mt.Of(make([]float32, 100), 2, 50)), r.Run(t.Context()))
	mt.Close(t, "kept", kept, mt.Of([]float32{1, 3, 2, 4}, 2, 2))
}

func TestAnOutputCanFeedTheNextRunInsideAContainer(t *testing.T) {
	c := mt.Case{Inputs: mt.Tensors{"x": floats(1, 2)}, Outputs: "y,same",
		Nodes: nodes{mt.Node("Identity", "last", "same", nil), mt.Node("Neg", "x", "y", nil)}}
	r := mt.Must(open(t, withInput(c, "last", optionalFloats)).NewRunner())
	succeed(t, r.Bind("x", floats(1, 2)), r.Bind("last", tensor.Optional{}), r.Run(t.Context()))
	succeed(t, r.Bind("x", floats(3, 4)), r.Bind("last", mt.Must(r.Output("y"))), r.Run(t.Context()))
	mt.Close(t, "same", mt.Must(r.Output("same")).(tensor.Optional).Value, floats(-1, -2))
}

func TestAnOptionalInputMayBeLeftOut(t *testing.T) {
	s := open(t, withInput(mt.Case{Nodes: nodes{mt.Node("OptionalHasElement", "maybe", "has", nil)}}, "maybe", optionalFloats))
	for _, inputs := range []session.Values{{"maybe": floats(1)}, {}, {"maybe": nil}} {
		out, err := s.Run(t.Context(), inputs)
		succeed(t, err)
		mt.Close(t, "has", out["has"], mt.Of([]bool{inputs["maybe"] != nil}))
	}
}

func TestAReturnedMapIsNotTheInput(t *testing.T) {
	scores := graph.Type{Kind: graph.MapKind, DType: tensor.Int64, Elem: &graph.Type{DType: tensor.Float32}}
	s := open(t, withInput(mt.Case{Nodes: nodes{mt.Node("Identity", "m", "same", nil)}}, "m", graph.Type{Kind: graph.SequenceKind, Elem: &scores}))
	given := tensor.Map[int64, float32]{1: 2}
	out := mt.Must(s.Run(t.Context(), session.Values{"m": tensor.Sequence{given}}))
	clear(given)
	if out["same"].(tensor.Sequence)[0].(tensor.Map[int64, float32])[1] != 2 {
		t.Errorf("got %v", out)
	}
}

func TestOneViewCannotHoldTwoOutputs(t *testing.T) {
	c := mt.Case{Inputs: mt.Tensors{"x": floats(1, 2)}, Outputs: "y,z", Nodes: nodes{mt.Node("Neg", "x", "y", nil), mt.Node("Abs", "x", "z", nil)}}
	r, memory := c.Runner(t), floats(0, 0, 0, 0, 0)
	from := func(start int) *tensor.Tensor { return mt.Must(memory.Slice(0, start, start+3, 2)) }
	succeed(t, r.Bind("y", from(0)), r.Bind("z", from(1)), r.Run(t.Context()))
	mt.Close(t, "both", memory, floats(-1, 1, -2, 2, 0))
	for _, start := range []int{0, 2} {
		succeed(t, r.Bind("z", from(start)))
		mentions(t, r.Run(t.Context()), "overlaps that of output")
	}
}

func TestChangingTheModelLeavesTheSessionAlone(t *testing.T) {
	words := []string{"the"}
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Of([]string{"the", "cat"})},
		Nodes: nodes{mt.Node("StringNormalizer", "x", "y", mt.Attrs{"stopwords": words, "is_case_sensitive": 1})}}
	model := c.Model()
	s := open(t, model)
	words[0], model.Graph.Inputs[0].Type.Dims[0].Size = "cat", 7
	out, err := s.Run(t.Context(), c.Values())
	succeed(t, err)
	mt.Close(t, "y", out["y"], mt.Of([]string{"cat"}, 1))
}

func TestAHighRankCostsNoAllocation(t *testing.T) {
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Of([]float32{1, 2}, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)}, Nodes: nodes{mt.Node("Neg", "x", "y", nil)}}
	r, ctx := c.Runner(t), t.Context()
	if count := allocs.Count(func() { succeed(t, r.Run(ctx)) }); count != 0 {
		t.Errorf("%d allocations", count)
	}
}

func TestWhatFailedToOpenCanBeClosed(t *testing.T) {
	s, err := session.New(scaling(), session.WithProviders(nil))
	mentions(t, err, "provider 0 is nil")
	r, err := new(session.Session).NewRunner()
	mentions(t, err, "closed")
	succeed(t, s.Close(), r.Close())
}
