package soak

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// shapes is the number of different input shapes that each model meets.
const shapes = 1024

type model struct {
	name    string
	graph   Message
	outputs []string
	inputs  func(shape int) session.Values
	// spoil changes inputs so that a node refuses them.
	spoil func(session.Values)
	// stall, if set, changes inputs so that the run never ends.
	stall func(session.Values)
	// state, if set, makes a question three runs of a Runner.
	state []session.RunOption
}

var models = []model{transformer(), convolutions(), loop(), selection(), decoder()}

// writeModels returns a folder that has a file for each model.
func writeModels(t testing.TB) string {
	files := map[string][]byte{}
	for _, m := range models {
		g := m.graph
		for _, name := range m.outputs {
			g = g.With(Outputs, Field(1, name))
		}
		files[m.name+".onnx"] = Model(g)
	}
	return Write(t, files)
}

func (m *model) open(folder string, options ...session.Option) (*session.Session, error) {
	return session.Open(filepath.Join(folder, m.name+".onnx"), options...)
}

var noise = mt.Must(tensor.Data[float32](mt.Random(rand.New(rand.NewPCG(1, 2)), 1<<16)))

// floats returns a piece of the noise, which all callers read at once.
func floats(start int, shape ...int) *tensor.Tensor {
	return mt.Of(noise[start:start+dims.Count(shape)], shape...)
}

func weight(name string, shape ...int) Message {
	values, sizes := make([]float32, dims.Count(shape)), []any{}
	rng := rand.New(rand.NewPCG(uint64(len(values)), uint64(name[len(name)-1])))
	for i := range values {
		values[i] = float32(rng.NormFloat64()) / 5
	}
	for _, size := range shape {
		sizes = append(sizes, size)
	}
	return Field(Initializers, Tensor(name, tensor.Float32, sizes...).With(9, Raw(values...)))
}

func integers(name string, values ...int64) Message {
	return Field(Initializers, Tensor(name, tensor.Int64, len(values)).With(9, Raw(values...)))
}

func input(name string, dtype tensor.DType, sizes ...any) Message {
	return Field(Inputs, Value(name, Type(dtype, sizes...)))
}

// node takes names that are separated by commas.
func node(op, inputs, outputs string, attributes ...any) Message {
	n := Field(4, op).With(5, attributes...)
	for name := range strings.SplitSeq(inputs, ",") {
		n = n.With(1, name)
	}
	for name := range strings.SplitSeq(outputs, ",") {
		n = n.With(2, name)
	}
	return Field(Nodes, n)
}

func number(name string, value int) Message   { return Field(1, name).With(3, value).With(20, 2) }
func list(name string, values ...any) Message { return Field(1, name).With(8, values...).With(20, 7) }

func transformer() model {
	const words, width = 100, 32
	heads := func(name string, perm ...any) Message {
		return slices.Concat(weight("w"+name, width, width), node("MatMul", "n,w"+name, name+"1"),
			node("Reshape", name+"1,split", name+"2"), node("Transpose", name+"2", name, list("perm", perm...)))
	}
	return model{
		name: "transformer", outputs: []string{"y", "pooled"},
		graph: slices.Concat(input("ids", tensor.Int64, "batch", "length"),
			weight("table", words, width), weight("gain", width), weight("bias", width), weight("up", width, 2*width),
			weight("down", 2*width, width), integers("split", 0, 0, 2, width/2), integers("join", 0, 0, width),
			node("Gather", "table,ids", "x"), node("LayerNormalization", "x,gain,bias", "n"),
			heads("q", 0, 2, 1, 3), heads("k", 0, 2, 3, 1), heads("v", 0, 2, 1, 3),
			node("MatMul", "q,k", "scores"), node("Softmax", "scores", "p"), node("MatMul", "p,v", "a1"),
			node("Transpose", "a1", "a2", list("perm", 0, 2, 1, 3)), node("Reshape", "a2,join", "a"), node("Add", "x,a", "r"),
			node("MatMul", "r,up", "h1"), node("Relu", "h1", "h2"), node("MatMul", "h2,down", "h"), node("Add", "r,h", "y"),
			node("ReduceMean", "y", "pooled", list("axes", 1))),
		inputs: func(shape int) session.Values {
			batch, length := 1+shape%8, 1+shape/8
			ids := make([]int64, batch*length)
			for i := range ids {
				ids[i] = int64((i*i + shape) % words)
			}
			return session.Values{"ids": mt.Of(ids, batch, length)}
		},
		spoil: func(v session.Values) { mt.Must(tensor.Data[int64](v["ids"]))[0] = words },
	}
}

