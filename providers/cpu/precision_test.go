package cpu_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/precision"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func floats(value tensor.Value) []float32 { return mt.Must(tensor.Data[float32](value)) }

func runAt(t *testing.T, c mt.Case, p cpu.Precision, threads int) []float32 {
	t.Helper()
	out, err := c.Try(t, session.WithProviders(cpu.New(cpu.WithPrecision(p))), session.WithThreads(threads))
	if err != nil {
		t.Fatal(err)
	}
	return floats(out["y"])
}

// distance is the norm of the difference, as a part of the wanted norm.
func distance(got, want []float32) float64 {
	var off, size float64
	for i, w := range want {
		off, size = off+math.Pow(float64(got[i]-w), 2), size+math.Pow(float64(w), 2)
	}
	return math.Sqrt(off / size)
}

// weights keep the size of what they multiply.
func weights(random *rand.Rand, depth int, shape ...int) *tensor.Tensor {
	w := mt.Random(random, shape...)
	values := floats(w)
	for i := range values {
		values[i] /= float32(math.Sqrt(float64(depth)))
	}
	return w
}

func halves(w *tensor.Tensor) *tensor.Tensor {
	var values []tensor.F16
	for _, value := range floats(w) {
		values = append(values, tensor.NewF16(value))
	}
	return mt.Of(values, w.Shape().Dims()...)
}

func attentionCase(random *rand.Rand, tokens int, attrs mt.Attrs) mt.Case {
	heads := func() *tensor.Tensor { return mt.Random(random, 1, 2, tokens, 64) }
	return mt.Case{
		Nodes:  []*graph.Node{mt.Node("Attention", "q,k,v,mask", "y", attrs)},
		Inputs: mt.Tensors{"q": heads(), "k": heads(), "v": heads(), "mask": mt.Random(random, tokens, tokens)},
	}
}

func TestPrecisionBoundsTheError(t *testing.T) {
	r, nodes := rand.New(rand.NewPCG(1, 2)), func(nodes ...*graph.Node) []*graph.Node { return nodes }
	same := []int64{1, 1, 1, 1}
	separable := func(size, channels int) mt.Case {
		return mt.Case{
			Nodes: nodes(
				mt.Node("Conv", "x,expand", "a", nil), mt.Node("Relu", "a", "b", nil),
				mt.Node("Conv", "b,each", "c", mt.Attrs{"group": int64(channels), "pads": same}), mt.Node("Conv", "c,project", "y", nil),
			),
			Inputs: mt.Tensors{"x": mt.Random(r, 1, 64, size, size)},
			Weights: mt.Tensors{
				"expand": weights(r, 64, channels, 64, 1, 1), "each": weights(r, 9, channels, 1, 3, 3), "project": weights(r, channels, 40, channels, 1, 1),
			},
		}
	}
	recurrent := func(op string, gates int) mt.Case {
		return mt.Case{
			Nodes:   nodes(mt.Node(op, "x,w,r", "y", mt.Attrs{"hidden_size": int64(96), "direction": "bidirectional"})),
			Inputs:  mt.Tensors{"x": mt.Random(r, 9, 2, 70)},
			Weights: mt.Tensors{"w": weights(r, 70, 2, gates*96, 70), "r": weights(r, 96, 2, gates*96, 96)},
		}
	}
	for name, c := range map[string]mt.Case{
		"dense": {
			Nodes:   nodes(mt.Node("MatMul", "x,w", "a", nil), mt.Node("Add", "a,b", "c", nil), mt.Node("Gelu", "c", "y", nil)),
			Inputs:  mt.Tensors{"x": mt.Random(r, 2, 17, 1301)},
			Weights: mt.Tensors{"w": weights(r, 1301, 1301, 150), "b": mt.Random(r, 150)},
		},
		"one row by float16": {
			Nodes:   nodes(mt.Node("Cast", "half", "w", mt.Attrs{"to": int64(1)}), mt.Node("Gemm", "x,w", "y", mt.Attrs{"transB": int64(1), "alpha": float32(0.5)})),
			Inputs:  mt.Tensors{"x": mt.Random(r, 1, 100)},
			Weights: mt.Tensors{"half": halves(weights(r, 100, 131, 100))},
		},
		"tied embedding": {
			Nodes:   nodes(mt.Node("Gather", "table,ids", "x", nil), mt.Node("Gemm", "x,table", "y", mt.Attrs{"transB": int64(1)})),
			Inputs:  mt.Tensors{"ids": mt.Ints(199, 0, 17)},
			Weights: mt.Tensors{"table": mt.Random(r, 200, 97)},
		},
		"convolution": {
			Nodes:   nodes(mt.Node("Conv", "x,w", "a", mt.Attrs{"pads": same}), mt.Node("Add", "a,x", "y", nil)),
			Inputs:  mt.Tensors{"x": mt.Random(r, 2, 64, 14, 15)},
			Weights: mt.Tensors{"w": weights(r, 576, 64, 64, 3, 3)},
		},
		"transposed convolution": {
			Nodes:   nodes(mt.Node("ConvTranspose", "x,w", "y", mt.Attrs{"strides": []int64{2}})),
			Inputs:  mt.Tensors{"x": mt.Random(r, 1, 48, 50)},
			Weights: mt.Tensors{"w": weights(r, 96, 48, 64, 4)},
		},
		"separable in bands": separable(30, 192),
		"separable in slabs": separable(5, 1120),
		"attention":          attentionCase(r, 301, nil),
		"causal attention":   attentionCase(r, 77, mt.Attrs{"is_causal": int64(1)}),
		"LSTM":               recurrent("LSTM", 4),
		"GRU":                recurrent("GRU", 3),
	} {
		t.Run(name, func(t *testing.T) {
			want := runAt(t, c, cpu.Float32, 1)
			for threads, p := range map[int]cpu.Precision{1: cpu.TF32, 2: cpu.TF32, 3: cpu.BFloat16} {
				off, most := distance(runAt(t, c, p, threads), want), 1e-3
				if p == cpu.BFloat16 {
					most = 8e-3
				}
				if !(off <= most) || off < 1e-6 && gemm.FormatFor(precision.TF32, 64, 64, 1) != gemm.Float32 {
					t.Errorf("precision %d on %d threads is off by %.1e", p, threads, off)
				}
			}
		})
	}
}

