package schema

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

func mentions(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

var declared = Attrs{"axis": Required[int](), "mode": OneOf("a", "b"), "alpha": 0.5, "pads": Optional[[]int](), "seed": Optional[int64]()}

func TestAttributesGetTheirTypesAndDefaults(t *testing.T) {
	got, err := declared.Resolve(ir.Attrs{"axis": int64(math.MinInt64), "pads": []int64{1, 2}, "seed": 3})
	want := ir.Attrs{"axis": math.MinInt, "mode": "a", "alpha": float32(0.5), "pads": []int{1, 2}, "seed": int64(3)}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
	if got := declared.Examples("mode"); !slices.Equal(got, []any{"a", "b"}) {
		t.Errorf("the examples of mode are %v", got)
	}
}

func TestMistakenAttributesAreNamed(t *testing.T) {
	for want, given := range map[string]ir.Attrs{
		`"axis" is missing`:                      {},
		`"other" is not supported`:               {"axis": 0, "other": 1},
		`"axis" is float32, but must be int`:     {"axis": float32(1)},
		`"mode" is c, but must be one of [a b]`:  {"axis": 0, "mode": "c"},
		`"pads" is []float32, but must be []int`: {"axis": 0, "pads": []float32{1}},
	} {
		_, err := declared.Resolve(given)
		mentions(t, err, want)
	}
}

// insert checks a node of one output against a signature. An Undefined input is omitted.
func insert(sig string, types ...tensor.DType) (*ir.Node, error) {
	n := &ir.Node{Def: &Def{Sig: sig}, Out: []*ir.Value{ir.NewValue("y", graph.Type{})}}
	for _, dtype := range types {
		var in *ir.Value
		if dtype != tensor.Undefined {
			in = ir.NewValue("x", graph.Type{DType: dtype})
		}
		n.In = append(n.In, in)
	}
	b := &Builder{Graph: &ir.Graph{}, For: n}
	b.Insert(n)
	return n, b.Err()
}

func TestSignaturesPadOperandsAndTypeOutputs(t *testing.T) {
	n, err := insert("T:float T? int64?! -> T bool T?", tensor.Float16)
	if err != nil || len(n.In) != 3 || n.Out[0].DType() != tensor.Float16 || n.Out[1].DType() != tensor.Bool || n.Out[2] != nil {
		t.Fatalf("got %+v, %v", n, err)
	}
	if def := Of(n); def.Decides(1) || !def.Decides(2) || def.OptionalOutput(1) || !def.OptionalOutput(2) {
		t.Error("the marks are on the wrong operands")
	}
	if _, err := insert("T:num T* -> T", tensor.Int8, tensor.Int8, tensor.Int8); err != nil {
		t.Error(err)
	}
}

func TestSignaturesRefuseWhatDoesNotFit(t *testing.T) {
	for want, types := range map[string][]tensor.DType{
		`input 0 ("x") is bool, but must be float or index`: {tensor.Bool, tensor.Bool},
		"an earlier input makes it float32":                 {tensor.Float32, tensor.Int32},
		"input 1 is missing":                                {tensor.Float32, tensor.Undefined},
		"it has 3 inputs, but the operator has at most 2":   {tensor.Int64, tensor.Int64, tensor.Int64},
	} {
		_, err := insert("T:float|index T -> T", types...)
		mentions(t, err, want)
	}
	_, err := insert("any -> _", tensor.Float32)
	mentions(t, err, "output 0 would be of")
}

func init() {
	Register(Def{Op: "test.Op", Since: 9}, Def{Op: "test.Op", Since: 2}, Def{Op: "test.Op", Since: 5, Batch: FirstAxis})
}

func TestAVersionLastsUntilTheNext(t *testing.T) {
	for _, test := range []struct {
		opset, since int
		batch        *Batching
	}{{1, 0, nil}, {2, 2, FirstAxis}, {8, 5, FirstAxis}, {30, 9, nil}} {
		since := 0
		if def := Lookup("test.Op", test.opset); def != nil {
			since = def.Since
		}
		batch := BatchingOf(&graph.Node{Domain: "test", Op: "Op"}, map[string]int{"test": test.opset})
		if since != test.since || batch != test.batch {
			t.Errorf("opset %d has version %d with %+v", test.opset, since, batch)
		}
	}
	if version, ok := OpsetOf(map[string]int{"ai.onnx": 7}, ""); !ok || version != 7 {
		t.Errorf("the default domain under its other name has %d", version)
	}
}

func TestABuilderAddsNothingAfterAnError(t *testing.T) {
	b := &Builder{Graph: &ir.Graph{}, For: &ir.Node{}}
	placeholder := b.Add("Unheard", nil)
	b.Add("test.Op", nil, placeholder)
	mentions(t, b.Err(), "the operator Unheard")
	if placeholder == nil || len(b.Graph.Nodes) > 0 {
		t.Errorf("got %v and %d nodes", placeholder, len(b.Graph.Nodes))
	}
}
