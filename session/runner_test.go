package session_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const width = 64

// encoder is a transformer layer, with the shape arithmetic that exporters write.
func encoder(rng *rand.Rand) mt.Case {
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Random(rng, 1, 3, width)}, Weights: mt.Tensors{
		"heads": mt.Ints(4, -1), "scale": mt.Of([]float32{0.02}), "gain": mt.Random(rng, width), "o": mt.Random(rng, width, width)}}
	c.Nodes = nodes{mt.Node("Shape", "x", "whole", nil), mt.Node("Shape", "x", "leading", mt.Attrs{"end": 2}),
		mt.Node("Concat", "leading,heads", "split", mt.Attrs{"axis": 0})}
	for i, name := range []string{"q", "k", "v"} {
		c.Weights[name+"w"] = mt.Random(rng, width, width)
		c.Nodes = append(c.Nodes, mt.Node("MatMul", "x,"+name+"w", name+"1", nil), mt.Node("Reshape", name+"1,split", name+"2", nil),
			mt.Node("Transpose", name+"2", name, mt.Attrs{"perm": [][]int{{0, 2, 1, 3}, {0, 2, 3, 1}}[i%2]}))
	}
	c.Nodes = append(c.Nodes, mt.Node("MatMul", "q,k", "dots", nil), mt.Node("Mul", "dots,scale", "scores", nil),
		mt.Node("Softmax", "scores", "p", nil), mt.Node("MatMul", "p,v", "mixed", nil),
		mt.Node("Transpose", "mixed", "joined", mt.Attrs{"perm": []int{0, 2, 1, 3}}), mt.Node("Reshape", "joined,whole", "flat", nil),
		mt.Node("MatMul", "flat,o", "projected", nil), mt.Node("Add", "projected,x", "sum", nil),
		mt.Node("LayerNormalization", "sum,gain", "y", nil))
	return c
}

// tangle has views that turn into copies with the shapes, in-place steps, shapes that come from data, and subgraphs.
func tangle() mt.Case {
	grow := mt.Graph("i,go,v", "go,longer", mt.Node("Neg", "v", "negated", nil), mt.Node("Concat", "negated,flat", "longer", mt.Attrs{"axis": 0}))
	return mt.Case{
		Inputs:  mt.Tensors{"x": mt.Of([]float32{1}, 1, 1, 1), "to": mt.Ints(1, -1), "trips": mt.Of([]int64{1}), "flag": mt.Of([]bool{true})},
		Weights: mt.Tensors{"line": mt.Ints(-1), "zero": mt.Of([]float32{0})},
		Outputs: "shaped,chosen,total,places,looped,t",
		Nodes: nodes{
			mt.Node("Exp", "x", "e", nil), mt.Node("Transpose", "e", "t", mt.Attrs{"perm": []int{2, 0, 1}}),
			mt.Node("Reshape", "t,line", "flat", nil), mt.Node("Softmax", "e", "s", nil), mt.Node("Sub", "s,x", "d", nil),
			mt.Node("Greater", "d,zero", "positive", nil), mt.Node("NonZero", "positive", "places", nil),
			mt.Node("Cast", "places", "counted", mt.Attrs{"to": 1}), mt.Node("ReduceSum", "counted", "total", nil),
			mt.Node("If", "flag", "chosen", mt.Attrs{
				"then_branch": mt.Graph("", "a", mt.Node("Add", "d,e", "a", nil)),
				"else_branch": mt.Graph("", "b", mt.Node("Transpose", "s", "b", nil))}),
			mt.Node("Loop", "trips,,flat", "looped", mt.Attrs{"body": grow}),
			mt.Node("Tanh", "looped", "bent", nil), mt.Node("Reshape", "bent,to", "shaped", nil),
		}}
}

func tangleInputs(rng *rand.Rand) session.Values {
	size := func() int { return 1 + rng.IntN(1+rng.IntN(7)) }
	x := mt.Must(mt.Random(rng, size(), size(), size()).Permute(rng.Perm(3)...))
	return session.Values{"x": x, "to": mt.Ints(int64(1+rng.IntN(2)), -1),
		"trips": mt.Of([]int64{int64(rng.IntN(4))}), "flag": mt.Of([]bool{rng.IntN(2) == 0})}
}