func TestHiddenTokensCostAttentionNoPrecision(t *testing.T) {
	const tokens, seen = 120, 60
	c := attentionCase(rand.New(rand.NewPCG(3, 4)), tokens, mt.Attrs{"is_causal": int64(1)})
	want := runAt(t, c, cpu.Float32, 1)[:seen*64]
	for _, value := range []float32{1e7, float32(math.NaN())} {
		for _, name := range []string{"k", "v"} {
			copy(floats(c.Inputs[name])[(seen+3)*64:], slices.Repeat([]float32{value}, 10))
		}
		if off := distance(runAt(t, c, cpu.TF32, 1), want); !(off <= 1e-3) {
			t.Errorf("a later token of %v moves the earlier ones by %.1e", value, off)
		}
	}
}

func TestUnknownPrecisionIsRefused(t *testing.T) {
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Relu", "x", "y", nil)}, Inputs: mt.Tensors{"x": mt.Of([]float32{1}, 1)}}
	if _, err := c.Try(t, session.WithProviders(cpu.New(cpu.WithPrecision(9)))); err == nil || !strings.Contains(err.Error(), "no precision") {
		t.Errorf("got %v", err)
	}
}

var layers = flag.Int("layers", 25, "the number of random convolutions to compare between precisions")

// randomConvolution is a layer that is wide enough to be rounded, with some of what is fused into one.
func randomConvolution(r *rand.Rand) mt.Case {
	pick := func(values ...int) int { return values[r.IntN(len(values))] }
	rank, groups, in, out := pick(1, 2, 2, 2, 3), pick(1, 1, 1, 2), pick(16, 34, 47, 64, 96, 192), pick(24, 40, 64, 72, 200)
	transposed := r.IntN(5) == 0
	x, w, depth := []int{pick(1, 1, 2, 3), groups * in}, []int{groups * out, in}, in
	if transposed {
		w = []int{groups * in, out}
	}
	strides, dilations, pads := make([]int64, rank), make([]int64, rank), make([]int64, 2*rank)
	kernel := pick(1, 1, 2, 3, 3, 3, 5, 7)
	for i := range rank {
		taps := min(kernel, 10-2*rank-rank/3)
		strides[i], dilations[i] = int64(pick(1, 1, 1, 2, 3)), int64(pick(1, 1, 1, 2))
		pads[i], pads[rank+i] = int64(pick(0, taps/2, taps)), int64(pick(0, taps/2))
		x, w, depth = append(x, 2*taps+1+r.IntN([]int{150, 16, 2}[rank-1])), append(w, taps), depth*taps
	}
	op := map[bool]string{false: "Conv", true: "ConvTranspose"}[transposed]
	attrs := mt.Attrs{"group": int64(groups), "strides": strides, "dilations": dilations, "pads": pads}
	c := mt.Case{
		Inputs:  mt.Tensors{"x": mt.Random(r, x...)},
		Weights: mt.Tensors{"w": weights(r, depth, w...), "v": weights(r, depth, w...), "b": mt.Random(r, groups*out)},
		Nodes: []*graph.Node{
			mt.Node([]string{"Relu", "Identity"}[r.IntN(2)], "x", "in", nil), mt.Node(op, "in,w,b", "one", attrs), mt.Node(op, "in,v", "two", attrs),
		},
	}
	c.Nodes = append(c.Nodes, []*graph.Node{mt.Node("Add", "one,two", "y", nil), mt.Node("Concat", "one,two", "y", mt.Attrs{"axis": int64(1)})}[r.IntN(2)])
	if values := floats(c.Inputs["x"]); r.IntN(2) == 0 { // a signal that fades
		for i := range values {
			values[i] *= float32(math.Pow(1e-4, float64(i%x[len(x)-1])/float64(x[len(x)-1])))
		}
	}
	return c
}

func TestRandomConvolutionsAtEachPrecision(t *testing.T) {
	for seed := range uint64(*layers) {
		c := randomConvolution(rand.New(rand.NewPCG(seed, 5)))
		want := runAt(t, c, cpu.Float32, 1)
		for p, most := range map[cpu.Precision]float64{cpu.TF32: 1.5e-3, cpu.BFloat16: 8e-3} {
			if off := distance(runAt(t, c, p, 1+int(seed+uint64(p))%4*3), want); !(off <= most) {
				t.Errorf("seed %d: precision %d is off by %.1e", seed, p, off)
			}
		}
	}
}
