// Package onnxtest lets tests spell out ONNX files field by field, damaged ones included.
// The field numbers are those of ONNX's onnx-ml.proto.
package onnxtest

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/tensor"
)

// Message is an encoded protobuf message.
type Message []byte

// Field encodes a field once for each value: an int, a float32, a string, a []byte or a Message.
func Field(number protowire.Number, values ...any) (m Message) {
	bytes := func(b []byte) { m = protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), b) }
	for _, value := range values {
		switch v := value.(type) {
		case int:
			m = protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
		case float32:
			m = protowire.AppendFixed32(protowire.AppendTag(m, number, protowire.Fixed32Type), math.Float32bits(v))
		case string:
			bytes([]byte(v))
		case []byte:
			bytes(v)
		case Message:
			bytes(v)
		default:
			panic(fmt.Sprintf("onnxtest: cannot encode a %T", value))
		}
	}
	return m
}

// With returns the message with one more field.
func (m Message) With(number protowire.Number, values ...any) Message {
	return slices.Concat(m, Field(number, values...))
}

// Raw returns numbers in little-endian order.
func Raw[T any](values ...T) []byte {
	raw, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		panic(err)
	}
	return raw
}

// Tensor returns a TensorProto that has no data yet.
func Tensor(name string, dtype tensor.DType, dims ...any) Message {
	return Field(1, dims...).With(2, int(dtype)).With(8, name)
}

// External returns the tensor with its data in the file that the keys and values describe.
func (m Message) External(entries ...string) Message {
	for pair := range slices.Chunk(entries, 2) {
		m = m.With(13, Field(1, pair[0]).With(2, pair[1]))
	}
	return m.With(14, 1)
}

// Type returns the TypeProto of a tensor. A dimension is an int or a name.
func Type(dtype tensor.DType, dims ...any) Message {
	var shape Message
	for _, dim := range dims {
		if name, ok := dim.(string); ok {
			shape = shape.With(1, Field(2, name))
		} else {
			shape = shape.With(1, Field(1, dim))
		}
	}
	return Field(1, Field(1, int(dtype)).With(2, shape))
}

// Value returns a ValueInfoProto.
func Value(name string, valueType Message) Message { return Field(1, name).With(2, valueType) }

// Node returns a NodeProto with one output.
func Node(op, output string, inputs ...any) Message {
	return Field(1, inputs...).With(2, output).With(4, op)
}

// The fields of a GraphProto.
const (
	Nodes        = 1
	Initializers = 5
	Inputs       = 11
	Outputs      = 12
)

// Model returns a ModelProto of opset 17.
func Model(graph Message) Message { return Field(1, 8).With(7, graph).With(8, Field(2, 17)) }

// Write writes files, named by slash-separated paths, into a new temporary folder and returns it.
func Write(t testing.TB, files map[string][]byte) string {
	t.Helper()
	folder := t.TempDir()
	for name, contents := range files {
		path := filepath.Join(folder, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}
