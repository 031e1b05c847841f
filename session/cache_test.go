package session_test

import (
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// cachedAttention has a batch of two, with two heads of size 4. It returns a case for each attention operator.
func cachedAttention(rng *rand.Rand) map[string]mt.Case {
	one := func(op, inputs string, attrs mt.Attrs, room int) mt.Case {
		return mt.Case{Nodes: nodes{mt.Node(op, inputs, "y,nk,nv", attrs)},
			Inputs: mt.Tensors{"x": mt.Random(rng, 2, 1, 8), "pk": mt.Random(rng, 2, 2, room, 4), "pv": mt.Random(rng, 2, 2, room, 4)}}
	}
	grouped := func(room int) mt.Case {
		c := one("com.microsoft.GroupQueryAttention", "x,x,x,pk,pv,last,total", mt.Attrs{"num_heads": 2, "kv_num_heads": 2}, room)
		c.Inputs["last"], c.Inputs["total"] = mt.Of([]int32{0, 0}, 2), mt.Of([]int32{1})
		return c
	}
	return map[string]mt.Case{
		"Attention":          one("Attention", "x,x,x,,pk,pv", mt.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1}, 0),
		"MultiHeadAttention": one("com.microsoft.MultiHeadAttention", "x,x,x,,,,pk,pv", mt.Attrs{"num_heads": 2}, 0),
		"growing groups":     grouped(0),
		"fixed groups":       grouped(40),
		"projected": {Nodes: nodes{mt.Node("com.microsoft.Attention", "x,w,,,pk", "y,nk", mt.Attrs{"num_heads": 2, "unidirectional": 1})},
			Inputs: mt.Tensors{"x": mt.Random(rng, 2, 1, 8), "pk": mt.Random(rng, 2, 2, 2, 0, 4)}, Weights: mt.Tensors{"w": mt.Random(rng, 8, 24)}},
	}
}

func cacheState(c mt.Case) []session.RunOption {
	if c.Inputs["pv"] == nil {
		return []session.RunOption{session.WithState("nk", "pk")}
	}
	return []session.RunOption{session.WithState("nk", "pk"), session.WithState("nv", "pv")}
}

// setLengths tells GroupQueryAttention how many tokens each entry will have.
func setLengths(c mt.Case, first, second int) {
	if c.Inputs["last"] != nil {
		last := mt.Must(tensor.Data[int32](c.Inputs["last"]))
		last[0], last[1] = int32(first-1), int32(second-1)
		mt.Must(tensor.Data[int32](c.Inputs["total"]))[0] = int32(max(first, second))
	}
}

func TestAttentionCachesAreAppendedInPlace(t *testing.T) {
	for name, c := range cachedAttention(rand.New(rand.NewPCG(1, 2))) {
		t.Run(name, func(t *testing.T) {
			r, ctx, moves := c.Runner(t, cacheState(c)...), t.Context(), 0
			count := allocs.Count(func() {
				if c.Inputs["pv"] != nil {
					succeed(t, r.Bind("pv", c.Inputs["pv"]))
				}
				succeed(t, r.Bind("pk", c.Inputs["pk"]))
				var last unsafe.Pointer
				moves = 0
				for length := 1; length <= 30; length++ {
					setLengths(c, length, length)
					succeed(t, r.Run(ctx))
					if at := tensor.Header(mt.Must(r.Output("nk")).(*tensor.Tensor)).Data; at != last {
						last, moves = at, moves+1
					}
				}
			})
			if count != 0 || moves != 1 {
				t.Errorf("there were %d allocations, and the cache was in %d places", count, moves)
			}
		})
	}
}

func TestAttentionCachesEqualFeedingOutputsBack(t *testing.T) {
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	for name, c := range cachedAttention(rand.New(rand.NewPCG(1, 2))) {
		t.Run(name, func(t *testing.T) {
			rng, s, inputs := rand.New(rand.NewPCG(3, 4)), open(t, c.Model()), c.Values()
			r := mt.Must(s.NewRunner(cacheState(c)...))
			for name, value := range inputs {
				succeed(t, r.Bind(name, value))
			}
			var lengths [2]int
			for range 120 {
				fresh := 1 + rng.IntN(3)
				if entry := rng.IntN(12); entry < 2 { // takes tokens back, as speculative decoding does
					lengths[entry] = max(lengths[entry]-rng.IntN(6), 0)
				}
				lengths[0], lengths[1] = lengths[0]+fresh, lengths[1]+fresh
				setLengths(c, lengths[0], lengths[1])
				inputs["x"] = mt.Random(rng, 2, fresh, 8)
				succeed(t, r.Bind("x", inputs["x"]), r.Run(t.Context()))
				want := mt.Must(s.Run(t.Context(), inputs))
				for name, value := range want {
					mt.Close(t, name, mt.Must(r.Output(name)), value.(*tensor.Tensor))
				}
				inputs["pk"] = want["nk"]
				if want["nv"] != nil {
					inputs["pv"] = want["nv"]
				}
			}
		})
	}
}
