package models_test

import (
	"errors"
	"math"
	"testing"

	"github.com/ortgo/ortgo/graph"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

var relu = around(Node("Relu", "y", "x"))

// around returns a graph of the nodes, which read x and write y.
func around(nodes ...any) Message {
	return Field(Nodes, nodes...).With(Inputs, Value("x", Type(tensor.Float32, 1, 1, 4, 4))).With(Outputs, Field(1, "y"))
}

func ints(name string, values ...any) Message { return Field(1, name).With(20, 7).With(8, values...) }

func subgraph(name string, body Message) Message { return Field(1, name).With(20, 5).With(6, body) }

func branches(output string, body Message) Message {
	return Node("If", output, "true").With(5, subgraph("then_branch", body), subgraph("else_branch", body))
}

var truth = Tensor("true", tensor.Bool).With(9, "\x01")

func call(name, output string) Message { return Node(name, output, "x").With(7, "local") }

func function(name string, nodes ...any) Message {
	return Field(1, name).With(4, "x").With(5, "y").With(7, nodes...).With(10, "local")
}

func calling(functions ...any) Message {
	return Model(around(call("F", "y"))).With(8, Field(1, "local").With(2, 1)).With(25, functions...)
}

// tree is a regressor whose nodes 0 and 1 are branches with the given children, and whose node 2 is a leaf.
func tree(ifTrue, ifFalse []any) Message {
	floats := func(name string, values ...float32) Message {
		return Field(1, name).With(20, 6).With(7, Raw(values...))
	}
	node := Node("TreeEnsembleRegressor", "y", "x").With(3, "n").With(7, "ai.onnx.ml").With(5,
		Field(1, "n_targets").With(3, 1), Field(1, "nodes_modes").With(9, "BRANCH_LEQ", "BRANCH_LEQ", "LEAF"),
		ints("nodes_treeids", 0, 0, 0), ints("nodes_nodeids", 0, 1, 2), ints("nodes_featureids", 0, 0, 0), floats("nodes_values", 0, 0, 0),
		ints("nodes_truenodeids", ifTrue...), ints("nodes_falsenodeids", ifFalse...),
		ints("target_treeids", 0), ints("target_nodeids", 2), ints("target_ids", 0), floats("target_weights", 1))
	return Model(Field(Nodes, node).With(Inputs, Value("x", Type(tensor.Float32, 1, 1))).With(Outputs, Field(1, "y"))).
		With(8, Field(1, "ai.onnx.ml").With(2, 3))
}

func TestDamagedModels(t *testing.T) {
	one := func(op string, attributes ...any) Message {
		return Model(around(Node(op, "y", "x").With(3, "n").With(5, attributes...)))
	}
	weight := func(w Message) Message { return Model(relu.With(Initializers, w)) }
	filter := Tensor("w", tensor.Float32, 1, 1, 1, 1).With(9, Raw[float32](1))
	conv := func(attribute Message) Message {
		return Model(around(Node("Conv", "y", "x", "w").With(3, "n").With(5, attribute)).With(Initializers, filter))
	}
	inBranch := func(nodes ...any) Message {
		return Model(around(branches("y", Field(Nodes, nodes...).With(Outputs, Field(1, "z")))).With(Initializers, truth))
	}
	constantTrue := Node("Constant", "true").With(5, Field(1, "value").With(5, truth))
	passedOn := func(name string) Message { return Field(1, name).With(20, 5).With(21, "body") }
	callsBack := Field(Nodes, Node("Constant", "x").With(5, Field(1, "value").With(5, filter)), call("F", "z")).With(Outputs, Field(1, "z"))
	for name, c := range map[string]struct {
		file Message
		want []string
	}{
		"short data":        {weight(Tensor("w", tensor.Float32, 2).With(9, "abcd")), []string{`"w"`, "needs 8 bytes"}},
		"negative size":     {weight(Tensor("w", tensor.Float32, -1, -1).With(9, "abcd")), []string{`"w"`, "negative"}},
		"size that wraps":   {weight(Tensor("w", tensor.Float32, 1<<16, 1<<16, 1<<16, 1<<16)), []string{`"w"`, "too many"}},
		"overflowing input": {Model(relu.With(Inputs, Value("v", Type(tensor.Float32, 1<<30, "n", 1<<30, 1<<30)))), []string{`"v"`, "too many"}},
		"untyped input":     {Model(relu.With(Inputs, Field(1, "v"))), []string{`"v"`, "type"}},
		"short attribute":   {one("ConstantOfShape", Field(1, "value").With(5, Tensor("", tensor.Int8, 1))), []string{`"n"`, `"value"`, "needs 1 bytes"}},

		"cycle":                 {Model(around(Node("Add", "y", "x", "z"), Node("Neg", "z", "y"))), []string{`"y"`, "cycle"}},
		"own input":             {Model(around(Node("Neg", "y", "y"))), []string{`"y"`, "cycle"}},
		"cycle through branch":  {inBranch(Node("Neg", "z", "y")), []string{`"y"`, "cycle"}},
		"undefined input":       {Model(around(Node("Add", "y", "x", "v"))), []string{`"y"`, `"v"`, "not defined"}},
		"undefined in branch":   {inBranch(Node("Neg", "z", "v")), []string{"(If)", `"v"`, "not defined"}},
		"undefined output":      {Model(relu.With(Outputs, Field(1, "v"))), []string{`"v"`, "not defined"}},
		"two producers":         {Model(relu.With(Nodes, Node("Neg", "y", "x"))), []string{`"y"`, "twice"}},
		"twice in branch":       {inBranch(Node("Neg", "z", "x"), Node("Neg", "z", "x")), []string{`"z"`, "twice"}},
		"overwritten input":     {Model(relu.With(Nodes, Node("Neg", "x", "y"))), []string{`"x"`, "twice"}},
		"overwritten weight":    {Model(relu.With(Initializers, filter).With(Nodes, Node("Neg", "w", "x"))), []string{`"w"`, "twice"}},
		"two inputs of a name":  {Model(relu.With(Inputs, Value("x", Type(tensor.Float32)))), []string{`"x"`, "twice"}},
		"nameless weight":       {Model(around(Node("Add", "y", "x", "")).With(Initializers, filter.With(8, ""))), []string{`"y"`, "input 1"}},
		"wrong output type":     {Model(relu.With(Outputs, Value("x", Type(tensor.Int8)))), []string{`"x"`, "declared as int8"}},
		"too many inputs":       {Model(around(Node("Relu", "y", "x", "x"))), []string{`"y"`, "2 inputs"}},
		"too few inputs":        {Model(around(Node("Add", "y", "x"))), []string{`"y"`, "input"}},
		"too many outputs":      {Model(around(Node("Relu", "y", "x").With(2, "z"))), []string{`"y"`, "output"}},
		"mixed types":           {Model(around(Node("Add", "y", "x", "true")).With(Initializers, truth)), []string{`"y"`, "bool"}},
		"wrong attribute type":  {one("LeakyRelu", Field(1, "alpha").With(4, "big")), []string{`"n"`, `"alpha"`, "must be float32"}},
		"list for a number":     {one("Softmax", ints("axis", 1)), []string{`"n"`, `"axis"`, "must be int"}},
		"missing attribute":     {one("MaxPool"), []string{`"n"`, `"kernel_shape"`, "missing"}},
		"stray reference":       {one("LeakyRelu", Field(1, "alpha").With(20, 1).With(21, "a")), []string{`"n"`, `"alpha"`, "outside a function"}},
		"zero stride":           {conv(ints("strides", 1, 0)), []string{`"n"`, "strides"}},
		"zero dilation":         {conv(ints("dilations", 0, 1)), []string{`"n"`, "dilations"}},
		"zero group":            {conv(Field(1, "group").With(3, 0)), []string{`"n"`, "group"}},
		"odd pads":              {conv(ints("pads", 1, 1, 1)), []string{`"n"`, "pads"}},
		"zero pooling stride":   {one("MaxPool", ints("kernel_shape", 2, 2), ints("strides", 0, 0)), []string{`"n"`, "strides"}},
		"zero window":           {one("AveragePool", ints("kernel_shape", 0, 2)), []string{`"n"`, "kernel_shape"}},
		"repeated axis in perm": {one("Transpose", ints("perm", 0, 1, 1, 2)), []string{`"n"`, "perm"}},
		"perm out of range":     {one("Transpose", ints("perm", 0, 1, 2, math.MaxInt32)), []string{`"n"`, "perm"}},
		"perm of another rank":  {one("Transpose", ints("perm", 1, 0)), []string{`"n"`, "perm"}},

		"recursion":           {calling(function("F", call("F", "y"))), []string{"local.F", "calls itself"}},
		"mutual recursion":    {calling(function("F", call("G", "y")), function("G", call("F", "y"))), []string{"local.F", "calls itself"}},
		"recursion in branch": {calling(function("F", constantTrue, branches("y", callsBack))), []string{"local.F", "calls itself"}},
		"recursion in default": {calling(function("F", constantTrue, Node("If", "y", "true").With(5, passedOn("then_branch"), passedOn("else_branch"))).
			With(11, subgraph("body", callsBack))), []string{"local.F", "calls itself"}},
		"two functions of a name": {calling(function("F", Node("Neg", "y", "x")), function("F", Node("Abs", "y", "x"))), []string{"local.F", "twice"}},
		"function without output": {calling(function("F", Node("Neg", "z", "x"))), []string{"local.F", `"y"`, "not defined"}},
		"cycle in function":       {calling(function("F", Node("Neg", "y", "y"))), []string{"local.F", "cycle"}},

		"tree with a loop":        {tree([]any{1, 1, 0}, []any{2, 2, 0}), []string{`"n"`, "tree"}},
		"tree back to its root":   {tree([]any{1, 0, 0}, []any{2, 2, 0}), []string{`"n"`, "tree"}},
		"tree with missing child": {tree([]any{1, 7, 0}, []any{2, 2, 0}), []string{`"n"`, "child that does not exist"}},
	} {
		t.Run(name, func(t *testing.T) { refuse(t, c.file, graph.ErrInvalid, c.want...) })
	}
	for _, sound := range []Message{tree([]any{1, 2, 0}, []any{2, 2, 0}), conv(ints("strides", 1, 1)), inBranch(Node("Neg", "z", "x"))} {
		if _, err := session.Load(sound); err != nil {
			t.Error(err)
		}
	}
}

// TestDamagedGraphs holds what only code can build.
func TestDamagedGraphs(t *testing.T) {
	endless := &graph.Type{Kind: graph.SequenceKind}
	endless.Elem = endless
	branch := func(g *graph.Graph, body *graph.Graph) {
		g.Nodes[0] = &graph.Node{Name: "n", Op: "If", Inputs: []string{"x"}, Outputs: []string{"y"},
			Attributes: map[string]any{"then_branch": body, "else_branch": body}}
	}
	for _, c := range []struct {
		damage func(*graph.Model, *graph.Graph)
		want   []string
	}{
		{func(m *graph.Model, _ *graph.Graph) { m.Graph = nil }, []string{"no graph"}},
		{func(m *graph.Model, _ *graph.Graph) { m.Opsets = nil }, []string{`"n"`, "no opset"}},
		{func(m *graph.Model, _ *graph.Graph) { m.Functions = []*graph.Function{nil} }, []string{"function is nil"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Nodes = append(g.Nodes, nil) }, []string{"node 1 is nil"}},
		{func(m *graph.Model, _ *graph.Graph) {
			m.Functions = []*graph.Function{{Name: "Optional", Nodes: []*graph.Node{nil}}}
		}, []string{"is nil"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Initializers = map[string]*tensor.Tensor{"w": nil} }, []string{`"w"`, "nil"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Initializers = map[string]*tensor.Tensor{"x": {}} }, []string{`"x"`, "nil"}},
		{func(_ *graph.Model, g *graph.Graph) { branch(g, nil) }, []string{`"n"`, "subgraph is nil"}},
		{func(_ *graph.Model, g *graph.Graph) { branch(g, g) }, []string{`"n"`, "contains itself"}},
		{func(_ *graph.Model, g *graph.Graph) { branch(g, &graph.Graph{Nodes: []*graph.Node{nil}}) }, []string{`"n"`, "node 0 is nil"}},
		{func(_ *graph.Model, g *graph.Graph) {
			branch(g, &graph.Graph{Outputs: []graph.ValueInfo{{Name: "x", Type: *endless}}})
		}, []string{`"n"`, `"x"`, "contains itself"}},
		{func(m *graph.Model, g *graph.Graph) {
			body := &graph.Graph{Nodes: make([]*graph.Node, 1)}
			branch(body, body)
			m.Functions = []*graph.Function{{Name: "Optional", Inputs: []string{"x"}, Nodes: body.Nodes}}
		}, []string{`"n"`, "contains itself"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Inputs[0].Type = *endless }, []string{`"x"`, "contains itself"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Outputs[0].Type = *endless }, []string{`"y"`, "contains itself"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Nodes[0].Attributes["type"] = *endless }, []string{`"n"`, `"type"`, "contains itself"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Nodes[0].Attributes["type"] = endless }, []string{`"n"`, `"type"`, "must be"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Nodes[0].Attributes["type"] = (*tensor.Tensor)(nil) }, []string{`"n"`, `"type"`}},
		{func(_ *graph.Model, g *graph.Graph) { g.Inputs[0].Type.Kind = 9 }, []string{`"x"`, "kind 9"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Inputs[0].Type.DType = -3 }, []string{`"x"`, "-3"}},
		{func(_ *graph.Model, g *graph.Graph) { g.Inputs[0].Type = graph.TensorType(tensor.Bool, -2) }, []string{`"x"`, "negative"}},
	} {
		model := &graph.Model{Opsets: map[string]int{"": 17}, Graph: &graph.Graph{
			Inputs: []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Bool)}}, Outputs: []graph.ValueInfo{{Name: "y"}},
			Nodes: []*graph.Node{{Name: "n", Op: "Optional", Inputs: []string{"x"}, Outputs: []string{"y"}, Attributes: map[string]any{}}},
		}}
		if _, err := session.New(model); err != nil {
			t.Fatal(err)
		}
		c.damage(model, model.Graph)
		_, err := session.New(model)
		WantError(t, err, c.want...)
		if !errors.Is(err, graph.ErrInvalid) || len(err.Error()) > 300 {
			t.Errorf("%q: got %.500v, want a short graph.ErrInvalid", c.want, err)
		}
	}
}
