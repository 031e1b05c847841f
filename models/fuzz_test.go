package models

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// frugal calls decode, which must leave the file alone and allocate in step with it.
func frugal(t *testing.T, file []byte, decode func()) {
	t.Helper()
	before := bytes.Clone(file)
	if size := Allocated(decode); size > 8<<20+256*len(file) || !bytes.Equal(file, before) {
		t.Fatalf("decoding %d bytes allocated %d, or changed them", len(file), size)
	}
}

// watched fails the test if a file is opened outside the folder m.
type watched struct {
	t     *testing.T
	files fstest.MapFS
}

func (w watched) Open(name string) (fs.File, error) {
	if name != "m" && !below("m", name) {
		w.t.Errorf("%q was opened", name)
	}
	return w.files.Open(name)
}

// FuzzDecode reads a model that has external data beside it, and a file outside its folder that it must not reach.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(everyPart()))
	f.Add(externalModel("location", "data"))
	f.Add(externalModel("location", "../private"))
	f.Add(externalModel("location", "sub/../data", "offset", "8", "length", "8"))
	one := Tensor("", tensor.Int64, 1).With(7, 0)
	f.Add([]byte(withAttributes(Field(1, "a").With(10, one, one), Field(1, "b").With(23, Field(1, one).With(2, one).With(3, 4)),
		Field(1, "c").With(11, Field(Initializers, one)), Field(1, "d").With(15, Type(tensor.Bool, "n")))))
	for _, file := range goodWeights {
		f.Add([]byte(file))
	}
	for _, bad := range badFiles {
		f.Add(bad.file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		files := watched{t, fstest.MapFS{"m/m.onnx": {Data: file}, "m/data": {Data: slices.Repeat(weightData, 8)}, "private": {Data: weightData}}}
		var model *graph.Model
		var err error
		frugal(t, file, func() { model, err = LoadFS(files, "m/m.onnx", WithLimits(graph.Limits{LoadBytes: 1 << 20})) })
		if err != nil {
			if model != nil || !hasKind(err) {
				t.Fatalf("got %v with the error %#v", model, err)
			}
			return
		}
		if len(model.Opsets) == 0 {
			t.Error("the model has no opset")
		}
		checkGraph(t, model.Graph)
		for _, function := range model.Functions {
			checkGraph(t, &graph.Graph{Nodes: function.Nodes})
		}
	})
}

func hasKind(err error) bool {
	_, limited := errors.AsType[*graph.LimitError](err)
	return limited || errors.Is(err, graph.ErrInvalid) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported)
}

func checkGraph(t *testing.T, g *graph.Graph) {
	t.Helper()
	if sorted, _, err := g.Sorted(); err == nil && len(sorted) != len(g.Nodes) {
		t.Errorf("%d nodes became %d when sorted", len(g.Nodes), len(sorted))
	}
	for _, weight := range g.Initializers {
		checkTensor(t, weight)
	}
	for _, info := range slices.Concat(g.Inputs, g.Outputs) {
		if info.Type.Kind != graph.TensorKind && info.Type.Elem == nil {
			t.Errorf("%v holds nothing", info.Type)
		}
	}
	for _, n := range g.Nodes {
		if n.Op == "" {
			t.Errorf("%v has no operator", n)
		}
		for _, attribute := range n.Attributes {
			checkAttribute(t, attribute)
		}
	}
}

func checkAttribute(t *testing.T, attribute any) {
	t.Helper()
	switch value := attribute.(type) {
	case nil:
		t.Error("an attribute is nil")
	case *tensor.Tensor:
		checkTensor(t, value)
	case *graph.Graph:
		checkGraph(t, value)
	case []*tensor.Tensor:
		for _, item := range value {
			checkTensor(t, item)
		}
	case []*graph.Graph:
		for _, item := range value {
			checkGraph(t, item)
		}
	}
}

// checkTensor wants a sound shape, and elements that survive being written and read again.
func checkTensor(t *testing.T, x *tensor.Tensor) {
	t.Helper()
	count, err := dims.Check(x.Shape().Dims())
	if err != nil || !x.IsDense() {
		t.Fatalf("got %v, %v", x, err)
	}
	if count < 1<<10 && Show(t, roundTrip(t, x, graph.Type{})) != Show(t, x) {
		t.Errorf("%v changed when encoded", x)
	}
}

// FuzzDecodeValue wants every value that it can read to have an encoding that reads back as itself.
func FuzzDecodeValue(f *testing.F) {
	for kind, messages := range protos {
		for _, message := range messages {
			f.Add([]byte(message), uint8(kind))
		}
	}
	for _, file := range goodWeights {
		f.Add([]byte(peek([]byte(peek(file, 7)), Initializers)), uint8(graph.TensorKind))
	}
	f.Add([]byte(Field(2, 5).With(7, Field(2, 3).With(5, halves))), uint8(graph.SequenceKind))
	f.Fuzz(func(t *testing.T, file []byte, kind uint8) {
		// At any depth, an empty map takes the type of its values from here.
		inner := &graph.Type{DType: tensor.Float32}
		inner.Elem = inner
		declared := graph.Type{Kind: graph.Kind(kind % 4), Elem: inner}
		var value tensor.Value
		var err error
		frugal(t, file, func() { value, err = DecodeValue(file, declared) })
		if err != nil {
			return
		}
		if x, ok := value.(*tensor.Tensor); ok {
			checkTensor(t, x)
		}
		first, err := EncodeValue("", value)
		if err != nil {
			t.Fatal(err)
		}
		if second, err := EncodeValue("", roundTrip(t, value, declared)); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%x became %x, %v", first, second, err)
		}
	})
}
