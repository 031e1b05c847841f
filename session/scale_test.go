package session_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// A sketch builds a large model. Its input x is a 4×4 matrix.
type sketch struct {
	mt.Case
	functions []*graph.Function
	size      int
}

func (s *sketch) add(op string, attrs mt.Attrs, inputs ...string) string {
	name := fmt.Sprint("v", len(s.Nodes))
	s.Nodes = append(s.Nodes, mt.Node(op, strings.Join(inputs, ","), name, attrs))
	return name
}

func (s *sketch) weight(t *tensor.Tensor) string {
	name := fmt.Sprint("w", len(s.Weights))
	s.Weights[name] = t
	return name
}

func filled(value float32, rows, columns int) *tensor.Tensor {
	return mt.Of(slices.Repeat([]float32{value}, rows*columns), rows, columns)
}

// chain repeats a layer on its own result, and beside repeats one on nothing, until the model has its size.
func (s *sketch) chain(x string, layer func(x string) string) string {
	for len(s.Nodes) < s.size {
		x = layer(x)
	}
	return x
}

func (s *sketch) beside(layer func() string) (results []string) {
	for len(s.Nodes) < s.size {
		results = append(results, layer())
	}
	return results
}

// distinct is a node that reads x and equals no other.
func (s *sketch) distinct() string {
	return s.add("Add", nil, "x", s.weight(mt.Of([]float32{float32(len(s.Nodes))})))
}

var firstAxis = mt.Attrs{"axis": 0}

var largeGraphs = map[string]func(s *sketch){
	"chain": func(s *sketch) { s.chain("x", func(x string) string { return s.add("Sin", nil, x) }) },
	"reversed": func(s *sketch) {
		s.Outputs = s.chain("x", func(x string) string { return s.add("Softmax", nil, x) })
		slices.Reverse(s.Nodes)
	},
	"repeats": func(s *sketch) {
		s.add("Concat", firstAxis, s.beside(func() string { return s.add("Neg", nil, "x") })...)
	},
	"concat": func(s *sketch) { s.add("Concat", firstAxis, s.beside(s.distinct)...) },
	"sum":    func(s *sketch) { s.add("Sum", nil, s.beside(s.distinct)...) },
	"split": func(s *sketch) {
		for i := range s.size {
			s.Nodes = append(s.Nodes, mt.Node("Neg", fmt.Sprint("part", i), fmt.Sprint("y", i), nil))
		}
		var parts, outputs []string
		for _, n := range s.Nodes {
			parts, outputs = append(parts, n.Inputs[0]), append(outputs, n.Outputs[0])
		}
		s.Inputs["x"], s.Outputs = filled(1, s.size, 1), strings.Join(outputs, ",")
		s.Nodes = append(s.Nodes, mt.Node("Split", "x", strings.Join(parts, ","), mt.Attrs{"num_outputs": s.size}))
	},
	"inputs_outputs": func(s *sketch) {
		s.Outputs = strings.Join(s.beside(func() string {
			name := fmt.Sprint("x", len(s.Nodes))
			s.Inputs[name] = filled(1, 1, 1)
			return s.add("Neg", nil, s.add("Sin", nil, name))
		}), ",")
	},
	"shared_weight": func(s *sketch) {
		s.Inputs["x"] = filled(1, 1, 64)
		w := s.add("Transpose", nil, s.weight(filled(1./64, 64, 64)))
		s.chain("x", func(x string) string { return s.add("MatMul", nil, x, w) })
	},
	"constants": func(s *sketch) {
		one := s.weight(filled(1, 4, 4))
		s.add("Add", nil, "x", s.chain(one, func(x string) string { return s.add("Add", nil, x, one) }))
	},
	"subgraphs": func(s *sketch) {
		s.size, s.Inputs["flag"] = s.size/3, mt.Of([]bool{true})
		one := s.weight(filled(1, 4, 4))
		s.chain("x", func(x string) string {
			branch := func(op string) *graph.Graph { return mt.Graph("", "r", mt.Node(op, x+","+one, "r", nil)) }
			return s.add("If", mt.Attrs{"then_branch": branch("Add"), "else_branch": branch("Sub")}, "flag")
		})
	},
	"captures": func(s *sketch) {
		s.Inputs["flag"] = mt.Of([]bool{true})
		all := strings.Join(s.beside(s.distinct), ",")
		branch := mt.Graph("", "r", mt.Node("Concat", all, "r", firstAxis))
		s.add("If", mt.Attrs{"then_branch": branch, "else_branch": branch}, "flag")
	},
	"segments": func(s *sketch) {
		keep := s.weight(mt.Of([]bool{true, true, true, true}))
		s.chain("x", func(x string) string { return s.add("Compress", firstAxis, s.add("Sin", nil, x), keep) })
	},
	"fed_shapes": func(s *sketch) {
		s.chain("x", func(x string) string {
			name := fmt.Sprint("shape", len(s.Nodes))
			s.Inputs[name] = mt.Ints(2, 8)
			return s.add("Reshape", nil, x, name)
		})
	},
	"shape_arithmetic": func(s *sketch) {
		first, rest := s.weight(mt.Ints(0)), s.weight(mt.Ints(-1))
		s.chain("x", func(x string) string {
			rows := s.add("Gather", nil, s.add("Shape", nil, x), first)
			return s.add("Sin", nil, s.add("Reshape", nil, x, s.add("Concat", firstAxis, rows, rest)))
		})
	},
	"transformer": func(s *sketch) {
		s.Inputs["mask"] = filled(0, 4, 4)
		scale, gain := s.weight(mt.Of([]float32{0.5})), s.weight(mt.Of([]float32{1, 1, 1, 1}))
		dense := func(x string) string {
			return s.add("Add", nil, s.add("MatMul", nil, x, s.weight(filled(0.1, 4, 4))), gain)
		}
		s.chain("x", func(x string) string {
			h := s.add("LayerNormalization", nil, x, gain)
			scores := s.add("MatMul", nil, dense(h), s.add("Transpose", mt.Attrs{"perm": []int{1, 0}}, dense(h)))
			weights := s.add("Softmax", nil, s.add("Add", nil, s.add("Mul", nil, scores, scale), "mask"))
			x = s.add("Add", nil, x, dense(s.add("MatMul", nil, weights, dense(h))))
			return s.add("Add", nil, x, dense(s.add("Gelu", nil, dense(x))))
		})
	},
	"functions": func(s *sketch) {
		s.size /= 2
		s.chain("x", func(x string) string {
			name := fmt.Sprint("F", len(s.Nodes))
			s.functions = append(s.functions, function(name, mt.Node("Softmax", "a", "b", nil)))
			return s.add("local."+name, nil, x)
		})
	},
}

