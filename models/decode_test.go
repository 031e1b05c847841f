package models

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func withWeight(weight Message) Message { return Model(Field(Initializers, weight)) }

func withSparse(indices Message, dims ...any) Message {
	values := Tensor("w", tensor.Float32, 2).With(9, Raw[float32](5, 7))
	return Model(Field(15, Field(1, values).With(2, indices).With(3, dims...)))
}

func withAttributes(attributes ...any) Message {
	return Model(Field(Nodes, Node("Op", "y", "x").With(3, "n").With(5, attributes...)))
}

var goodWeights = map[string]Message{
	"float32[2] 1.5 -2":                 withWeight(Tensor("w", tensor.Float32, 2).With(9, Raw[float32](1.5, -2))),
	"float32[3] 1 2 3":                  withWeight(Tensor("w", tensor.Float32, 3).With(4, Raw[float32](1), float32(2), Raw[float32](3))),
	"float32[] 4":                       withWeight(Tensor("w", tensor.Float32).With(4, float32(4)).With(9, "")),
	"float32[0 3]":                      withWeight(Tensor("w", tensor.Float32, 0, 3)),
	"float64[1] 0.1":                    withWeight(Tensor("w", tensor.Float64, 1).With(10, Raw(0.1))),
	"complex64[1] 1 2":                  withWeight(Tensor("w", tensor.Complex64, 1).With(4, float32(1), float32(2))),
	"complex128[1] 1 2":                 withWeight(Tensor("w", tensor.Complex128, 1).With(10, Raw(1.0), Raw(2.0))),
	"int64[1 3] -1 2 300":               withWeight(Tensor("w", tensor.Int64, "\x01\x03").With(7, -1, "\x02\xac\x02")),
	"int8[2] -128 127":                  withWeight(Tensor("w", tensor.Int8, 2).With(5, -128, 127)),
	"int16[1] -1":                       withWeight(Tensor("w", tensor.Int16, 1).With(5, "\xff\xff\xff\xff\x0f")),
	"uint32[1] 4294967295":              withWeight(Tensor("w", tensor.Uint32, 1).With(11, "\xff\xff\xff\xff\x0f")),
	"uint64[1] 18446744073709551615":    withWeight(Tensor("w", tensor.Uint64, 1).With(11, -1)),
	"float16[2] 1 -2":                   withWeight(Tensor("w", tensor.Float16, 2).With(5, 0x3c00, 0xc000)),
	"bfloat16[1] 1":                     withWeight(Tensor("w", tensor.BFloat16, 1).With(5, 0x3f80)),
	"float8e4m3fn[1] -1":                withWeight(Tensor("w", tensor.Float8E4M3FN, 1).With(5, 0xb8)),
	"bool[3] false true true":           withWeight(Tensor("w", tensor.Bool, 3).With(9, "\x00\x01\xfe")),
	"string[3] a  é":                    withWeight(Tensor("w", tensor.String, 3).With(6, "a", "", "é")),
	"int4[3] -8 7 -1":                   withWeight(Tensor("w", tensor.Int4, 3).With(9, "\x78\x0f")),
	"uint4[3] 8 7 15":                   withWeight(Tensor("w", tensor.Uint4, 3).With(5, 0x78, 0x0f)),
	"float6e2m3[5] 0.125 7.5 -1 2 -7.5": withWeight(Tensor("w", tensor.Float6E2M3, 5).With(9, "\xc1\x87\x42\x3f")),
	"float6e3m2[3] 0.0625 28 -1":        withWeight(Tensor("w", tensor.Float6E3M2, 3).With(5, 1).With(5, 0x1f).With(5, 0x2c)),
	"float4e2m1[2] 0.5 -6":              withWeight(Tensor("w", tensor.Float4E2M1, 2).With(9, "\xf1")),
	"int2[5] 0 1 -2 -1 1":               withWeight(Tensor("w", tensor.Int2, 5).With(9, "\xe4\x01")),
	"uint2[4] 0 1 2 3":                  withWeight(Tensor("w", tensor.Uint2, 4).With(5, 0xe4)),
	"float32[2 3] 0 5 0 0 7 0":          withSparse(Tensor("", tensor.Int64, 2).With(7, 1, 4), 2, 3),
	"float32[3 2] 0 5 0 0 7 0":          withSparse(Tensor("", tensor.Int64, 2, 2).With(7, 0, 1, 2, 0), 3, 2),
	"float32[1 1 1 1 1 1 1 1 3] 5 0 7":  withSparse(Tensor("", tensor.Int8, 2).With(5, 0, 2), 1, 1, 1, 1, 1, 1, 1, 1, 3),
}

