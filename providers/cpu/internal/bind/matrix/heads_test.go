package matrix_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// reader reads a tensor of four axes, whatever its layout, and broadcasts those of size 1.
func reader(t *tensor.Tensor) func(a, b, c, d int) float64 {
	o := ir.OperandOf(t)
	n := o.Dims
	return func(a, b, c, d int) float64 { return o.Float(((a%n[0]*n[1]+b%n[1])*n[2]+c%n[2])*n[3] + d%n[3]) }
}

// naiveAttention gives each score to adjust, which returns -Inf to hide a key.
func naiveAttention(q, k, v *tensor.Tensor, sink float64, adjust func(entry, head, query, key int, score float64) float64) *tensor.Tensor {
	shape, keys := q.Shape().Dims(), v.Shape().Dims()
	group, query, key, value := shape[1]/keys[1], reader(q), reader(k), reader(v)
	var out []float32
	for i := range shape[0] * shape[1] * shape[2] {
		entry, head, row := i/shape[2]/shape[1], i/shape[2]%shape[1], i%shape[2]
		sums, total := make([]float64, keys[3]), math.Exp(sink)
		for j := range keys[2] {
			score := 0.0
			for d := range shape[3] {
				score += query(entry, head, row, d) * key(entry, head/group, j, d)
			}
			weight := math.Exp(adjust(entry, head, row, j, score/math.Sqrt(float64(shape[3]))))
			total += weight
			for d := range sums {
				sums[d] += weight * value(entry, head/group, j, d)
			}
		}
		for _, sum := range sums {
			out = append(out, float32(sum/max(total, 1e-300)))
		}
	}
	return mt.Of(out, shape[0], shape[1], shape[2], keys[3])
}

var never = math.Inf(-1)

func joined(t *tensor.Tensor) *tensor.Tensor {
	shape := t.Shape().Dims()
	return mt.Must(mt.Must(mt.Must(t.Permute(0, 2, 1, 3)).Clone()).Reshape(shape[0], shape[2], shape[1]*shape[3]))
}

func TestAttentionWithLengthsMasksAndCaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 128 {
		queries, keys, depth, shared := size(rng), 1+size(rng), size(rng), 1+rng.IntN(2)
		q, k, v := shuffled(rng, 2, 4, queries, depth), shuffled(rng, 2, shared, keys, depth), shuffled(rng, 2, shared, keys, size(rng))
		lengths, width := []int64{int64(keys), rng.Int64N(int64(keys))}, max(keys-round%3, 2)
		mask := shuffled(rng, 1+rng.IntN(2), 1+3*rng.IntN(2), queries, width)
		causal, softcap, added := round&1, float64(round&2), reader(mask)
		left, right := max(rng.IntN(24)-12, -1), max(rng.IntN(12)-6, -1)
		want := naiveAttention(q, k, v, never, func(entry, head, query, key int, score float64) float64 {
			length := int(lengths[entry])
			ahead := key - (query + length - queries)
			if key >= min(length, width) || causal == 1 && ahead > 0 || left >= 0 && -ahead > left || right >= 0 && ahead > right {
				return never
			}
			if softcap > 0 {
				score = softcap * math.Tanh(score/softcap)
			}
			return score + added(entry, head, query, key)
		})
		attrs := mt.Attrs{"is_causal": causal, "softcap": softcap, "qk_matmul_output_mode": round / 32, "left_window_size": left, "right_window_size": right}
		if round&4 != 0 {
			q, k, v, want, attrs["q_num_heads"], attrs["kv_num_heads"] = joined(q), joined(k), joined(v), joined(want), 4, shared
		}
		if round&8 != 0 {
			attrs["softmax_precision"] = int(tensor.Float64)
		}
		mt.Case{Nodes: nodes{mt.Node("Attention", "q,k,v,mask,,,lengths", []string{"y", "y,,,scores"}[round/16%2], attrs)},
			Outputs: []string{"y", "y,scores"}[round/16%2],
			Inputs:  mt.Tensors{"q": q, "k": k, "v": v, "mask": mask, "lengths": mt.Ints(lengths...)}}.Expect(t, want)
	}
}

