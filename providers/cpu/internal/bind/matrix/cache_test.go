package matrix_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const groupQuery = "com.microsoft.GroupQueryAttention"

func tokensOf(t *tensor.Tensor, first, end int) *tensor.Tensor {
	return mt.Must(t.Slice(2, first, end, 1))
}

// padded appends rows of zeros to each head.
func padded(t *tensor.Tensor, rows int) *tensor.Tensor {
	shape, read := t.Shape().Dims(), reader(t)
	out := make([]float32, shape[0]*shape[1]*rows*shape[3])
	for i := range out {
		if line := i / shape[3]; line%rows < shape[2] {
			out[i] = float32(read(line/rows/shape[1], line/rows%shape[1], line%rows, i%shape[3]))
		}
	}
	return mt.Of(out, shape[0], shape[1], rows, shape[3])
}

// causally is attention for the queries from a position on.
func causally(q, k, v *tensor.Tensor, start, window int, bias func(a, b, c, d int) float64) *tensor.Tensor {
	return joined(naiveAttention(q, k, v, never, func(entry, head, query, key int, score float64) float64 {
		if behind := start + query - key; behind < 0 || behind >= window {
			return never
		}
		if bias != nil {
			score += bias(entry, head, query, key)
		}
		return score
	}))
}

func groupedCase(inputs, outputs string, attrs mt.Attrs, total int, tensors mt.Tensors) mt.Case {
	all := mt.Attrs{"num_heads": 4, "kv_num_heads": 2}
	maps.Copy(all, attrs)
	tensors["last"], tensors["total"] = mt.Of([]int32{int32(total - 1)}, 1), mt.Of([]int32{int32(total)})
	return mt.Case{Nodes: nodes{mt.Node(groupQuery, "q,k,v,pk,pv,last,total"+inputs, outputs, all)}, Inputs: tensors}
}

func TestGroupQueryAttentionBorrowsACache(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][3]int{{1, 6, 6}, {5, 5, 5}, {3, 7, 12}} {
		queries, total, room := size[0], size[1], size[2]
		q, k, v := mt.Random(rng, 1, 4, queries, 8), padded(mt.Random(rng, 1, 2, total, 8), room), padded(mt.Random(rng, 1, 2, total, 8), room)
		inputs := mt.Tensors{"q": joined(q), "k": mt.Random(rng, 1, 0, 16), "v": mt.Random(rng, 1, 0, 16), "pk": k, "pv": v}
		want := causally(q, k, v, total-queries, total, nil)
		groupedCase("", "y,nk,nv", nil, total, inputs).Expect(t, want, k, v)
		c := groupedCase("", "y", nil, total, inputs)
		c.Expect(t, want)
		if slices.Contains(c.Steps(t), "ortgo.ExtendCache") {
			t.Errorf("a cache that is only read is copied")
		}
		groupedCase("", "y", nil, room+1, inputs).Refused(t, "past tokens")
	}
}

func TestWindowSizedCacheEqualsAWholeOne(t *testing.T) {
	const length, window = 60, 4
	rng := rand.New(rand.NewPCG(3, 4))
	for _, room := range []int{window, window + 3} {
		k, v := mt.Random(rng, 1, 2, length, 8), mt.Random(rng, 1, 2, length, 8)
		var r *session.Runner
		for start, resident := 0, 0; start < length-9; {
			tokens := []int{1, 1, 2, 9}[rng.IntN(4)]
			valid := tokens - rng.IntN(2) // the rest is padding
			q, end := mt.Random(rng, 1, 4, tokens, 8), max(start+valid, 1)
			bias := mt.Random(rng, 1, 4, tokens, end)
			c := groupedCase(",,,,bias,,,,,,valid", "y,nk,nv", mt.Attrs{"local_window_size": window, "sliding_window_cache": 1}, end, mt.Tensors{
				"q": joined(q), "k": joined(tokensOf(k, start, start+tokens)), "v": joined(tokensOf(v, start, start+tokens)),
				"bias": bias, "valid": mt.Of([]int32{int32(end - start)}, 1),
			})
			if r == nil {
				c.Inputs["pk"], c.Inputs["pv"] = mt.Random(rng, 1, 2, room, 8), mt.Random(rng, 1, 2, room, 8)
				r = c.Runner(t, session.WithState("nk", "pk"), session.WithState("nv", "pv"))
			} else {
				step(t, r, c.Inputs)
			}
			for range end - start {
				resident++
				if resident > room {
					resident = window
				}
			}
			leading := func(y *tensor.Tensor) *tensor.Tensor { return mt.Must(y.Slice(1, 0, end-start, 1)) }
			want := causally(q, tokensOf(k, 0, end), tokensOf(v, 0, end), start, window, reader(bias))
			mt.Close(t, "y", leading(mt.Must(r.Output("y")).(*tensor.Tensor)), leading(want))
			mt.Close(t, "the keys", mt.Must(r.Output("nk")), padded(tokensOf(k, end-resident, end), room))
			start = end
		}
	}
}

