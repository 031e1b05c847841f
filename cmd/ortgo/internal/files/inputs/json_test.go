package inputs

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

var jsonCases = []loadCase{
	{"x float32 ? 2", "a.json", "\ufeff[[1, 2.5],\r\n [3, 4e0]]\r\n", "float32[2 2] 1 2.5 3 4", ""},
	{"x string ?", "a.json", asUTF16(binary.LittleEndian, "\ufeff[\"é NaN\"]"), "string[1] é NaN", ""},
	{"x float32 ?", "a.json", `[NaN, -Infinity, null, "+Inf"]`, "float32[4] NaN -Inf NaN +Inf", ""},
	{"x float32 ?", "a.json", `["NaN", "-Infinity", "Infinity"]`, "float32[3] NaN -Inf +Inf", ""},
	{"x int64", "a.json", "9007199254740993", "int64[] 9007199254740993", ""},
	{"x int8 ? ?; y bool ?", "a.json", `{"y": [true, 0], "x": [1, 2]}`, "int8[1 2] 1 2; bool[2] true false", ""},
	{"x int8 ? ?", "a.json:data", `{"columns": ["a"], "data": [[1], [2]]}`, "int8[2 1] 1 2", ""},
	{"x int8 ? ?", "a.json", `{"shape": [2, 1], "data": [1, 2]}`, "int8[2 1] 1 2", ""},
	{"x float32 ?", "a.json", `{"y": {"dtype": "float32", "shape": [1], "data": [123456790]}}`, "float32[1] 1.2345679e+08", ""},
	{"x complex64 ?", "a.json", `{"dtype": "complex64", "shape": [1], "data": [1, 2]}`, "complex64[1] 1 2", ""},

	{"x int8 ? ?", "a.json", "[[1, 2], [3]]", "!ragged: [1] is an array of 1", ""},
	{"x int8 ?", "a.json", "[1, [2]]", "!element [1]: an array of 1 is not a number", ""},
	{"x int8 ?", "a.json", "[1, 128]", "!element [1]: 128 is outside the range of int8", ""},
	{"x int8 ?", "a.json", "[0.5]", "!not a whole number", ""},
	{"x int8 ?", "a.json", "[null]", "!null is not a number", ""},
	{"x string ?", "a.json", "[1]", "!1 is not a string", ""},
	{"x string ?", "a.json", "[\n\"\xe9\"]", "!line 2 is not UTF-8", ""},
	{"x int8 ?", "a.json", "[1,\n 2,]", "!line 2, column 4 is not JSON", ""},
	{"x int8 ?", "a.json", "[1, 2", "!cut off", ""},
	{"x int8 ?", "a.json", "[1]\n[2]\n", "!second JSON value starts at line 2", ""},
	{"x int8 ?", "a.json", `{"shape": [1000000000], "data": [1]}`, "!needs 1000000000 values, but there are 1", ""},
	{"x int8 ?", "a.json", `{"shape": [-1], "data": [1]}`, "!negative", ""},
	{"x int8 ?", "a.json", `{"dtype": "FP32", "shape": [1], "data": [1]}`, `!the dtype "FP32"`, ""},
	{"x int8 ?", "a.json", strings.Repeat("[", 70) + strings.Repeat("]", 70), "!more than 64 deep", ""},
}

func TestJSON(t *testing.T) { checkAll(t, jsonCases) }

func TestJSONOutputsCanBeInputs(t *testing.T) {
	vector, text := signature("x float32 ?")[0].Type, signature("x string")[0].Type
	optional := graph.Type{Kind: graph.OptionalKind, Elem: &vector}
	declared := []graph.ValueInfo{
		{Name: "map", Type: graph.Type{Kind: graph.MapKind, DType: signature("x int64")[0].Type.DType, Elem: &text}},
		{Name: "none", Type: optional},
		{Name: "sequence", Type: graph.Type{Kind: graph.SequenceKind, Elem: &vector}},
		{Name: "some", Type: optional},
	}
	const one = `{"dtype":"float32","shape":[2],"data":[0.1,"NaN"]}`
	const file = `{"map":{"-3":"a"},"none":null,"sequence":[` + one + `],"some":` + one + "}\n"
	t.Chdir(onnxtest.Write(t, map[string][]byte{"a.json": []byte(file)}))
	values, err := new(Loader).Load(declared, []string{"a.json"})
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := outputs.WriteJSON(&got, values); got.String() != file {
		t.Errorf("got %s, %v; want %s", &got, err, file)
	}
}
