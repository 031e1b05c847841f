package lower_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func modelOf(nodes ...*graph.Node) *graph.Model {
	return mt.Case{Opset: 17, Inputs: mt.Tensors{"x": mt.Of([]float32{1, 2})}, Nodes: nodes}.Model()
}

func lowered(model *graph.Model) (*ir.Graph, error) {
	limits := mt.Must(graph.Limits{Depth: 4, Rank: 4}.WithDefaults())
	return lower.Model(model, lower.Options{Limits: limits, Budget: limit.NewBudget("LoadBytes", limits.LoadBytes)})
}

func operators(g *ir.Graph) (ops []string) {
	for _, n := range g.Nodes {
		ops = append(ops, n.Op)
	}
	return ops
}

// leaky is a function that passes its attribute "slope" on.
func leaky() *graph.Function {
	return &graph.Function{
		Domain: "local", Name: "F", Inputs: []string{"in"}, Outputs: []string{"out"}, Attributes: mt.Attrs{"slope": float32(0.25)},
		Nodes: []*graph.Node{mt.Node("LeakyRelu", "in", "out", mt.Attrs{"alpha": graph.Reference("slope")})},
	}
}

func TestFunctionsAreInlinedWithEachCallsAttributes(t *testing.T) {
	model := modelOf(mt.Node("Neg", "x", "unused", nil), mt.Node("local.F", "x", "h", nil), mt.Node("local.F", "h", "y", mt.Attrs{"slope": float32(2)}))
	model.Functions = []*graph.Function{leaky()}
	g := mt.Must(lowered(model))
	if len(g.Nodes) != 2 || g.Nodes[0].Float("alpha") != 0.25 || g.Nodes[1].Float("alpha") != 2 {
		t.Errorf("got %v", operators(g))
	}
}

func TestEveryBranchCapturesWhatAnyReads(t *testing.T) {
	g := mt.Must(lowered(modelOf(mt.Node("IsNaN", "x", "flag", nil), mt.Node("Neg", "x", "z", nil), mt.Node("If", "flag", "y", mt.Attrs{
		"then_branch": mt.Graph("", "a", mt.Node("Abs", "x", "a", nil)), "else_branch": mt.Graph("", "b", mt.Node("Abs", "z", "b", nil)),
	}))))
	n := g.Outputs[0].Producer
	if n.Captures != 2 || len(n.Body("then_branch").Inputs) != 2 || len(n.Body("else_branch").Inputs) != 2 {
		t.Errorf("the node captures %d values", n.Captures)
	}
}

func TestHalvesStayWideBetweenKernels(t *testing.T) {
	model := modelOf(mt.Node("Exp", "x", "a", nil), mt.Node("Transpose", "a", "b", nil), mt.Node("Log", "b", "y", nil))
	model.Graph.Inputs[0].Type.DType = tensor.Float16
	g := mt.Must(lowered(model))
	err := lower.Widen(g, func(n *ir.Node, dtype tensor.DType) tensor.DType {
		if n.Op == "Transpose" {
			return dtype
		}
		return tensor.Float32
	})
	if want := []string{"Cast", "Exp", "Transpose", "Log", "Cast"}; err != nil || !slices.Equal(operators(g), want) || g.Outputs[0].DType() != tensor.Float16 {
		t.Errorf("got %v, %v", operators(g), err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	call := func(inputs string, attrs mt.Attrs) func(*graph.Model) {
		return func(m *graph.Model) {
			m.Functions, m.Opsets["local"], m.Graph.Nodes[0] = []*graph.Function{leaky()}, 1, mt.Node("local.F", inputs, "y", attrs)
		}
	}
	attribute := func(value any) func(*graph.Model) {
		return func(m *graph.Model) { m.Graph.Nodes[0].Attributes = mt.Attrs{"alpha": value} }
	}
	input := func(t graph.Type) func(*graph.Model) { return func(m *graph.Model) { m.Graph.Inputs[0].Type = t } }
	circle, deep := &graph.Type{Kind: graph.SequenceKind}, graph.Type{DType: tensor.Float32}
	circle.Elem = circle
	for range 6 {
		deep = graph.Type{Kind: graph.SequenceKind, Elem: new(deep)}
	}
	for want, spoil := range map[string]func(*graph.Model){
		"the model has no graph":                  func(m *graph.Model) { m.Graph = nil },
		"is defined twice":                        func(m *graph.Model) { m.Functions = []*graph.Function{leaky(), leaky()} },
		`output "y" is declared as int64`:         func(m *graph.Model) { m.Graph.Outputs[0].Type.DType = tensor.Int64 },
		`initializer "w"`:                         func(m *graph.Model) { m.Graph.Initializers = mt.Tensors{"w": new(tensor.Tensor)} },
		"it has 2 inputs, but the function has 1": call("x,x", nil),
		`the function has no attribute "other"`:   call("x", mt.Attrs{"other": 1}),
		"outside a function":                      attribute(graph.Reference("slope")),
		"the subgraph is nil":                     attribute((*graph.Graph)(nil)),
		`"alpha": its type contains itself`:       attribute(*circle),
		"nested too deep":                         input(deep),
		"the unknown kind 9":                      input(graph.Type{Kind: 9}),
		"a negative dimension":                    input(graph.Type{DType: tensor.Float32, Ranked: true, Dims: []graph.Dim{{Size: -2}}}),
		"has too many elements":                   input(graph.TensorType(tensor.Float32, 1<<30, 1<<30, 1<<30)),
		"the limit Rank is 4":                     input(graph.TensorType(tensor.Float32, 1, 1, 1, 1, 1)),
		`input "x" has the type`:                  input(graph.Type{}),
	} {
		model := modelOf(mt.Node("LeakyRelu", "x", "y", nil))
		spoil(model)
		if _, err := lowered(model); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestEveryUnsupportedOperatorIsListedWithItsReason(t *testing.T) {
	model := modelOf(mt.Node("Unheard", "x", "a", nil), mt.Node("Gelu", "a", "b", nil), mt.Node("vendor.Op", "b", "y", nil))
	_, err := lowered(model)
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("got %v", err)
	}
	for i, reason := range []string{"has no such operator", "needs a later opset", "session.WithOperators"} {
		n := model.Graph.Nodes[i]
		if got := lower.Explain(n, model.Opsets); !strings.Contains(got, reason) || !strings.Contains(err.Error(), n.Op) {
			t.Errorf("%v: the reason is %q, and the error %v", n, got, err)
		}
	}
}