func TestGroupQueryAttentionExtendsItsCache(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		fresh, past, window := size(rng), size(rng), size(rng)
		q, k, v := mt.Random(rng, 1, 4, fresh, 8), mt.Random(rng, 1, 2, past+fresh, 8), mt.Random(rng, 1, 2, past+fresh, 8)
		want := naiveAttention(q, k, v, 0, func(_, _, query, key int, score float64) float64 {
			if behind := past + query - key; behind < 0 || behind >= window {
				return never
			}
			return score
		})
		attrs := mt.Attrs{"num_heads": 4, "kv_num_heads": 2, "local_window_size": window, "smooth_softmax": 1}
		c := mt.Case{Nodes: nodes{mt.Node("com.microsoft.GroupQueryAttention", "q,k,v,pk,pv,last,total", "y,nk,nv", attrs)}, Inputs: mt.Tensors{
			"q": joined(q), "k": joined(tokensOf(k, past, past+fresh)), "v": joined(tokensOf(v, past, past+fresh)), "pk": tokensOf(k, 0, past), "pv": tokensOf(v, 0, past),
			"last": mt.Of([]int32{int32(past + fresh - 1)}, 1), "total": mt.Of([]int32{int32(past + fresh)})}}
		c.Expect(t, joined(want), k, v)
		c.Inputs["last"] = mt.Of([]int32{int32(past + fresh)}, 1)
		c.Refused(t, "past tokens")
	}
}

