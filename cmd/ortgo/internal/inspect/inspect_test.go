package inspect

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	ot "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func describe(t *testing.T, m *graph.Model, options ...session.Option) (*Report, *session.Session) {
	t.Helper()
	r := &Report{Model: "m.onnx"}
	s := r.describe(m, new(problems), options)
	t.Cleanup(func() { s.Close() })
	return r, s
}

func open(t *testing.T, file []byte, limits graph.Limits) (*Report, error) {
	t.Helper()
	r, s, err := Open(filepath.Join(ot.Write(t, map[string][]byte{"m.onnx": file}), "m.onnx"), limits)
	return r, errors.Join(err, s.Close())
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

func TestDemo(t *testing.T) {
	r := mt.Must(open(t, models.Demo(), graph.Limits{}))
	equal(t, "inputs", r.Inputs, []Value{{"image", "float32[batch 1 8 8]", "float32", []any{"batch", 1, 8, 8}}})
	equal(t, "parameters", r.Parameters.Amount, Amount{8, 9258, 4 * 9258})
	equal(t, "header", []any{r.Loads, r.Producer, r.IRVersion, r.Opsets}, []any{true, "ortgo", 8, map[string]int{"ai.onnx": 17}})
	var named []string
	for _, step := range r.Steps {
		for _, n := range step.Of {
			named = append(named, n.Name)
		}
	}
	equal(t, "the steps' nodes", strings.Join(named, " "), "conv0 relu1 maxpool2 conv3 relu4 maxpool5 flatten6 gemm7 relu8 gemm9 softmax")
}

func TestEveryNodeHasAFate(t *testing.T) {
	x := mt.Of([]float32{1, 2, 3, 4}, 2, 2)
	m := mt.Case{Inputs: mt.Tensors{"x": x}, Weights: mt.Tensors{"w": x, "b": mt.Of([]float32{1, 2})}, Nodes: []*graph.Node{
		mt.Node("Neg", "w", "folded", nil), mt.Node("Identity", "x", "same", nil), mt.Node("Exp", "x", "unread", nil),
		mt.Node("MatMul", "same,folded", "product", nil), mt.Node("Add", "product,b", "sum", nil), mt.Node("Relu", "sum", "y", nil),
	}}.Model()
	for _, n := range m.Graph.Nodes {
		n.Name = "alike"
	}
	r, _ := describe(t, m)
	equal(t, "fusions", r.Fusions, []Fusion{{"ortgo.MatMul", []string{"MatMul", "Add", "Relu"}, 1}})
	equal(t, "fates", *r.Fates, Fates{InSteps: 3, Folded: 1, Dropped: 2})
	r, _ = describe(t, m, session.WithoutOptimization())
	equal(t, "fusions without optimisation", len(r.Fusions), 0)
}

func TestSubgraphsAndFunctionsAreCounted(t *testing.T) {
	branch := func(op string) *graph.Graph { return mt.Graph("", "z", mt.Node(op, "x", "z", nil)) }
	m := mt.Case{Opset: 17, Inputs: mt.Tensors{"x": mt.Of([]float32{1}), "c": mt.Of([]bool{true})},
		Weights: mt.Tensors{"q": mt.Must(tensor.New(tensor.Int4, 5)), "s": mt.Of([]string{"ab", "c"})},
		Nodes: []*graph.Node{
			mt.Node("If", "c", "a", mt.Attrs{"then_branch": branch("Gelu"), "else_branch": branch("my.Twice")}),
			mt.Node("Constant", "", "k", mt.Attrs{"value_floats": []float32{1, 2, 3}}),
			mt.Node("my.Twice", "a", "y", nil),
		}}.Model()
	m.Functions = []*graph.Function{
		{Domain: "my", Name: "Twice", Nodes: []*graph.Node{mt.Node("my.Odd", "x", "y", nil), mt.Node("my.Twice", "x", "z", nil)}},
		{Domain: "my", Name: "Uncalled", Nodes: []*graph.Node{mt.Node("Nothing", "x", "y", nil)}},
	}
	r, _ := describe(t, m)
	equal(t, "operators", r.Operators, []Operator{
		{"my.Twice", 3, 1, 1, true, true}, {"Constant", 1, 0, 0, false, true}, {"Gelu", 1, 1, 0, false, false},
		{"If", 1, 0, 0, false, true}, {"my.Odd", 1, 0, 1, false, false},
	})
	equal(t, "types", r.Parameters.Types, map[string]Amount{"int4": {1, 5, 3}, "string": {1, 2, 3}, "float32": {1, 3, 12}})
	if lines := problemLines(r.Problems); r.Loads || len(lines) != 2 ||
		!strings.HasPrefix(lines[0], "Gelu: it needs a later opset") || !strings.Contains(lines[1], "WithOperators") {
		t.Errorf("the problems are %q", lines)
	}
}

func TestEveryRefusedAttributeIsListed(t *testing.T) {
	m := mt.Case{Inputs: mt.Tensors{"x": mt.Of([]float32{1}, 1)}, Nodes: []*graph.Node{
		mt.Node("Relu", "x", "a", mt.Attrs{"slopes": []float32{1}}), mt.Node("Relu", "a", "b", mt.Attrs{"slopes": []float32{2}}),
		mt.Node("Gelu", "b", "c", mt.Attrs{"approximate": "roughly"}), mt.Node("Gelu", "c", "d", mt.Attrs{"approximate": "tanh"}),
		mt.Node("Nothing", "d", "y", mt.Attrs{"any": int64(1)}),
	}}.Model()
	r, _ := describe(t, m)
	equal(t, "problems", r.Problems[:2], []Problem{
		{"attribute", m.Graph.Nodes[0].String(), 2, `attribute "slopes" is not supported`},
		{"attribute", m.Graph.Nodes[2].String(), 1, `attribute "approximate" is roughly, but must be one of [none tanh]`},
	})
	equal(t, "the rest", []any{len(r.Problems), r.Problems[2].Part}, []any{3, "Nothing"})
}

func TestLongTextIsCutShort(t *testing.T) {
	long := strings.Repeat("n", 100_000)
	m := mt.Case{Inputs: mt.Tensors{"x": mt.Of([]float32{1}, 1)}, Nodes: []*graph.Node{mt.Node("Gelu", "x", "y", mt.Attrs{"approximate": long})}}.Model()
	m.Graph.Inputs[0].Type.Dims[0], m.Opsets[long] = graph.Dim{Size: graph.Dynamic, Name: long}, 1
	r, _ := describe(t, m)
	text, object := printed(t, r)
	if len(text+r.Cause()) > 5000 || !strings.HasSuffix(r.Cause(), "[none tanh]") || strings.Count(object, long) < 3 {
		t.Errorf("the report has %d bytes, the JSON %d and the cause %d", len(text), len(object), len(r.Cause()))
	}
}

func TestWhatCanBeReadIsShown(t *testing.T) {
	vector := ot.Type(tensor.Float32, 3)
	relu := ot.Field(ot.Nodes, ot.Node("Relu", "y", "x"))
	ends := ot.Field(ot.Inputs, ot.Value("x", vector)).With(ot.Outputs, ot.Value("y", vector))
	model := func(parts ...ot.Message) ot.Message {
		return ot.Model(slices.Concat(relu, slices.Concat(parts...), ends))
	}
	outside := func(name string) ot.Message {
		return ot.Field(ot.Initializers, ot.Tensor(name, tensor.Float32, 1000, 1000).External("location", "w.bin"))
	}
	whole := model()
	for name, c := range map[string]struct {
		file            []byte
		nodes, inputs   int
		parameters      int64
		kind, complaint string
	}{
		"missing data":  {model(outside("v"), outside("w")), 1, 1, 2e6, "damaged", `tensor "v" and 1 more: external data "w.bin"`},
		"short tensor":  {model(ot.Field(ot.Initializers, ot.Tensor("w", tensor.Int64, 2).With(9, "abc"))), 1, 1, 2, "damaged", "needs 16 bytes"},
		"typeless":      {model(ot.Field(ot.Initializers, ot.Tensor("w", tensor.Undefined, 2))), 1, 1, 0, "damaged", "no element type"},
		"no operator":   {model(ot.Field(ot.Nodes, ot.Node("", "z", "x"))), 1, 1, 0, "damaged", "names no operator"},
		"bad attribute": {model(ot.Field(ot.Nodes, ot.Node("Elu", "z", "x").With(5, ot.Field(1, "alpha")))), 2, 1, 0, "damaged", `(Elu): attribute "alpha"`},
		"bad function":  {whole.With(25, "\xff"), 1, 1, 0, "damaged", "function"},
		"cut off":       {whole[:len(relu)+8], 1, 0, 0, "damaged", "cut off"},
		"new opset":     {whole.With(8, ot.Field(2, 99)), 1, 1, 0, "unsupported", "Relu: the model uses opset 99"},
		"no import":     {model(ot.Field(ot.Nodes, ot.Node("Gelu", "z", "x").With(7, "com.microsoft"))), 2, 1, 0, "unsupported", "imports no opset"},
		"undefined":     {model(ot.Field(ot.Nodes, ot.Node("Abs", "z", "nothing"))), 2, 1, 0, "load", `"nothing"`},
	} {
		r, err := open(t, c.file, graph.Limits{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if r.Loads || len(r.Problems) != 1 || r.Problems[0].Kind != c.kind || !strings.Contains(r.Cause(), c.complaint) {
			t.Errorf("%s: the problems are %+v", name, r.Problems)
		}
		equal(t, name, []any{len(r.Operators), len(r.Inputs), r.Parameters.Elements}, []any{c.nodes, c.inputs, c.parameters})
	}
	if _, err := open(t, model(relu), graph.Limits{Nodes: 1}); !errors.As(err, new(*graph.LimitError)) {
		t.Errorf("past a limit: %v", err)
	}
}

// Reading on past damage must agree with a plain load on whether there is any.
func TestDamageAnywhere(t *testing.T) {
	demo := models.Demo()
	const head, tail = 700, 400 // the weights lie between
	for at := 0; at < len(demo); at += 7 {
		if at > head && at < len(demo)-tail {
			continue
		}
		changed := slices.Clone(demo)
		changed[at] ^= 0x55
		for _, file := range [][]byte{demo[:at], changed} {
			s, want := session.Load(file)
			s.Close()
			r, err := open(t, file, graph.Limits{})
			if loads := err == nil && r.Loads; loads != (want == nil) {
				t.Fatalf("at byte %d of %d: got %v and %+v, but a load gives %v", at, len(file), err, r, want)
			}
			if err == nil {
				printed(t, r)
			}
		}
	}
}

func printed(t *testing.T, r *Report) (text, object string) {
	t.Helper()
	var forPerson, forProgram strings.Builder
	if err := errors.Join(r.Print(&forPerson, true), r.WriteJSON(&forProgram, true)); err != nil || !json.Valid([]byte(forProgram.String())) {
		t.Fatal(err, &forProgram)
	}
	return forPerson.String(), forProgram.String()
}

func TestPrint(t *testing.T) {
	r := &Report{Model: "m.onnx", Loads: true, Opsets: map[string]int{"ai.onnx": 17}, Fates: &Fates{4, 0, 1},
		Inputs: []Value{{Name: "x", Type: "float32[a\tb]"}}, Operators: []Operator{{Op: "Conv", Nodes: 2, InSubgraphs: 1, Supported: true}},
		Parameters: Parameters{Amount{1, 1234, 4936}, map[string]Amount{"float32": {1, 1234, 4936}}},
		Steps: []Step{
			{Placement{"cuda", Transfer, "ToDevice"}, "x", 0, nil},
			{Placement{"cpu", Compute, "If"}, "a", 0, []Node{{"a", "If"}}},
			{Placement{"cuda", Compute, "Conv"}, "c", 1, []Node{{"b\n", "Conv"}, {"c", "Relu"}}},
			{Placement{"cuda", View, "Reshape"}, "d", 0, []Node{{"d", "Reshape"}}},
		}}
	r.Placement, r.Fusions = placement(r.Steps), fusions(r.Steps)
	text, _ := printed(t, r)
	equal(t, "the report", text, `model       m.onnx
opsets      ai.onnx 17
parameters  1,234 in 4.82 KiB
nodes       4 in steps, 0 folded into constants, 1 dropped
steps       1 on cpu, 1 on cuda, 1 transfer, 1 view
status      loads

input  x  float32[a\tb]

type     tensors  parameters  size
float32  1        1,234       4.82 KiB

operator  nodes
Conv      2      1 in subgraphs

kind      provider  operator  steps
compute   cpu       If        1
compute   cuda      Conv      1
transfer  cuda      ToDevice  1
view      cuda      Reshape   1

fusion  steps  each stands for
Conv    1      Conv, Relu

step  kind      provider  operator  stands for
0     transfer  cuda      ToDevice  the value x
1     compute   cpu       If        a (If)
2     compute   cuda        Conv    b\n (Conv)
                                    c (Relu)
3     view      cuda      Reshape   d (Reshape)
`)
}