func step(t *testing.T, r *session.Runner, inputs mt.Tensors) {
	t.Helper()
	for name, value := range inputs {
		if err := r.Bind(name, value); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestSmallCasesOfGroupQueryAttention(t *testing.T) {
	column := func(data ...float32) *tensor.Tensor { return mt.Of(data, 1, len(data), 1) }
	pairs := func(data ...float32) *tensor.Tensor { return mt.Of(data, 1, 1, 2, 2) }
	one := func(inputs, outputs string, attrs, more mt.Attrs) mt.Case {
		tensors := mt.Tensors{"q": column(1, 2), "k": column(3, 3), "v": column(4, 8), "pk": mt.Of([]float32{}, 1, 1, 0, 1), "pv": mt.Of([]float32{}, 1, 1, 0, 1)}
		for name, value := range more {
			tensors[name] = value.(*tensor.Tensor)
		}
		attrs["num_heads"], attrs["kv_num_heads"] = 1, 1
		return groupedCase(inputs, outputs, attrs, 2, tensors)
	}
	v := mt.Of([]float32{4, 8}, 1, 1, 2, 1)
	k := mt.Of([]float32{3, 3}, 1, 1, 2, 1)
	one("", "y", mt.Attrs{"causal": 0, "kv_cache_bit_width": 0, "qk_norm_epsilon": float32(1e-6), "k_quant_type": "NONE"}, nil).Expect(t, column(6, 6))
	one("", "y,nk,nv,qk", mt.Attrs{"qk_output": 1}, nil).Expect(t, column(4, 6), k, v, pairs(3, 0, 6, 6))
	one("", "y,nk,nv,qk", mt.Attrs{"qk_output": 2}, nil).Expect(t, column(4, 6), k, v, pairs(1, 0, 0.5, 0.5))
	// With an epsilon of 7 the keys become 3/4 of their weight, and the queries become theirs.
	one(",,,,,,,,qw,kw", "y,nk,nv,qk", mt.Attrs{"qk_output": 1, "k_norm_epsilon": float32(7)}, mt.Attrs{"qw": mt.Of([]float32{5}, 1), "kw": mt.Of([]float32{4}, 1)}).
		Expect(t, column(4, 6), k, v, pairs(15, 0, 15, 15))

	for want, c := range map[string]mt.Case{
		"2 queries and 1 new keys":   one("", "y", mt.Attrs{}, mt.Attrs{"k": column(1), "v": column(1)}),
		"but 1 new values":           one("", "y", mt.Attrs{}, mt.Attrs{"v": column(1)}),
		"must hold the window of 3":  one("", "y", mt.Attrs{"sliding_window_cache": 1, "local_window_size": 3}, nil),
		"needs local_window_size":    one("", "y", mt.Attrs{"sliding_window_cache": 1}, nil),
		"need causal attention":      one("", "y", mt.Attrs{"causal": 0, "local_window_size": 3}, nil),
		"output_qk must be given":    one("", "y", mt.Attrs{"qk_output": 1}, nil),
		"k_scale is not supported":   one(",,,,,,q", "y", mt.Attrs{}, nil),
		"query_seqlens is 3":         one(",,,,,,,,,,n", "y", mt.Attrs{}, mt.Attrs{"n": mt.Of([]int32{3}, 1)}),
		"attention_bias has 0 colum": one(",,,,bias", "y", mt.Attrs{}, mt.Attrs{"bias": mt.Of([]float32{}, 1, 1, 2, 0)}),
	} {
		c.Refused(t, want)
	}
}

func TestFirstPromptCountsOnFromItsFirstPosition(t *testing.T) {
	// The tables multiply a token by its position.
	for total, want := range map[int][]float32{2: {2, 2, 3, 3, 0, 0}, 3: {1, 1, 2, 2, 0, 0}} {
		ones := mt.Of([]float32{1, 1, 1, 1}, 1, 2, 2)
		past := mt.Of([]float32{1, 1, 0, 0, 0, 0}, 1, 1, 3, 2)
		c := groupedCase(",cos,sin,at", "y,nk", mt.Attrs{"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1}, total, mt.Tensors{
			"q": ones, "k": ones, "v": ones, "pk": past, "pv": past,
			"cos": mt.Of([]float32{0, 1, 2, 3}, 4, 1), "sin": mt.Of(make([]float32, 4), 4, 1), "at": mt.Of([]int64{2, 0}, 1, 2),
		})
		mt.Close(t, "the keys", c.Run(t)["nk"], mt.Of(want, 1, 1, 3, 2))
	}
}

func TestMultiHeadAttentionWritesIntoAFixedCache(t *testing.T) {
	// The queries are 0, so each gives the mean of the values that it sees.
	beams := func(data ...float32) *tensor.Tensor { return mt.Of(data, 2, 1, len(data)/2, 1) }
	c := mt.Case{
		Nodes: nodes{mt.Node("com.microsoft.MultiHeadAttention", "q,v,v,,,,past,past,length", "y,nk,nv", mt.Attrs{"num_heads": 1, "unidirectional": 1})},
		Inputs: mt.Tensors{"q": mt.Of([]float32{0, 0}, 2, 1, 1), "v": mt.Of([]float32{3, 30}, 2, 1, 1),
			"past": beams(1, 2, 7, 8, 10, 20, 70, 80), "length": mt.Of([]int32{2}, 1)},
	}
	present := beams(1, 2, 3, 8, 10, 20, 30, 80)
	c.Expect(t, mt.Of([]float32{2, 20}, 2, 1, 1), present, present)
	c.Nodes[0].Inputs, c.Inputs["beams"] = append(c.Nodes[0].Inputs, "beams"), mt.Of([]int32{1, 0, 9, 9, 0, 0, 9, 9}, 1, 2, 4)
	c.Expect(t, mt.Of([]float32{5, 11}, 2, 1, 1), present, present)
	for length, want := range map[int32]string{3: "names beam 9", 4: "has room for 4", -1: "must not be negative"} {
		c.Inputs["length"] = mt.Of([]int32{length}, 1)
		c.Refused(t, want)
	}
}

func TestAmbiguousMultiHeadAttentionIsRefused(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	inputs := mt.Tensors{"q": mt.Random(rng, 1, 2, 4), "k": mt.Random(rng, 1, 3, 4), "bias": mt.Random(rng, 1, 1, 2, 2)}
	const op = "com.microsoft.MultiHeadAttention"
	mt.Case{Nodes: nodes{mt.Node(op, "q,k,k", "y", mt.Attrs{"num_heads": 1, "unidirectional": 1})}, Inputs: inputs}.Refused(t, "2 queries and 3 new keys")
	mt.Case{Nodes: nodes{mt.Node(op, "q,k,k,,,bias", "y", mt.Attrs{"num_heads": 1})}, Inputs: inputs}.Refused(t, "mask does not broadcast")
	causal := mt.Case{Nodes: nodes{mt.Node(op, "q,q,q", "y,k,v,qk", mt.Attrs{"num_heads": 1, "unidirectional": 1})}, Inputs: mt.Tensors{"q": inputs["q"]}}
	if hidden := elements(causal.Run(t)["qk"])[1]; hidden != -math.MaxFloat32 {
		t.Errorf("a hidden score shows as %v", hidden)
	}
}
