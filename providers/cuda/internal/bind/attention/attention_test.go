package attention_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	rng = rand.New(rand.NewPCG(1, 2))
	inf = float32(math.Inf(1))
)

func random(shape ...int) *tensor.Tensor { return mt.Random(rng, shape...) }

func data(t *tensor.Tensor) []float32 { return ir.Data[float32](ir.OperandOf(t)) }

func compareAll(t *testing.T, c mt.Case, onHost ...string) {
	t.Helper()
	cudatest.Setup{OnHost: onHost}.Compare(t, c)
	cudatest.Setup{OnHost: onHost, Precision: cuda.TF32}.Compare(t, c)
	cudatest.Setup{OnHost: onHost, Precision: cuda.Float16}.Compare(t, cudatest.FromHalves(c, "q", "k", "v"))
}

// written is attention as exporters write it, on (batch, tokens, heads, size). The steps lead from "scaled" to "scores".
func written(batch, heads, queries, keys, depth, width int, steps ...*graph.Node) mt.Case {
	if len(steps) == 0 {
		steps = append(steps, mt.Node("Identity", "scaled", "scores", nil))
	}
	swap := mt.Attrs{"perm": []int{0, 2, 1, 3}}
	return mt.Case{
		Nodes: slices.Concat([]*graph.Node{
			mt.Node("Transpose", "q", "qs", swap), mt.Node("Transpose", "k", "ks", mt.Attrs{"perm": []int{0, 2, 3, 1}}),
			mt.Node("Transpose", "v", "vs", swap), mt.Node("MatMul", "qs,ks", "products", nil), mt.Node("Mul", "products,scale", "scaled", nil),
		}, steps, []*graph.Node{
			mt.Node("Softmax", "scores", "weights", nil), mt.Node("MatMul", "weights,vs", "ys", nil), mt.Node("Transpose", "ys", "y", swap),
		}),
		Inputs:  mt.Tensors{"q": random(batch, queries, heads, depth), "k": random(batch, keys, heads, depth), "v": random(batch, keys, heads, width)},
		Weights: mt.Tensors{"scale": mt.Of([]float32{1 / float32(math.Sqrt(float64(max(depth, 1))))})},
	}
}

func masked(queries, keys, size int, mask *tensor.Tensor) mt.Case {
	c := written(2, 1, queries, keys, size, size, mt.Node("Add", "scaled,mask", "scores", nil))
	c.Inputs["mask"] = mask
	return c
}

func TestEveryKernel(t *testing.T) {
	cudatest.Reaches(t, []string{
		"attend_fma_32x16", "attend_fma_64x16", "attend_fma_128x16", "attend_fma_32x32", "attend_fma_64x32",
		"attend_half_32", "attend_half_64", "attend_half_128", "attend_tf32_32", "attend_tf32_64", "attend_tf32_128",
		"attend_decode_float", "attend_decode_half", "attend_decode_float_packs", "attend_decode_half_packs", "attend_merge",
	}, func() {
		for _, s := range [][6]int{
			{2, 2, 37, 70, 32, 32}, {1, 2, 70, 133, 64, 64}, {1, 1, 19, 70, 128, 128}, {1, 1, 5, 9, 80, 24}, {1, 2, 18, 66, 15, 7},
			{2, 3, 1, 150, 64, 64}, {1, 2, 1, 600, 32, 32}, {1, 1, 2, 520, 5, 9}, {1, 1, 4, 9, 136, 264}, {1, 1, 3, 5, 131, 2}, {1, 2, 1, 1, 1, 1},
			{1, 2, 4, 0, 8, 8}, {1, 2, 1, 0, 8, 8}, {1, 1, 4, 5, 0, 8},
		} {
			t.Run(fmt.Sprint(s), func(t *testing.T) { compareAll(t, written(s[0], s[1], s[2], s[3], s[4], s[5])) })
		}
	})
}

func TestMasksOfEveryShape(t *testing.T) {
	for _, queries := range []int{1, 18} {
		for _, mask := range [][]int{{2, 1, queries, 70}, {2, 1, 1, 67}, {queries, 1}} {
			compareAll(t, masked(queries, max(mask[len(mask)-1], 66), 16, random(mask...)))
		}
	}
}