// function makes one from a to b.
func function(name string, nodes ...*graph.Node) *graph.Function {
	return &graph.Function{Domain: "local", Name: name, Inputs: []string{"a"}, Outputs: []string{"b"}, Nodes: nodes}
}

func largeGraph(name string, size int) (*graph.Model, session.Values) {
	s := &sketch{Case: mt.Case{Inputs: mt.Tensors{"x": filled(1, 4, 4)}, Weights: mt.Tensors{}}, size: size}
	largeGraphs[name](s)
	model := s.Model()
	model.Functions = s.functions
	return model, s.Values()
}

// loadAndRun returns the times of loading, of making a Runner, and of its first two runs.
func loadAndRun(t testing.TB, model *graph.Model, inputs session.Values) (r *session.Runner, took [3]time.Duration) {
	t.Helper()
	start := time.Now()
	s := mt.Must(session.New(model, session.WithThreads(1)))
	took[0], start = time.Since(start), time.Now()
	r = mt.Must(s.NewRunner())
	took[1], start = time.Since(start), time.Now()
	for range 2 {
		for name, value := range inputs {
			if err := r.Bind(name, value); err != nil {
				t.Fatal(err)
			}
		}
		if err := r.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	took[2] = time.Since(start)
	return r, took
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMemoryGrowsInStepWithTheGraph(t *testing.T) {
	for name := range largeGraphs {
		var bytes [2]uint64
		for i, size := range []int{200, 400} {
			model, inputs := largeGraph(name, size)
			bytes[i] = allocatedBy(func() { loadAndRun(t, model, inputs) })
		}
		if bytes[1] > bytes[0]*11/4 {
			t.Errorf("%s: twice the nodes take %d bytes instead of %d", name, bytes[1], bytes[0])
		}
	}
}

func BenchmarkLargeGraphs(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(largeGraphs)) {
		for _, size := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				model, inputs := largeGraph(name, size)
				var r *session.Runner
				var took [3]time.Duration
				for b.Loop() {
					r, took = loadAndRun(b, model, inputs)
				}
				for i, unit := range []string{"load-ms", "runner-ms", "runs-ms"} {
					b.ReportMetric(took[i].Seconds()*1000, unit)
				}
				var held runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&held)
				b.ReportMetric(float64(held.HeapAlloc)/1e6, "heap-MB")
				runtime.KeepAlive(r)
			})
		}
	}
}