func TestWeights(t *testing.T) {
	for want, file := range goodWeights {
		before := bytes.Clone(file)
		model, err := Decode(file)
		if err != nil {
			t.Errorf("%s: %v", want, err)
			continue
		}
		weight := model.Graph.Initializers["w"]
		if got := Show(t, weight); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if !bytes.Equal(file, before) {
			t.Errorf("%s: decoding changed the file", want)
		}
		if got := Show(t, roundTrip(t, weight, graph.Type{})); got != want {
			t.Errorf("after encoding got %s, want %s", got, want)
		}
	}
}

func TestBoolsAreZeroOrOne(t *testing.T) {
	value, err := DecodeValue(Tensor("", tensor.Bool, 2).With(9, "\x00\xfe"), graph.Type{})
	if err != nil {
		t.Fatal(err)
	}
	if memory, _ := value.(*tensor.Tensor).Bytes(); string(memory) != "\x00\x01" {
		t.Errorf("got the bytes %v", memory)
	}
}

func TestWeightsAreNotCopied(t *testing.T) {
	if !unalignedIsFine {
		t.Skip("this processor needs aligned copies")
	}
	for _, file := range []Message{
		withWeight(Tensor("w", tensor.Float32, 1<<18).With(rawDataField, make([]byte, 1<<20))),
		withWeight(Tensor("w", tensor.Float32, 1<<18).With(floatDataField, make([]byte, 1<<20))),
	} {
		var err error
		if size := Allocated(func() { _, err = Decode(file) }); err != nil || size > 1<<16 {
			t.Errorf("allocated %d bytes, with the error %v", size, err)
		}
	}
}

func everyPart() Message {
	attribute := func(name string, kind int) Message { return Field(1, name).With(20, kind) }
	branch := Field(2, "branch").With(Nodes, Node("Neg", "z", "x"))
	node := Node("Gate", "y", "x", "").With(3, "n").With(7, "local").With(8, "v2").With(5,
		attribute("f", 1).With(2, float32(0.5)), attribute("i", 2).With(3, -3), attribute("zero", 2),
		attribute("s", 3).With(4, "text"), attribute("g", 5).With(6, branch),
		attribute("floats", 6).With(7, float32(1), Raw[float32](2)), attribute("ints", 7).With(8, 1, "\x02\x03"),
		attribute("none", 7), attribute("strings", 8).With(9, "a", "b"), attribute("type", 13).With(14, Type(tensor.Bool)),
		Field(1, "old ints").With(8, 4), Field(1, "old f").With(2, float32(2)))
	body := Node("Elu", "out", "in").With(7, "ai.onnx").With(5, attribute("alpha", 1).With(21, "f"))
	function := Field(1, "Gate").With(4, "in").With(5, "out").With(6, "f").With(7, body).With(9, Field(2, 13)).
		With(10, "local").With(11, attribute("i", 2).With(3, 9)).With(13, "v2")
	maps := Field(9, Field(1, Field(4, Field(1, Field(5, Field(1, int(tensor.String)).With(2, Type(tensor.Float32)))))))
	main := Field(2, "main").With(Nodes, node).
		With(Inputs, Value("x", Type(tensor.Float32, "batch", -1, 0, 3)), Value("any", Field(1, Field(1, int(tensor.Int8))))).
		With(Outputs, Value("y", maps))
	return Model(main).With(2, "maker").With(3, "1.0").With(4, "org.example").With(5, 7).With(6, "doc").
		With(8, Field(1, "ai.onnx").With(2, 11), Field(1, "local").With(2, 1)).
		With(14, Field(1, "key").With(2, "value")).With(25, function).With(999, "from a later version")
}

func TestEveryPartOfAModel(t *testing.T) {
	m, err := Decode(everyPart())
	if err != nil {
		t.Fatal(err)
	}
	branch := &graph.Graph{Name: "branch", Initializers: map[string]*tensor.Tensor{},
		Nodes: []*graph.Node{{Op: "Neg", Inputs: []string{"x"}, Outputs: []string{"z"}}}}
	for _, part := range []struct{ got, want any }{
		{m.Opsets, map[string]int{"": 17, "local": 1}},
		{m.Metadata, graph.Metadata{IRVersion: 8, Producer: "maker", ProducerVersion: "1.0", Domain: "org.example",
			Version: 7, Doc: "doc", Properties: map[string]string{"key": "value"}}},
		{fmt.Sprint(m.Graph.Inputs, m.Graph.Outputs),
			"[{x float32[batch ? 0 3]} {any int8}] [{y optional<sequence<map<string, float32[]>>>}]"},
		{m.Graph.Nodes, []*graph.Node{{Name: "n", Domain: "local", Op: "Gate", Overload: "v2",
			Inputs: []string{"x", ""}, Outputs: []string{"y"}, Attributes: map[string]any{
				"f": float32(0.5), "i": int64(-3), "zero": int64(0), "s": "text", "g": branch,
				"floats": []float32{1, 2}, "ints": []int64{1, 2, 3}, "none": []int64{}, "strings": []string{"a", "b"},
				"type": graph.TensorType(tensor.Bool), "old ints": []int64{4}, "old f": float32(2)}}}},
		{m.Functions, []*graph.Function{{Domain: "local", Name: "Gate", Overload: "v2",
			Inputs: []string{"in"}, Outputs: []string{"out"}, Opsets: map[string]int{"": 13},
			Attributes: map[string]any{"f": nil, "i": int64(9)},
			Nodes: []*graph.Node{{Op: "Elu", Inputs: []string{"in"}, Outputs: []string{"out"},
				Attributes: map[string]any{"alpha": graph.Reference("f")}}}}}},
	} {
		if !reflect.DeepEqual(part.got, part.want) {
			t.Errorf("got %+v, want %+v", part.got, part.want)
		}
	}
}

