package runtime_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func TestTimingsCountWork(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	r := func(shape ...int) *tensor.Tensor { return mt.Random(rng, shape...) }
	node := func(op, inputs string, attrs mt.Attrs) nodes { return nodes{mt.Node(op, inputs, "y", attrs)} }
	padded := mt.Attrs{"pads": []int{1, 1, 1, 1}}
	body := mt.Graph("i,go,v", "go,next", mt.Node("MatMul", "v,w", "next", nil))
	for _, test := range []struct {
		op string
		mt.Case
		// Bytes are given in elements of four bytes.
		flops, words int64
	}{
		{"MatMul", mt.Case{Nodes: node("MatMul", "a,b", nil), Inputs: mt.Tensors{"a": r(5, 2, 3), "b": r(3, 4)}}, 2 * 10 * 3 * 4, 30 + 12 + 40},
		// The transposed factor is copied first.
		{"Gemm", mt.Case{Nodes: node("Gemm", "a,b", mt.Attrs{"transA": 1}), Inputs: mt.Tensors{"a": r(3, 2), "b": r(3, 4)}}, 2 * 2 * 3 * 4, 6 + 12 + 8 + 2*6},
		{"ortgo.MatMul", mt.Case{Nodes: nodes{mt.Node("MatMul", "a,b", "p", nil), mt.Node("Relu", "p", "y", nil)},
			Inputs: mt.Tensors{"a": r(2, 3)}, Weights: mt.Tensors{"b": r(3, 4)}}, 2 * 2 * 3 * 4, 6 + 12 + 8},
		{"MatMulInteger", mt.Case{Nodes: node("MatMulInteger", "a,b", nil), Inputs: mt.Tensors{"a": mt.Of(make([]uint8, 8), 2, 4)},
			Weights: mt.Tensors{"b": mt.Of(make([]int8, 12), 4, 3)}}, 2 * 2 * 4 * 3, 2 + 3 + 6},
		{"Conv", mt.Case{Nodes: node("Conv", "x,w", mt.Attrs{"group": 2}), Inputs: mt.Tensors{"x": r(1, 4, 5, 5)},
			Weights: mt.Tensors{"w": r(6, 2, 3, 3)}}, 2 * 6 * 9 * 2 * 9, unchecked},
		{"ConvTranspose", mt.Case{Nodes: node("ConvTranspose", "x,w", mt.Attrs{"strides": []int{2, 2}}), Inputs: mt.Tensors{"x": r(1, 4, 5, 5)},
			Weights: mt.Tensors{"w": r(4, 3, 2, 2)}}, 2 * 100 * 3 * 4, unchecked},
		{"ortgo.SeparableConv", mt.Case{
			Nodes:  nodes{mt.Node("Conv", "x,e", "a", nil), mt.Node("Conv", "a,d", "b", mt.Attrs{"group": 16, "strides": []int{2, 2}}), mt.Node("Conv", "b,p", "y", nil)},
			Inputs: mt.Tensors{"x": r(2, 8, 7, 7)}, Weights: mt.Tensors{"e": r(16, 8, 1, 1), "d": r(16, 1, 3, 3), "p": r(4, 16, 1, 1)},
		}, 2 * 2 * (49*16*8 + 9*16*9 + 9*4*16), unchecked},
		{"ortgo.PooledConv", mt.Case{
			Nodes:  nodes{mt.Node("Conv", "x,w", "a", mt.Attrs{"strides": []int{2, 2}}), mt.Node("MaxPool", "a", "y", mt.Attrs{"kernel_shape": []int{2, 2}})},
			Inputs: mt.Tensors{"x": r(1, 3, 9, 9)}, Weights: mt.Tensors{"w": r(16, 3, 3, 3)},
		}, 2 * 16 * 16 * 27, unchecked},
		{"ortgo.JoinedConv", mt.Case{
			Nodes:  nodes{mt.Node("Conv", "x,v", "a", nil), mt.Node("Conv", "x,w", "b", padded), mt.Node("Concat", "a,b", "y", mt.Attrs{"axis": 1})},
			Inputs: mt.Tensors{"x": r(1, 8, 4, 4)}, Weights: mt.Tensors{"v": r(16, 8, 1, 1), "w": r(32, 8, 3, 3)},
		}, 2 * 16 * (16*8 + 32*72), unchecked},
		{"ortgo.Attention", mt.Case{
			Nodes:  nodes{mt.Node("MatMul", "q,k", "s", nil), mt.Node("Softmax", "s", "p", nil), mt.Node("MatMul", "p,v", "y", nil)},
			Inputs: mt.Tensors{"q": r(1, 2, 3, 8), "k": r(1, 2, 8, 5), "v": r(1, 2, 5, 4)},
		}, 2 * 2 * 3 * 5 * (8 + 4), 48 + 80 + 40 + 24},
		{"ortgo.HeadAttention", mt.Case{Nodes: node("Attention", "q,k,v", nil),
			Inputs: mt.Tensors{"q": r(1, 4, 3, 8), "k": r(1, 2, 5, 8), "v": r(1, 2, 5, 4)}}, 2 * 4 * 3 * 5 * (8 + 4), 96 + 80 + 40 + 48},
		{"LSTM", mt.Case{Nodes: node("LSTM", "x,w,r", mt.Attrs{"hidden_size": 4}), Inputs: mt.Tensors{"x": r(5, 2, 3)},
			Weights: mt.Tensors{"w": r(1, 16, 3), "r": r(1, 16, 4)}}, 2 * 10 * 16 * (3 + 4), 30 + 48 + 64 + 40},
		{"Add", mt.Case{Nodes: node("Add", "a,b", nil), Inputs: mt.Tensors{"a": r(3, 4), "b": r(4)}}, 12, 12 + 4 + 12},
		{"Mul", mt.Case{Nodes: node("Mul", "a,a", nil), Inputs: mt.Tensors{"a": r(3, 4)}}, 12, 12 + 12},
		{"ortgo.Elementwise", mt.Case{Nodes: nodes{mt.Node("Sub", "a,b", "d", nil), mt.Node("Exp", "d", "y", nil)},
			Inputs: mt.Tensors{"a": r(3, 4), "b": r(3, 4)}}, 2 * 12, 3 * 12},
		{"ReduceSum", mt.Case{Nodes: node("ReduceSum", "a", nil), Inputs: mt.Tensors{"a": r(3, 4)}}, 12, 12 + 1},
		{"Gather", mt.Case{Nodes: node("Gather", "table,ids", nil), Inputs: mt.Tensors{"ids": mt.Ints(7, 1)},
			Weights: mt.Tensors{"table": r(1000, 8)}}, 0, 4 + 16 + 16},
		{"Transpose (output copy)", mt.Case{Nodes: node("Transpose", "a", nil), Inputs: mt.Tensors{"a": r(3, 4)}}, 0, 12 + 12},
		{"Expand (output copy)", mt.Case{Nodes: node("Expand", "a,to", nil), Inputs: mt.Tensors{"a": r(4)}, Weights: mt.Tensors{"to": mt.Ints(5, 4)}}, 0, 4 + 20},
		{"Loop", mt.Case{Nodes: node("Loop", "trips,,x", mt.Attrs{"body": body}),
			Inputs: mt.Tensors{"trips": mt.Of([]int64{3}), "x": r(2, 4), "w": r(4, 4)}}, 3 * 2 * 2 * 4 * 4, unchecked},
	} {
		t.Run(test.op, func(t *testing.T) {
			runner := test.Runner(t, session.WithTimings())
			run := func() {
				if err := runner.Run(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			run()
			got := runner.Timings()[0]
			if got.Op != test.op || got.Calls != 2 || got.FLOPs != 2*test.flops || test.words != unchecked && got.Bytes != 2*4*test.words {
				t.Errorf("got %+v, want two calls of %d operations and %d bytes", runner.Timings(), test.flops, 4*test.words)
			}
			if count := allocs.Count(run); count != 0 {
				t.Errorf("a timed run makes %d allocations", count)
			}
		})
	}
}

// unchecked is for the bytes of a step that may copy its input to another layout.
const unchecked = -1

func TestWorkFollowsTheShapesAndViewsHaveNone(t *testing.T) {
	c := mt.Case{Nodes: nodes{mt.Node("Unsqueeze", "x,axes", "u", nil), mt.Node("Softmax", "u", "y", nil)},
		Inputs: mt.Tensors{"x": floats(1, 2)}, Weights: mt.Tensors{"axes": mt.Ints(0)}}
	r := c.Runner(t, session.WithTimings())
	if err := errors.Join(r.Bind("x", floats(1, 2, 3)), r.Run(t.Context())); err != nil {
		t.Fatal(err)
	}
	if got := r.Timings(); len(got) != 1 || got[0].FLOPs != 2+3 || got[0].Bytes != 2*4*(2+3) {
		t.Errorf("got %+v, want only a Softmax of two elements and then three", got)
	}
}

func TestTimingsNameTheViewThatAStepPaysFor(t *testing.T) {
	transpose := mt.Node("Transpose", "x", "t", nil)
	for want, graph := range map[string]nodes{
		"Softmax via Transpose; Softmax (output copy) via Transpose": {transpose, mt.Node("Softmax", "t", "y", nil)},
		"Flatten (copy) via Transpose; Softmax":                      {transpose, mt.Node("Flatten", "t", "f", mt.Attrs{"axis": 0}), mt.Node("Softmax", "f", "y", nil)},
		"Unsqueeze (output copy) via Transpose":                      {transpose, mt.Node("Unsqueeze", "t,one", "y", nil)},
		"Transpose (output copy)":                                    {mt.Node("Transpose", "x", "y", nil)},
		"Softmax":                                                    {mt.Node("Unsqueeze", "x,one", "u", nil), mt.Node("Softmax", "u", "y", nil)},
		"Softmax via Slice": {
			mt.Node("Slice", "x,one,three,one", "s", nil), mt.Node("Unsqueeze", "s,one", "u", nil), mt.Node("Softmax", "u", "y", nil),
		},
	} {
		c := mt.Case{Nodes: graph, Inputs: mt.Tensors{"x": mt.Of(make([]float32, 12), 3, 4)}, Weights: mt.Tensors{"one": mt.Ints(1), "three": mt.Ints(3)}}
		var steps []string
		for _, step := range c.Runner(t, session.WithTimings()).Timings() {
			steps = append(steps, strings.TrimSuffix(step.Op+" via "+step.Via, " via "))
		}
		if got := strings.Join(steps, "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
