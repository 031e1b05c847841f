package models

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/ortgo/ortgo/graph"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func roundTrip(t *testing.T, value tensor.Value, declared graph.Type) tensor.Value {
	t.Helper()
	encoded, err := EncodeValue("name", value)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := DecodeValue(encoded, declared)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

var (
	half    = Field(2, int(tensor.Float32)).With(9, Raw[float32](0.5))
	halves  = Field(2, 1).With(3, half, half)
	intMap  = Field(2, int(tensor.Int64)).With(3, -1, 7).With(5, halves)
	textMap = Field(2, int(tensor.String)).With(4, "a", "b").With(5, halves)
	protos  = map[graph.Kind][]Message{
		graph.TensorKind:   {half},
		graph.SequenceKind: {halves, Field(2, 1), Field(2, 4).With(6, intMap, intMap)},
		graph.MapKind:      {intMap, textMap},
		graph.OptionalKind: {Field(2, 0), Field(2, 1).With(3, half), Field(2, 3).With(5, halves)},
	}
)

func TestValuesEncodeAsONNXDoes(t *testing.T) {
	for kind, messages := range protos {
		for _, want := range messages {
			value, err := DecodeValue(want, graph.Type{Kind: kind})
			if err != nil {
				t.Fatal(err)
			}
			if got, err := EncodeValue("", value); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%v: got %x, %v; want %x", value, got, err, want)
			}
		}
	}
}

func TestMaps(t *testing.T) {
	declared := graph.Type{Kind: graph.MapKind, Elem: &graph.Type{DType: tensor.Float64}}
	if got, err := DecodeValue(intMap, declared); !reflect.DeepEqual(got, tensor.Map[int64, float32]{-1: 0.5, 7: 0.5}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, want := range []tensor.Value{
		tensor.Map[string, string]{"a": "x", "b": ""}, tensor.Map[int64, int64]{3: 4, 1: 2}, tensor.Map[string, float64]{},
	} {
		if got := roundTrip(t, want, declared); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	_, err := DecodeValue(intMap.With(3, 9), declared)
	WantError(t, err, "3 keys but 2 values")
}

func TestViewsEncodeInRowMajorOrder(t *testing.T) {
	x, _ := tensor.Of([]int32{1, 2, 3, 4, 5, 6}, 2, 3)
	view, _ := x.Permute(1, 0)
	if got := Show(t, roundTrip(t, view, graph.Type{})); got != "int32[3 2] 1 4 2 5 3 6" {
		t.Error("got", got)
	}
}

func TestBadValues(t *testing.T) {
	_, err := DecodeValue(nil, graph.Type{})
	WantError(t, err, "empty")
	_, err = DecodeValue(half, graph.Type{Kind: graph.SequenceKind})
	WantError(t, err, "not a sequence")
	_, err = DecodeValue(nest(500, func(s Message) Message { return Field(5, s) }), graph.Type{Kind: graph.SequenceKind})
	WantError(t, err, "nested")
	_, err = EncodeValue("", tensor.Sequence{tensor.Optional{}, tensor.Sequence{}})
	WantError(t, err, "item 1")
	_, err = DecodeValue(halves.With(5, halves), graph.Type{Kind: graph.SequenceKind})
	WantError(t, err, "item 2", "another kind")
	_, err = DecodeValue(Field(4, Field(1, half).With(3, 1<<30)), graph.Type{Kind: graph.SequenceKind})
	WantError(t, err, "sparse")
	_, err = DecodeValue(bytes.Repeat(Field(5, ""), 1<<20), graph.Type{Kind: graph.SequenceKind})
	WantError(t, err, "empty parts")
	_, err = DecodeValue([]byte("PK\x03\x04\x00\x00"), graph.Type{})
	WantError(t, err, "zip")
	endless := tensor.Sequence{nil}
	endless[0] = endless
	_, err = EncodeValue("", endless)
	WantError(t, err, "nested")
	_, err = EncodeValue("", (*tensor.Tensor)(nil))
	WantError(t, err, "nil")
}