func TestTensorAttributes(t *testing.T) {
	values := Tensor("", tensor.Int32, 1).With(5, 6)
	sparse := Field(1, values).With(2, Tensor("", tensor.Int64, 1).With(7, 1)).With(3, 2)
	m, err := Decode(withAttributes(Field(1, "dense").With(20, 4).With(5, values), Field(1, "sparse").With(20, 11).With(22, sparse)))
	if err != nil {
		t.Fatal(err)
	}
	attributes := m.Graph.Nodes[0].Attributes
	if got := Show(t, attributes["dense"]) + ", " + Show(t, attributes["sparse"]); got != "int32[1] 6, int32[2] 0 6" {
		t.Error("got", got)
	}
}

func TestFilesOlderThanOpsets(t *testing.T) {
	m, err := Decode(Field(1, 2).With(7, Field(Nodes, Node("Relu", "y", "x"))))
	if err != nil || m.Opsets[""] != 1 {
		t.Errorf("got %+v, %v; want opset 1", m, err)
	}
}

func nest(depth int, wrap func(Message) Message) (m Message) {
	for range depth {
		m = wrap(m)
	}
	return m
}

var badFiles = []struct {
	file []byte
	want []string
}{
	{nil, []string{"empty"}},
	{Demo()[:2000], []string{"cut off", "2000 bytes"}},
	{[]byte("version https://git-lfs"), []string{"git lfs pull"}},
	{[]byte("\n<!DOCTYPE html>\n<html>"), []string{"HTML"}},
	{Tensor("w", tensor.Int8, 0), []string{"a tensor"}},
	{Field(1, 8), []string{"no graph"}},
	{Field(1, 8).With(7, ""), []string{"no opset"}},
	{Model(nil).With(7, ""), []string{"two graphs"}},
	{withWeight(Tensor("w", tensor.Float32, 2, 3).With(9, Raw[float32](1))), []string{`"w"`, "needs 24 bytes", "has 4"}},
	{withWeight(Tensor("w", tensor.Int64, 1).With(7, 1, 2)), []string{`"w"`, "needs 8 bytes", "has 16"}},
	{withWeight(Tensor("w", tensor.Int4, 1<<25)), []string{`"w"`, "has 0"}},
	{withWeight(Tensor("w", tensor.String, 1<<25).With(6, "a")), []string{`"w"`, "has 1"}},
	{withWeight(Tensor("w", tensor.Float32, -1)), []string{`"w"`, "negative"}},
	{withWeight(Tensor("w", tensor.Float32, 1<<30, 1<<30, 1<<30)), []string{`"w"`, "too many"}},
	{withWeight(Tensor("w", tensor.Uint8).With(5, 256)), []string{`"w"`, "256 does not fit"}},
	{withWeight(Tensor("w", tensor.Int64).With(7, "\x80")), []string{`"w"`, "cut off"}},
	{withWeight(Tensor("w", 99)), []string{`"w"`, "type 99"}},
	{withWeight(Tensor("w", tensor.Undefined)), []string{`"w"`, "no element type"}},
	{withWeight(Tensor("w", tensor.Int8).With(9, 1)), []string{`"w"`, "wire type"}},
	{withWeight(Tensor("w", tensor.Int8).External("location", "data")), []string{`"w"`, `"data"`, "from a path"}},
	{Model(Field(Initializers, Tensor("w", tensor.Int8, 0), Tensor("w", tensor.Int8, 0))), []string{`"w"`, "twice"}},
	{withSparse(Tensor("", tensor.Int64, 2).With(7, 1, 6), 2, 3), []string{`"w"`, "index 6"}},
	{withSparse(Tensor("", tensor.Int64, 2, 2).With(7, 0, 0, 0, 3), 2, 3), []string{`"w"`, "index 3"}},
	{withSparse(Tensor("", tensor.Int64, 1).With(7, 1), 2, 3), []string{`"w"`, "shape [1]"}},
	{withSparse(Tensor("", tensor.Int64, 2).With(7, 0, 1), 1<<20, 1<<20), []string{`"w"`, "[1048576 1048576]"}},
	{withAttributes(Field(1, "a").With(20, 2).With(2, float32(1))), []string{`node "n"`, `"a"`, "declared as int but holds float"}},
	{withAttributes(Field(1, "a").With(20, 5)), []string{`node "n"`, `"a"`, "no value"}},
	{withAttributes(Field(1, "a").With(20, 77)), []string{`node "n"`, `"a"`, "77"}},
	{withAttributes(Field(1, "a").With(3, 1), Field(1, "a").With(3, 2)), []string{`node "n"`, `"a"`, "twice"}},
	{Model(Field(Nodes, Field(2, "y"))), []string{`"y"`, "no operator"}},
	{Model(Field(Inputs, Value("x", Field(7, "")))), []string{`"x"`, "opaque"}},
	{Model(nest(500, func(g Message) Message { return Field(Nodes, Node("If", "y").With(5, Field(1, "g").With(6, g))) })),
		[]string{"(If)", "nested"}},
	{Model(Field(Inputs, Value("x", nest(500, func(t Message) Message { return Field(4, Field(1, t)) })))), []string{`"x"`, "nested"}},
}