func TestSmallCasesOfTheDecodingOperators(t *testing.T) {
	f := func(shape []int, data ...float32) *tensor.Tensor { return mt.Of(data, shape...) }
	row := func(data ...float32) *tensor.Tensor { return f([]int{1, 1, len(data)}, data...) }
	column := func(data ...float32) *tensor.Tensor { return f([]int{1, len(data), 1}, data...) }
	one := func(op, in, out string, attrs mt.Attrs, inputs mt.Tensors) mt.Case {
		return mt.Case{Nodes: nodes{mt.Node(op, in, out, attrs)}, Inputs: inputs}
	}
	turn := mt.Tensors{"x": row(1, 2, 3, 4), "cos": f([]int{2, 2}, 1, 1, 0, 1), "sin": f([]int{2, 2}, 0, 0, 1, 0), "at": mt.Of([]int64{1}, 1, 1)}
	one("RotaryEmbedding", "x,cos,sin,at", "y", mt.Attrs{"num_heads": 1}, turn).Expect(t, row(-3, 2, 1, 4))
	one("com.microsoft.RotaryEmbedding", "x,at,cos,sin", "y", mt.Attrs{"interleaved": 1}, turn).Expect(t, row(-2, 1, 3, 4))
	turn["at"] = mt.Of([]int64{2}, 1, 1)
	one("RotaryEmbedding", "x,cos,sin,at", "y", mt.Attrs{"num_heads": 1}, turn).Refused(t, "position 2 is out of range")

	one("CausalConvWithState", "x,w,,past", "y,state", nil, mt.Tensors{"x": row(3), "w": row(1, 10, 100), "past": row(1, 2)}).Expect(t, row(321), row(2, 3))
	one("LinearAttention", "q,k,v,,,beta", "y,state", mt.Attrs{"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "delta"},
		mt.Tensors{"q": column(1, 2), "k": column(1, 1), "v": column(4, 10), "beta": column(0.5, 0.5)}).Expect(t, column(2, 12), f([]int{1, 1, 1, 1}, 6))
	one("com.microsoft.MultiHeadAttention", "q,k,v,,ends", "y", mt.Attrs{"num_heads": 1},
		mt.Tensors{"q": row(0), "k": column(1, 1, 1), "v": column(2, 4, 90), "ends": mt.Of([]int32{2}, 1)}).Expect(t, row(3))
	one("com.microsoft.MultiHeadAttention", "qkv", "y", mt.Attrs{"num_heads": 1},
		mt.Tensors{"qkv": f([]int{1, 2, 1, 3, 1}, 0, 1, 2, 0, 5, 4)}).Expect(t, column(3, 3))
}

func TestBadAttentionIsRefused(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	inputs := mt.Tensors{"two": mt.Random(rng, 1, 2, 3, 4), "three": mt.Random(rng, 1, 3, 3, 4), "flat": mt.Random(rng, 1, 3, 8), "four": mt.Ints(4)}
	for want, n := range map[string]*graph.Node{
		"3 query heads cannot share 2": mt.Node("Attention", "three,two,two", "y", nil),
		"differ in batch, heads":       mt.Node("Attention", "two,two,three", "y", nil),
		"must have four axes":          mt.Node("Attention", "flat,two,two", "y", nil),
		"does not divide into 3":       mt.Node("Attention", "flat,two,two", "y", mt.Attrs{"q_num_heads": 3}),
		"mask does not broadcast":      mt.Node("Attention", "two,two,two,flat", "y", nil),
		"given together":               mt.Node("Attention", "two,two,two,,two", "y", nil),
		"but there are 3 keys":         mt.Node("Attention", "two,two,two,,,,four", "y", nil),
		"left_window_size is -2":       mt.Node("Attention", "two,two,two", "y", mt.Attrs{"left_window_size": -2}),
		"do_rotary":                    mt.Node("com.microsoft.Attention", "flat,flat", "y", mt.Attrs{"num_heads": 1, "do_rotary": 1}),
		"num_heads is 0":               mt.Node("com.microsoft.MultiHeadAttention", "flat,flat,flat", "y", mt.Attrs{"num_heads": 0}),
	} {
		mt.Case{Nodes: nodes{n}, Inputs: inputs}.Refused(t, want)
	}
}

func expectSteps(t *testing.T, c mt.Case, want ...string) {
	t.Helper()
	c.Run(t)
	if steps := c.Steps(t); !slices.Equal(steps, want) {
		t.Fatalf("got the steps %v, want %v", steps, want)
	}
}

func TestMasksThatChooseAreFused(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for round := range 80 {
		queries, keys := size(rng), size(rng)
		shape := thinned(rng, []int{2, queries, keys}, 0)
		flags := make([]bool, mt.Random(rng, shape...).Shape().Len())
		for i := range flags {
			flags[i] = rng.IntN(2) == 0
		}
		choices := []string{"wide,fill,a", "wide,a,fill"}[round&1]
		masking := nodes{mt.Node("Add", "dots,mask", "a", nil), mt.Node("Where", choices, "b", nil)}
		if round&2 != 0 {
			masking = nodes{mt.Node("Div", "dots,fill", "a", nil), mt.Node("Where", choices, "c", nil), mt.Node("Add", "c,mask", "b", nil)}
		}
		expectSteps(t, mt.Case{
			Nodes: slices.Concat(nodes{mt.Node("MatMul", "q,k", "dots", nil), mt.Node("Shape", "dots", "shape", nil), mt.Node("Expand", "flags,shape", "wide", nil)},
				masking, nodes{mt.Node("Softmax", "b", "p", nil), mt.Node("MatMul", "p,v", "o", nil), mt.Node("Shape", "o", "same", nil), mt.Node("Reshape", "o,same", "y", nil)}),
			Weights: mt.Tensors{"fill": mt.Of([]float32{-3})},
			Inputs: mt.Tensors{"q": shuffled(rng, 2, queries, 8), "k": shuffled(rng, 2, 8, keys), "v": shuffled(rng, 2, keys, 5),
				"mask": shuffled(rng, queries, keys), "flags": mt.Must(tensor.Of(flags, shape...))},
		}, "ortgo.Attention")
	}
}

func TestShiftBeforeSoftmaxIsFused(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	list := slices.Insert(attentionNodes(), 3, mt.Node("Add", "masked,tiny", "shifted", nil))
	list[4].Inputs[0] = "shifted"
	expectSteps(t, mt.Case{Nodes: list, Weights: mt.Tensors{"root": mt.Of([]float32{3}), "tiny": mt.Of([]float32{1e-9})}, Inputs: mt.Tensors{
		"q": mt.Random(rng, 5, 8), "k": mt.Random(rng, 8, 7), "v": mt.Random(rng, 7, 3), "mask": mt.Random(rng, 7)}}, "ortgo.Attention")
}

func TestRepeatedHeadsAreNotCopied(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	// The second repeats the heads in turn, which no strides can do.
	for _, form := range [][]int{{2, 2, 1, 5, 8}, {2, 1, 3, 5, 8}, {2, 1, 1, 5, 8}} {
		c := mt.Case{
			Nodes: nodes{mt.Node("Expand", "k,wide", "ke", nil), mt.Node("Reshape", "ke,heads", "kr", nil),
				mt.Node("Reshape", "kr,merged", "km", nil), mt.Node("Transpose", "km", "ks", mt.Attrs{"perm": []int{0, 2, 1}}), mt.Node("Reshape", "ks,restored", "kt", nil),
				mt.Node("Expand", "v,wide", "ve", nil), mt.Node("Reshape", "ve,heads", "vr", nil),
				mt.Node("MatMul", "q,kt", "dots", nil), mt.Node("Add", "dots,mask", "scores", nil), mt.Node("Softmax", "scores", "p", nil), mt.Node("MatMul", "p,vr", "y", nil)},
			Weights: mt.Tensors{"wide": mt.Ints(2, 2, 3, 5, 8), "heads": mt.Ints(2, 6, 5, 8), "merged": mt.Ints(-1, 5, 8), "restored": mt.Ints(2, 6, 8, 5)},
			Inputs:  mt.Tensors{"q": shuffled(rng, 2, 6, 4, 8), "k": shuffled(rng, form...), "v": shuffled(rng, form...), "mask": shuffled(rng, 6, 1, 5)},
		}
		c.Run(t)
		if form[2] == 1 {
			expectSteps(t, c, "ortgo.Attention")
		}
	}
}

func TestRotationIsRecognised(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for range 100 {
		shape := []int{2, 3, size(rng), size(rng)}
		expectSteps(t, mt.Case{
			Nodes: nodes{mt.Node("Slice", "x,zero,split,axis", "front", nil), mt.Node("Slice", "x,split,end,axis", "back", nil), mt.Node("Neg", "back", "minus", nil),
				mt.Node("Concat", "minus,front", "turned", mt.Attrs{"axis": -1}), mt.Node("Mul", "cos,x", "a", nil), mt.Node("Mul", "turned,sin", "b", nil), mt.Node("Add", "a,b", "y", nil)},
			Weights: mt.Tensors{"zero": mt.Ints(0), "split": mt.Ints(rng.Int64N(30) - 5), "end": mt.Ints(math.MaxInt64), "axis": mt.Ints(-1)},
			Inputs:  mt.Tensors{"x": shuffled(rng, thinned(rng, shape, 1)...), "cos": shuffled(rng, thinned(rng, shape, 0)...), "sin": shuffled(rng, thinned(rng, shape, 0)...)},
		}, "ortgo.RotateHalves")
	}
}

func TestHalfWeightsStayNarrow(t *testing.T) {
	rng := rand.New(rand.NewPCG(11, 12))
	halves := func(shape ...int) *tensor.Tensor {
		cast := mt.Case{Nodes: nodes{mt.Node("Cast", "x", "y", mt.Attrs{"to": int(tensor.Float16)})}, Inputs: mt.Tensors{"x": mt.Random(rng, shape...)}}
		return cast.Run(t)["y"].(*tensor.Tensor)
	}
	for _, rows := range []int{1, 3, 20} {
		expectSteps(t, mt.Case{
			Nodes:  nodes{mt.Node("MatMul", "x,w", "a", nil), mt.Node("Tanh", "a", "b", nil), mt.Node("Gemm", "b,u,bias", "y", mt.Attrs{"transB": 1, "alpha": 0.3})},
			Inputs: mt.Tensors{"x": halves(rows, 20)}, Weights: mt.Tensors{"w": halves(20, 70), "u": halves(33, 70), "bias": halves(33)},
		}, "Cast", "ortgo.MatMul", "ortgo.MatMul", "Cast")
	}
}

func TestAttentionDoesNotAllocateForNewShapes(t *testing.T) {
	rng := rand.New(rand.NewPCG(13, 14))
	c := mt.Case{
		Nodes: nodes{mt.Node("com.microsoft.RotaryEmbedding", "x,at,cos,cos", "q", nil),
			mt.Node("Attention", "q,q,x,,past,past", "y,k,v", mt.Attrs{"is_causal": 1, "q_num_heads": 2, "kv_num_heads": 2})},
		Inputs:  mt.Tensors{"x": mt.Random(rng, 1, 1, 16), "past": mt.Random(rng, 1, 2, 9, 8), "at": mt.Ints(3)},
		Weights: mt.Tensors{"cos": mt.Random(rng, 9, 4)},
	}
	r, pasts := c.Runner(t), []*tensor.Tensor{mt.Random(rng, 1, 2, 8, 8), c.Inputs["past"]}
	allocations := allocs.Count(func() {
		for _, past := range pasts {
			if err := errors.Join(r.Bind("past", past), r.Run(t.Context())); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("two steps allocate %v times", allocations)
	}
}
