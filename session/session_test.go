package session_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

type nodes = []*graph.Node

func open(t testing.TB, model *graph.Model, options ...session.Option) *session.Session {
	t.Helper()
	s, err := session.New(model, options...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v, want one with %q", err, text)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func floats(values ...float32) *tensor.Tensor { return mt.Of(values, len(values)) }

// scaling computes y = x·w and z = -x.
func scaling() *graph.Model {
	model := mt.Case{Nodes: nodes{mt.Node("Mul", "x,w", "y", nil), mt.Node("Neg", "x", "z", nil)},
		Weights: mt.Tensors{"w": floats(2, 3)}, Outputs: "y,z"}.Model()
	model.Graph.Inputs = []graph.ValueInfo{{Name: "x", Type: graph.TensorType(tensor.Float32, 2)}}
	return model
}

func TestWrongInputsSayWhatWasExpected(t *testing.T) {
	s, x, moved := open(t, scaling()), floats(1, 1), floats(1, 1)
	moved.Move()
	for want, inputs := range map[string]session.Values{
		`"x" is missing: expected float32[2]`: {},
		`no input "X": expected one of ["x"]`: {"X": x},
		`got int64[2], expected float32[2]`:   {"x": mt.Ints(1, 2)},
		`got float32[3], expected float32[2]`: {"x": floats(1, 2, 3)},
		`got float32[1 2], expected`:          {"x": mt.Of([]float32{1, 2}, 1, 2)},
		`got tensor.Sequence, expected`:       {"x": tensor.Sequence{x}},
		`got <nil>, expected`:                 {"x": nil},
		`has been moved`:                      {"x": moved},
		`session.WithOverridable("w")`:        {"x": x, "w": x},
	} {
		mentions(t, second(s.Run(t.Context(), inputs)), want)
		mt.Close(t, "y", mt.Must(s.Run(t.Context(), session.Values{"x": x}))["y"], floats(2, 3))
	}
}

func TestOpenListsEveryUnsupportedOperator(t *testing.T) {
	branch := mt.Graph("", "b", mt.Node("Inner", "x", "b", nil))
	c := mt.Case{Inputs: mt.Tensors{"x": floats(1)}, Nodes: nodes{mt.Node("First", "x", "a", nil), mt.Node("First", "a", "c", nil),
		mt.Node("my.domain.Second", "c", "d", nil), mt.Node("ortgo.MatMul", "d,d", "e", nil),
		mt.Node("If", "e", "y", mt.Attrs{"then_branch": branch, "else_branch": branch})}}
	_, err := session.New(c.Model())
	mentions(t, err, "First (opset 29) in 2 nodes", "my.domain.Second", "Inner", "ortgo.MatMul")
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Error("the error is not ErrUnsupported")
	}
}

func TestBrokenNodesAreNamed(t *testing.T) {
	for want, n := range map[string]*graph.Node{
		`(Relu): attribute "slope" is not supported`:                             mt.Node("Relu", "x", "y", mt.Attrs{"slope": 1}),
		`attribute "axis" is string`:                                             mt.Node("Flatten", "x", "y", mt.Attrs{"axis": "last"}),
		`it reads "ghost", which is not defined`:                                 mt.Node("Relu", "ghost", "y", nil),
		`input 1 is missing`:                                                     mt.Node("MatMul", "x", "y", nil),
		`it has 2 inputs`:                                                        mt.Node("Relu", "x,x", "y", nil),
		`is int64, but an earlier input makes it`:                                mt.Node("Add", "x,three", "y", nil),
		`perm [0 0] is not a permutation`:                                        mt.Node("Transpose", "x", "y", mt.Attrs{"perm": []int{0, 0}}),
		`(Reshape) with inputs [float32[2] int64[1]]: cannot reshape [2] to [3]`: mt.Node("Reshape", "x,three", "y", nil),
		`bytes of memory`:                                                        mt.Node("Expand", "x,huge", "y", nil),
	} {
		if strings.Contains(want, "memory") && ^uint(0)>>32 == 0 {
			continue // such a shape already overflows
		}
		weights := mt.Tensors{"three": mt.Ints(3), "huge": mt.Ints(1<<50, 1)}
		mt.Case{Nodes: nodes{n}, Inputs: mt.Tensors{"x": floats(1, 2)}, Weights: weights}.Refused(t, want)
	}
	mt.Case{Opset: 99, Nodes: nodes{mt.Node("Constant", "", "y", nil)}}.Refused(t, "version 99 of ai.onnx")
}

func TestOverridableInitializerKeepsItsDefault(t *testing.T) {
	s := open(t, scaling(), session.WithOverridable("w"))
	mt.Close(t, "set", mt.Must(s.Run(t.Context(), session.Values{"x": floats(1, 1), "w": floats(5, 7)}))["y"], floats(5, 7))
	mt.Close(t, "default", mt.Must(s.Run(t.Context(), session.Values{"x": floats(1, 1)}))["y"], floats(2, 3))
	mentions(t, second(session.New(scaling(), session.WithOverridable("x"))), "no initializer")
}

func TestSessionKeepsNothingOfItsModelOrInputs(t *testing.T) {
	model := scaling()
	model.Graph.Outputs = append(model.Graph.Outputs, graph.ValueInfo{Name: "w"}, graph.ValueInfo{Name: "x"})
	s, x := open(t, model), floats(1, 1)
	clear(mt.Must(tensor.Data[float32](model.Graph.Initializers["w"])))
	for range 2 {
		out := mt.Must(s.Run(t.Context(), session.Values{"x": x}))
		mt.Close(t, "y", out["y"], floats(2, 3))
		for _, value := range out {
			clear(mt.Must(tensor.Data[float32](value)))
		}
	}
}

// custom replaces an operator by a function that ignores its operands.
func custom(name string, run func(context.Context) error) session.Option {
	return session.WithOperators(ops.Custom{Name: name, New: func(*graph.Node, []tensor.DType) (ops.Kernel, error) {
		return ops.Kernel{
			Outputs: []tensor.DType{tensor.Float32},
			Shape:   func(in, out []tensor.Shape) error { out[0] = in[0]; return nil },
			Run:     func(ctx context.Context, _, _ []*tensor.Tensor) error { return run(ctx) },
		}, nil
	}})
}

func TestASubsetSkipsTheOtherNodes(t *testing.T) {
	s := open(t, scaling(), custom("Neg", func(context.Context) error { panic("Neg ran") }))
	inputs := session.Values{"x": floats(1, 1)}
	for range 2 {
		if out, err := s.Run(t.Context(), inputs, session.WithOutputs("y")); err != nil || len(out) != 1 {
			t.Fatalf("got %v, %v", out, err)
		}
		mentions(t, second(s.Run(t.Context(), inputs)), `"z" (Neg)`, "panic: Neg ran")
	}
	mentions(t, second(s.Run(t.Context(), inputs, session.WithOutputs("w"))), `no output "w"`)
}

func TestCancellationStopsAnEndlessLoop(t *testing.T) {
	var cancel context.CancelFunc
	left := 5
	body := mt.Graph("i,go,v", "go,next", mt.Node("Tick", "v", "next", nil))
	c := mt.Case{Nodes: nodes{mt.Node("Loop", "trips,,x", "y", mt.Attrs{"body": body})},
		Inputs: mt.Tensors{"trips": mt.Of([]int64{1 << 62}), "x": floats(1)}}
	s := open(t, c.Model(), custom("Tick", func(context.Context) error {
		left--
		if left == 0 {
			cancel()
		}
		return nil
	}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for range 2 {
		if _, err := s.Run(ctx, c.Values()); !errors.Is(err, context.Canceled) || left != 0 {
			t.Fatalf("got %v with %d ticks left", err, left)
		}
	}
	succeed(t, second(s.Run(t.Context(), session.Values{"trips": mt.Of([]int64{3}), "x": floats(1)})))
}

func TestConcurrentRunsEqualSerialOnes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	s := open(t, encoder(rng).Model(), session.WithThreads(2))
	var inputs, want []session.Values
	for length := 1; length < 70; length += 9 {
		inputs = append(inputs, session.Values{"x": mt.Random(rng, 2, length, width)})
		want = append(want, mt.Must(s.Run(t.Context(), inputs[len(inputs)-1])))
	}
	var group sync.WaitGroup
	for first := range 8 {
		group.Go(func() {
			for i := first; i < first+20; i++ {
				got, err := s.Run(t.Context(), inputs[i%len(inputs)])
				if err != nil || !slices.Equal(mt.Must(tensor.Data[float32](got["y"])), mt.Must(tensor.Data[float32](want[i%len(inputs)]["y"]))) {
					t.Errorf("run %d differs: %v", i, err)
				}
			}
		})
	}
	group.Wait()
}

func TestUseAfterClose(t *testing.T) {
	s := open(t, scaling())
	r := mt.Must(s.NewRunner())
	out := mt.Must(s.Run(t.Context(), session.Values{"x": floats(1, 1)}))
	succeed(t, s.Close(), s.Close())
	for _, err := range []error{second(s.Run(t.Context(), nil)), second(s.NewRunner()), r.Run(t.Context()), r.Bind("x", floats(1, 1))} {
		if !errors.Is(err, session.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
	mt.Close(t, "y", out["y"], floats(2, 3))
}

func TestOnlyLoadingLogs(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	s := open(t, scaling(), session.WithLogger(zap.New(core)))
	succeed(t, second(s.Run(t.Context(), session.Values{"x": floats(1, 1)})))
	if all := logs.All(); len(all) != 1 || all[0].Message != "model loaded" {
		t.Errorf("got %v", all)
	}
}

func TestListsInferTypesThatTheModelOmits(t *testing.T) {
	model := scaling()
	model.Metadata.Producer = "test"
	s := open(t, model)
	s.Inputs()[0].Type.Dims[0].Size = 9
	if in, out := s.Inputs()[0], s.Outputs()[1]; in.Type.String() != "float32[2]" || out.Name != "z" || out.Type.DType != tensor.Float32 || s.Metadata().Producer != "test" {
		t.Errorf("got %v and %v", in, out)
	}
}