func TestRowsWithNoKeyToSee(t *testing.T) {
	const keys = 70
	for _, queries := range []int{2, 6} {
		mask := random(2, 1, queries, keys)
		for i := range keys {
			data(mask)[i], data(mask)[keys+i] = -inf, -math.MaxFloat32
			if i < keys-2 {
				data(mask)[2*keys+i] = -inf
			}
		}
		data(mask)[3*keys+5] = float32(math.NaN())
		c := masked(queries, keys, 8, mask)
		compareAll(t, c)

		last := len(c.Nodes) - 3
		c.Nodes = slices.Replace(c.Nodes, last, last+1, mt.Node("Softmax", "scores", "p", nil),
			mt.Node("IsNaN", "p", "bad", nil), mt.Node("Where", "bad,zero,p", "weights", nil))
		c.Weights["zero"] = mt.Of([]float32{0})
		compareAll(t, c)
	}
}

func TestFlagsBeforeAndAfterTheMask(t *testing.T) {
	for _, queries := range []int{1, 9} {
		flags := make([]bool, queries*70)
		for i := range flags {
			flags[i] = rng.IntN(2) == 0
		}
		for _, steps := range [][]*graph.Node{
			{mt.Node("Where", "flags,scaled,fill", "chosen", nil), mt.Node("Add", "chosen,mask", "scores", nil)},
			{mt.Node("Add", "scaled,mask", "sum", nil), mt.Node("Where", "flags,fill,sum", "scores", nil)},
		} {
			c := written(1, 2, queries, 70, 8, 8, steps...)
			c.Inputs["flags"], c.Inputs["mask"], c.Weights["fill"] = mt.Of(flags, queries, 70), random(70), mt.Of([]float32{-1})
			compareAll(t, c)
		}
	}
}

func plain(q, k, v *tensor.Tensor, before ...*graph.Node) mt.Case {
	return mt.Case{
		Nodes:  append(before, mt.Node("MatMul", "q,k", "scores", nil), mt.Node("Softmax", "scores", "weights", nil), mt.Node("MatMul", "weights,v", "y", nil)),
		Inputs: mt.Tensors{"q": q, "k": k, "v": v}, Weights: mt.Tensors{},
	}
}

// derive computes an input from a new one, "given", and from integer arguments.
func derive(c mt.Case, name, op string, given *tensor.Tensor, arguments ...[]int64) mt.Case {
	inputs := "given " + name
	delete(c.Inputs, name)
	c.Inputs[inputs] = given
	for i, values := range arguments {
		argument := fmt.Sprint(name, op, i)
		inputs, c.Weights[argument] = inputs+","+argument, mt.Ints(values...)
	}
	c.Nodes = append([]*graph.Node{mt.Node(op, inputs, name, nil)}, c.Nodes...)
	return c
}

func TestBatchesAndViews(t *testing.T) {
	for _, queries := range []int{1, 5} {
		cudatest.Compare(t, plain(random(queries, 8), random(8, 7), random(7, 4)))
		cudatest.Compare(t, plain(random(2, 1, 2, 1, 2, 3, queries, 4), random(3, 1, 2, 1, 1, 4, 7), random(2, 1, 1, 1, 1, 3, 7, 4)))
		for _, bounds := range [][3]int64{{1, 9, 1}, {9, 1, -1}} {
			for _, axis := range []int64{0, 1} {
				c := plain(random(queries, 8), random(8, 8), nil)
				cudatest.Compare(t, derive(c, "v", "Slice", random(12-4*int(axis), 8+4*int(axis)), bounds[:1], bounds[1:2], []int64{axis}, bounds[2:]))
			}
		}
	}
}

func TestFactorsThatAreComputed(t *testing.T) {
	c := plain(nil, random(2, 8, 7), random(2, 7, 4), mt.Node("ReduceMax", "numbers", "factor", mt.Attrs{"keepdims": 0}), mt.Node("Mul", "raw,factor", "q", nil))
	delete(c.Inputs, "q")
	c.Inputs["raw"], c.Inputs["numbers"] = random(2, 5, 8), mt.Of([]float32{0.1, 0.4})
	cudatest.Compare(t, c)
}

func TestRepeatedHeads(t *testing.T) {
	for _, queries := range []int{1, 5} {
		c := plain(random(2, 6, queries, 8), nil, nil,
			mt.Node("Reshape", "keys,joined", "rows", nil), mt.Node("Transpose", "rows", "k", mt.Attrs{"perm": []int{0, 1, 3, 2}}),
			mt.Node("Reshape", "values,joined", "v", nil))
		delete(c.Inputs, "k")
		delete(c.Inputs, "v")
		c.Weights["joined"] = mt.Ints(2, 6, 7, 8)
		for _, name := range []string{"keys", "values"} {
			c = derive(c, name, "Expand", random(2, 2, 1, 7, 8), []int64{2, 2, 3, 7, 8})
		}
		cudatest.Compare(t, c)
	}
}