func TestAReusedPoisonedRunnerEqualsAFreshOne(t *testing.T) {
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	rng := rand.New(rand.NewPCG(3, 4))
	encoderInputs := func(rng *rand.Rand) session.Values {
		return session.Values{"x": mt.Random(rng, 1+rng.IntN(3), 1+rng.IntN(1+rng.IntN(40)), width)}
	}
	for _, c := range []struct {
		mt.Case
		draw func(*rand.Rand) session.Values
	}{{tangle(), tangleInputs}, {encoder(rng), encoderInputs}} {
		plain := open(t, c.Model(), session.WithoutOptimization())
		reused, inputs, successes := mt.Must(open(t, c.Model()).NewRunner()), c.draw(rng), 0
		for range 400 {
			for name, value := range c.draw(rng) {
				if rng.IntN(2) == 0 {
					inputs[name] = value
				}
			}
			fresh := mt.Must(plain.NewRunner())
			for name, value := range inputs {
				succeed(t, fresh.Bind(name, value), reused.Bind(name, value))
			}
			want, got := fresh.Run(t.Context()), reused.Run(t.Context())
			if (want == nil) != (got == nil) {
				t.Fatalf("with %v: got %v, want %v", inputs, got, want)
			}
			for _, info := range plain.Outputs() {
				if want == nil {
					successes++
					mt.Close(t, info.Name, mt.Must(reused.Output(info.Name)), mt.Must(fresh.Output(info.Name)).(*tensor.Tensor))
				}
			}
		}
		if successes < 200 {
			t.Errorf("only %d outputs were compared", successes)
		}
	}
}

func TestAWarmRunnerDoesNotAllocateAsShapesChange(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	var lengths, tangles []session.Values
	for _, length := range []int{200, 1, 17, 199, 2, 64} {
		lengths = append(lengths, session.Values{"x": mt.Random(rng, 1, length, width)})
		tangles = append(tangles, tangleInputs(rng))
		tangles[len(tangles)-1]["to"] = mt.Ints(1, -1)
	}
	for i, c := range []mt.Case{encoder(rng), tangle()} {
		r, ctx := mt.Must(open(t, c.Model(), session.WithThreads(2)).NewRunner()), t.Context()
		count := allocs.Count(func() {
			for _, inputs := range [][]session.Values{lengths, tangles}[i] {
				for name, value := range inputs {
					succeed(t, r.Bind(name, value))
				}
				succeed(t, r.Run(ctx))
			}
		})
		if count != 0 {
			t.Errorf("model %d: %d allocations", i, count)
		}
	}
}

func TestSessionRunAllocatesOnlyWhatItReturns(t *testing.T) {
	c := encoder(rand.New(rand.NewPCG(1, 1)))
	s, inputs, ctx := open(t, c.Model()), c.Values(), t.Context()
	const mapAndTensor = 2 + 2
	for _, options := range [][]session.RunOption{nil, {session.WithOutputs("y")}} {
		if count := allocs.Count(func() { succeed(t, second(s.Run(ctx, inputs, options...))) }); count > mapAndTensor {
			t.Errorf("%d allocations", count)
		}
	}
}

func TestAnEncoderRunsWithoutCopies(t *testing.T) {
	c := encoder(rand.New(rand.NewPCG(1, 1)))
	steps := c.Steps(t)
	if !slices.Contains(steps, "ortgo.Attention") || len(steps) > 6 {
		t.Errorf("got the steps %v", steps)
	}
	if stats := c.Runner(t).Stats(); stats.ArenaBytes == 0 || stats.ArenaBytes != stats.ArenaLowerBoundBytes || stats.PatternMisses != 1 {
		t.Errorf("got %+v", stats)
	}
}

