package matrix_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func elements(t tensor.Value) []float32 { return mt.Must(tensor.Data[float32](t.(*tensor.Tensor))) }

func TestFusedAttentionKeepsWhatIsNotFinite(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	blend := func(scores, out string) nodes {
		return nodes{mt.Node("Not", "flags", "hidden", nil), mt.Node("Cast", "hidden", "h", mt.Attrs{"to": 1}), mt.Node("Mul", "h,fill", "filled", nil),
			mt.Node("Cast", "flags", "c", mt.Attrs{"to": 1}), mt.Node("Mul", "c,"+scores, "kept", nil), mt.Node("Add", "kept,filled", out, nil)}
	}
	for name, masking := range map[string]nodes{
		"added":             {mt.Node("Add", "dots,mask", "scores", nil)},
		"chosen":            {mt.Node("Where", "flags,dots,never", "scores", nil)},
		"blended":           blend("dots", "scores"),
		"added and blended": append(nodes{mt.Node("Add", "dots,mask", "a", nil)}, blend("a", "scores")...),
		"blended and added": append(blend("dots", "a"), mt.Node("Add", "a,mask", "scores", nil)),
	} {
		for _, guard := range []nodes{{mt.Node("Identity", "p", "w", nil)}, {mt.Node("IsNaN", "p", "bad", nil), mt.Node("Where", "bad,zero,p", "w", nil)}} {
			t.Run(name, func(t *testing.T) {
				const queries, keys = 5, 19
				flags := make([]bool, queries*keys)
				for i := range flags {
					flags[i] = i%keys%3 == 1 // hides the first key and the last
				}
				c := mt.Case{
					Nodes: slices.Concat(nodes{mt.Node("MatMul", "q,k", "dots", nil)}, masking,
						nodes{mt.Node("Softmax", "scores", "p", nil)}, guard, nodes{mt.Node("MatMul", "w,v", "y", nil)}),
					Weights: mt.Tensors{"fill": mt.Of([]float32{-1e9}), "never": mt.Of([]float32{float32(never)}), "zero": mt.Of([]float32{0})},
					Inputs: mt.Tensors{"q": mt.Random(rng, queries, 8), "k": mt.Random(rng, 8, keys), "v": mt.Random(rng, keys, 3),
						"mask": mt.Random(rng, queries, keys), "flags": mt.Of(flags, queries, keys)},
				}
				expectSteps(t, c, "ortgo.Attention")
				c.RunNonFinite(t)
			})
		}
	}
}

func TestHiddenTokensReachNoQuery(t *testing.T) {
	const tokens, width, window = 70, 4, 20
	rng := rand.New(rand.NewPCG(3, 4))
	for _, input := range []string{"k", "v"} {
		for _, spoiled := range []int{0, 13, 30, tokens - 1} {
			c := mt.Case{Nodes: nodes{mt.Node("Attention", "q,k,v", "y", mt.Attrs{"is_causal": 1, "left_window_size": window})},
				Inputs: mt.Tensors{"q": mt.Random(rng, 1, 1, tokens, width), "k": mt.Random(rng, 1, 1, tokens, width), "v": mt.Random(rng, 1, 1, tokens, width)}}
			want, nan := elements(c.Run(t)["y"]), float32(math.NaN())
			elements(c.Inputs[input])[spoiled*width] = nan
			for i := spoiled * width; i < min(spoiled+window+1, tokens)*width; i++ {
				if input == "k" || i%width == 0 {
					want[i] = nan
				}
			}
			c.Expect(t, mt.Of(want, 1, 1, tokens, width))
		}
	}
}

func TestOnlyAFullyMaskedQueryGivesZeros(t *testing.T) {
	const keys = 37
	nan, ones := float32(math.NaN()), mt.Of(slices.Repeat([]float32{1}, keys), 1, 1, keys, 1)
	for spoiled := -1; spoiled < keys; spoiled++ {
		mask, want := slices.Repeat([]float32{float32(never)}, keys), float32(0)
		if spoiled >= 0 {
			mask[spoiled], want = nan, nan
		}
		mt.Case{Nodes: nodes{mt.Node("Attention", "q,k,k,mask", "y", nil)},
			Inputs: mt.Tensors{"q": mt.Of([]float32{1}, 1, 1, 1, 1), "k": ones, "mask": mt.Of(mask, 1, keys)}}.Expect(t, mt.Of([]float32{want}, 1, 1, 1, 1))
	}
}