func convolutions() model {
	pads := list("pads", 1, 1, 1, 1)
	return model{
		name: "convolutions", outputs: []string{"map", "pooled"},
		graph: slices.Concat(input("x", tensor.Float32, 1, "channels", "height", "width"),
			weight("w1", 24, 3, 3, 3), weight("b", 24), weight("w2", 24, 24, 3, 3), weight("w3", 24, 1, 3, 3), weight("w4", 10, 24, 1, 1),
			node("Conv", "x,w1,b", "c1", pads), node("Relu", "c1", "r1"), node("Conv", "r1,w2", "c2", pads), node("Add", "c2,r1", "r2"),
			node("MaxPool", "r2", "small", list("kernel_shape", 2, 2), list("strides", 2, 2)),
			node("Conv", "small,w3", "c3", pads, number("group", 24)), node("Conv", "c3,w4", "map"),
			node("GlobalAveragePool", "map", "pooled")),
		inputs: func(shape int) session.Values {
			return session.Values{"x": floats(shape, 1, 3, 4+shape%32, 4+shape/32)}
		},
		spoil: func(v session.Values) { v["x"] = floats(0, 1, 4, 9, 9) },
	}
}

func loop() model {
	body := slices.Concat(input("turn", tensor.Int64), input("going", tensor.Bool), input("h", tensor.Float32, "rows", "columns"),
		node("MatMul", "h,w", "product"), node("Tanh", "product", "next"), node("Identity", "going", "more"),
		Field(Outputs, Field(1, "more"), Field(1, "next")))
	return model{
		name: "loop", outputs: []string{"y"},
		graph: slices.Concat(input("x", tensor.Float32, "rows", "columns"), input("turns", tensor.Int64), weight("w", 20, 20),
			node("Loop", "turns,,x", "y", Field(1, "body").With(6, body).With(20, 5))),
		inputs: func(shape int) session.Values {
			return session.Values{"x": floats(shape, 1+shape, 20), "turns": mt.Of([]int64{int64(shape % 7)})}
		},
		spoil: func(v session.Values) { v["x"], v["turns"] = floats(0, 5, 21), mt.Of([]int64{2}) },
		stall: func(v session.Values) { v["turns"] = mt.Of([]int64{1 << 62}) },
	}
}

// selection has shapes that depend on the data.
func selection() model {
	return model{
		name: "selection", outputs: []string{"where", "best", "sums"},
		graph: slices.Concat(input("x", tensor.Float32, "rows", 12), input("k", tensor.Int64, 1), weight("w", 12, 30), weight("bar", 1),
			node("ReduceMean", "x", "score", list("axes", 1), number("keepdims", 0)), node("Greater", "score,bar", "keep"),
			node("NonZero", "keep", "where"), node("Compress", "x,keep", "kept", number("axis", 0)),
			node("MatMul", "kept,w", "product"), node("TopK", "product,k", "best,places"),
			integers("last", 1), node("ReduceSum", "best,last", "sums")),
		inputs: func(shape int) session.Values {
			return session.Values{"x": floats(7*shape, shape, 12), "k": mt.Ints(int64(1 + shape%9))}
		},
		spoil: func(v session.Values) { v["k"] = mt.Ints(31) },
	}
}

// decoder attends to a cache that grows.
func decoder() model {
	return model{
		name: "decoder", outputs: []string{"y", "present"}, state: []session.RunOption{session.WithState("present", "past")},
		graph: slices.Concat(input("x", tensor.Float32, "heads", "new", 16), input("past", tensor.Float32, "heads", "old", 16),
			node("Concat", "past,x", "present", number("axis", 1)), node("Transpose", "present", "keys", list("perm", 0, 2, 1)),
			node("MatMul", "x,keys", "scores"), node("Softmax", "scores", "p"), node("MatMul", "p,present", "y")),
		inputs: func(shape int) session.Values {
			return session.Values{"x": floats(shape, 3, 1+shape%8, 16), "past": floats(3*shape, 3, shape/8, 16)}
		},
		spoil: func(v session.Values) { v["x"] = floats(0, 2, 1, 16) },
	}
}