func TestBoundOutputsOfAnyLayout(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Random(rng, 3, 4, 5)},
		Nodes: nodes{mt.Node("Tanh", "x", "t", nil), mt.Node("Transpose", "t", "y", mt.Attrs{"perm": []int{1, 2, 0}})}}
	want, r := c.Run(t)["y"].(*tensor.Tensor), c.Runner(t)
	for _, target := range []*tensor.Tensor{
		mt.Random(rng, 4, 5, 3),
		mt.Must(mt.Random(rng, 5, 3, 4).Permute(2, 0, 1)),
		mt.Must(mt.Random(rng, 4, 10, 3).Slice(1, 0, 10, 2)),
		nil,
	} {
		succeed(t, r.Bind("y", target), r.Run(t.Context()))
		if target == nil {
			target = mt.Must(r.Output("y")).(*tensor.Tensor)
		} else if mt.Must(r.Output("y")) != tensor.Value(target) {
			t.Error("Output is not the bound tensor")
		}
		mt.Close(t, "y", target, want)
		if arena := r.Stats().ArenaBytes; target.IsDense() && arena > 256 {
			t.Errorf("%d bytes of arena", arena)
		}
	}
	succeed(t, r.Bind("y", mt.Random(rng, 4, 5)))
	mentions(t, r.Run(t.Context()), "is float32[4 5 3], but the tensor bound to it is float32[4 5]")
	mentions(t, second(r.Output("y")), "until Run succeeds")
	succeed(t, r.Bind("y", mt.Must(c.Inputs["x"].Reshape(4, 5, 3))))
	mentions(t, r.Run(t.Context()), "overlaps input")
	mentions(t, r.Bind("y", mt.Must(floats(1).Broadcast(4, 5, 3))), "broadcast")
	mentions(t, r.Bind("y", mt.Ints(1)), "float32")
}

func TestAnOutputCanFeedTheNextRun(t *testing.T) {
	c := mt.Case{Inputs: mt.Tensors{"past": floats(1)}, Weights: mt.Tensors{"first": floats(0)},
		Nodes: nodes{mt.Node("Neg", "past", "negated", nil), mt.Node("Concat", "first,negated,past", "present", mt.Attrs{"axis": 0})}}
	r := c.Runner(t)
	succeed(t, r.Bind("past", mt.Must(r.Output("present"))))
	want := []float32{0, -1, 1}
	for range 5 {
		next := []float32{0}
		for _, x := range want {
			next = append(next, -x)
		}
		want = append(next, want...)
		succeed(t, r.Run(t.Context()))
		mt.Close(t, "present", mt.Must(r.Output("present")), floats(want...))
	}
}

func TestAMovedOutputIsNotOverwritten(t *testing.T) {
	r := mt.Must(open(t, scaling()).NewRunner())
	succeed(t, r.Bind("x", floats(1, 1)), r.Run(t.Context()))
	kept := mt.Must(r.Output("y")).(*tensor.Tensor).Move()
	succeed(t, r.Bind("x", floats(2, 2)), r.Run(t.Context()))
	mt.Close(t, "kept", kept, floats(2, 3))
	mt.Close(t, "y", mt.Must(r.Output("y")), floats(4, 6))
}

func tinyMLP() mt.Case {
	rng := rand.New(rand.NewPCG(1, 1))
	return mt.Case{Inputs: mt.Tensors{"x": mt.Random(rng, 1, 16)},
		Weights: mt.Tensors{"w1": mt.Random(rng, 16, 32), "b1": mt.Random(rng, 32), "w2": mt.Random(rng, 32, 32),
			"b2": mt.Random(rng, 32), "w3": mt.Random(rng, 32, 4), "b3": mt.Random(rng, 4)},
		Nodes: nodes{mt.Node("Gemm", "x,w1,b1", "g1", nil), mt.Node("Relu", "g1", "h1", nil), mt.Node("Gemm", "h1,w2,b2", "g2", nil),
			mt.Node("Relu", "g2", "h2", nil), mt.Node("Gemm", "h2,w3,b3", "g3", nil), mt.Node("Softmax", "g3", "y", nil)}}
}

func BenchmarkTinyRunner(b *testing.B) {
	r := tinyMLP().Runner(b)
	for b.Loop() {
		if err := r.Run(context.Background()); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkTinySessionRun reports, as x-one, the throughput of two callers over that of one. They take
// turns, and have the same processors. Add -mutexprofile to see that they share no lock.
func BenchmarkTinySessionRun(b *testing.B) {
	const runs = 50_000
	c := tinyMLP()
	s := open(b, c.Model(), session.WithThreads(1))
	seconds := func(callers int) float64 {
		var group sync.WaitGroup
		start := time.Now()
		for range callers {
			group.Go(func() {
				inputs := c.Values()
				for range runs {
					if _, err := s.Run(context.Background(), inputs); err != nil {
						b.Error(err)
					}
				}
			})
		}
		group.Wait()
		return time.Since(start).Seconds()
	}
	var one, two float64
	for b.Loop() {
		one, two = one+seconds(1), two+seconds(2)
	}
	b.ReportMetric(1e9*one/float64(b.N*runs), "ns/op")
	b.ReportMetric(2*one/two, "x-one")
}