func TestBadFiles(t *testing.T) {
	for _, bad := range badFiles {
		var err error
		size := Allocated(func() { _, err = Decode(bad.file) })
		WantError(t, err, bad.want...)
		if size > 1<<20 || len(fmt.Sprint(err)) > 250 {
			t.Errorf("allocated %d bytes for the error %v", size, err)
		}
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	file := goodWeights["float32[2] 1.5 -2"]
	for size := range len(file) {
		if _, err := Decode(file[:size]); err == nil {
			t.Errorf("the first %d of %d bytes decoded", size, len(file))
		}
	}
}

// TestSmallFilesStaySmall has files that would take a hundred times their size, or more.
func TestSmallFilesStaySmall(t *testing.T) {
	const million = 1 << 20
	many := func(number protowire.Number) Message { return bytes.Repeat(Field(number, ""), million) }
	long := strings.Repeat("\x00", million)
	inBranch := func(g Message) Message { return Field(Nodes, Node("If", "y").With(5, Field(1, "g").With(6, g))) }
	deep := Field(Initializers, Tensor(long, tensor.Int8))
	for range 90 {
		deep = inBranch(deep)
	}
	for name, file := range map[string]Message{
		"inputs": Model(many(Inputs)), "nodes": Model(many(Nodes)), "weights": Model(many(Initializers)),
		"functions": slices.Concat(Model(nil), many(25)), "attributes": Model(Field(Nodes, slices.Concat(Node("Op", "y"), many(5)))),
		"subgraphs": withAttributes(slices.Concat(Field(1, "a"), many(11))), "types": withAttributes(slices.Concat(Field(1, "a"), many(15))),
		"axes": withWeight(Tensor("w", tensor.Int8, long[:million/8])), "declared axes": Model(Field(Inputs, Value("x", Field(1, Field(2, many(1)))))),
		"strings": withWeight(slices.Concat(Tensor("w", tensor.String), many(6))), "numbers": withWeight(Tensor("w", tensor.Int64).With(7, long)),
		"a long name deep down": Model(deep),
	} {
		var err error
		if size := Allocated(func() { _, err = Decode(file) }); err == nil || size > 8*million {
			t.Errorf("%s: allocated %d bytes, with the error %.200v", name, size, err)
		}
	}
}

func TestWhatDecodingCopiesCountsAgainstLoadBytes(t *testing.T) {
	const count = 1 << 17
	for name, file := range map[string]Message{
		"parts":   Model(bytes.Repeat(Field(Inputs, Field(1, "name")), count)),
		"numbers": withWeight(Tensor("w", tensor.Int64, count).With(7, make([]byte, count))),
		"strings": withWeight(slices.Concat(Tensor("w", tensor.String, count), bytes.Repeat(Field(6, ""), count))),
		"list":    withAttributes(Field(1, "a").With(8, make([]byte, count))),
		"int2":    withWeight(Tensor("w", tensor.Int2, 4*count).With(9, make([]byte, count))),
	} {
		if _, err := Decode(file); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		_, err := Decode(file, WithLimits(graph.Limits{LoadBytes: 2 * count}))
		WantError(t, err, "LoadBytes")
	}
}