func standard(queries, keys int, attrs mt.Attrs, more string) mt.Case {
	return mt.Case{
		Nodes:  []*graph.Node{mt.Node("Attention", "q,k,v"+more, "y", attrs)},
		Inputs: mt.Tensors{"q": random(2, 2, queries, 16), "k": random(2, 1, keys, 16), "v": random(2, 1, keys, 8)},
	}
}

func TestTheAttentionOperator(t *testing.T) {
	for _, queries := range []int{2, 70} {
		compareAll(t, standard(queries, 80, mt.Attrs{"is_causal": 1, "scale": float32(0.2)}, ""))
		cudatest.Compare(t, standard(queries, 9, mt.Attrs{"softcap": float32(1.5)}, ""))

		short := standard(queries, 80, nil, ",mask")
		short.Inputs["mask"] = random(2, queries, 66)
		for i := range 66 {
			data(short.Inputs["mask"])[i] = -inf
		}
		compareAll(t, short)

		padded := standard(queries, 150, mt.Attrs{"is_causal": 1, "left_window_size": 9}, ",,,,lengths")
		padded.Inputs["lengths"] = mt.Ints(149, 30)
		data(padded.Inputs["v"])[(150+30)*8] = float32(math.NaN())
		compareAll(t, padded, "Sub")
		padded.Inputs["lengths"] = mt.Ints(151, 3)
		cudatest.Refused(t, padded, "a sequence has the length 151, but there are 150 keys")
	}
	joined := standard(5, 7, mt.Attrs{"q_num_heads": 4, "kv_num_heads": 2}, "")
	joined.Inputs = mt.Tensors{"q": random(2, 5, 32), "k": random(2, 7, 16), "v": random(2, 7, 48)}
	compareAll(t, joined)
}

func TestWindowsAndSinks(t *testing.T) {
	for _, tokens := range []int{1, 70} {
		attrs := mt.Attrs{"num_heads": 2, "kv_num_heads": 1, "local_window_size": 5}
		c := mt.Case{
			Nodes:   []*graph.Node{mt.Node("com.microsoft.GroupQueryAttention", "q,k,v,,,last,total,,,,,sinks", "y", attrs)},
			Inputs:  mt.Tensors{"q": random(1, tokens, 32), "k": random(1, tokens, 16), "v": random(1, tokens, 16)},
			Weights: mt.Tensors{"last": mt.Of([]int32{int32(tokens - 1)}, 1), "total": mt.Of([]int32{int32(tokens)}), "sinks": random(2)},
		}
		// Keys and values that come as float16 are widened on the CPU, since only its cache reads them.
		compareAll(t, c, "ortgo.ExtendCache", "ortgo.CachePlaces", "Cast")
	}
}

func TestWarmRunsDoNotAllocate(t *testing.T) {
	cudatest.Setup{}.ExpectNoAllocation(t, written(1, 2, 5, 5, 8, 8), written(2, 2, 1, 9, 8, 8))
	cudatest.Setup{}.ExpectNoAllocation(t, standard(5, 5, nil, ""), standard(1, 9, nil, ""))
}

func TestWideIndices(t *testing.T) {
	cudatest.Use64BitIndices(t)
	t.Run("batches", TestBatchesAndViews)
	t.Run("groups", TestRepeatedHeads)
	t.Run("windows", TestWindowsAndSinks)
}

func TestValuesReachOnlyTheQueriesThatSeeThem(t *testing.T) {
	const tokens, size, spoiled = 20, 40, 9
	for _, bad := range []float32{inf, inf - inf} {
		for _, attrs := range []mt.Attrs{{"is_causal": 1}, {"left_window_size": 2}} {
			v := random(1, 1, tokens, size)
			data(v)[spoiled*size+size-1] = bad
			compareAll(t, mt.Case{
				Opset: 25, Nodes: []*graph.Node{mt.Node("Attention", "q,k,v", "y", attrs)},
				Inputs: mt.Tensors{"q": random(1, 1, tokens, size), "k": random(1, 1, tokens, size), "v": v},
			})
		}
	}
}
