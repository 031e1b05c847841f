package mixture_test

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

const (
	count      = 5
	floatOp    = "com.microsoft.MoE"
	floatNames = "x,logits,w1,b1,w2,b2"
)

func floats(t *tensor.Tensor) []float32 { return mt.Must(tensor.Data[float32](t)) }

func model(op, names string, attrs mt.Attrs, x, logits *tensor.Tensor, weights mt.Tensors, constant bool) mt.Case {
	c := mt.Case{Nodes: []*graph.Node{mt.Node(op, names, "y", attrs)}, Inputs: mt.Tensors{"x": x, "logits": logits}, Weights: weights}
	if !constant {
		maps.Copy(c.Inputs, weights)
		c.Weights = nil
	}
	return c
}

func randomExperts(rng *rand.Rand, hidden, inner, gates int) mt.Tensors {
	return mt.Tensors{
		"w1": mt.Random(rng, count, gates, hidden), "b1": mt.Random(rng, count, gates), "w2": mt.Random(rng, count, hidden, inner),
		"b2": mt.Random(rng, count, hidden), "w3": mt.Random(rng, count, inner, hidden), "b3": mt.Random(rng, count, inner),
	}
}

func project(weights mt.Tensors, layer string, expert int, x []float64) []float64 {
	out := make([]float64, weights["b"+layer].Shape().Dims()[1])
	w, bias := floats(weights["w"+layer]), floats(weights["b"+layer])
	for i := range out {
		row := expert*len(out) + i
		out[i] = float64(bias[row])
		for k, value := range x {
			out[i] += value * float64(w[row*len(x)+k])
		}
	}
	return out
}

// activation makes element i of the inner layer from the results of FC1 and FC3.
type activation func(first, third []float64, i int) float64

// naiveMixture takes the best two experts, and normalises their shares if so asked.
func naiveMixture(x, logits *tensor.Tensor, weights mt.Tensors, normalize bool, activate activation) *tensor.Tensor {
	shape := x.Shape().Dims()
	hidden, out := shape[len(shape)-1], make([]float32, x.Shape().Len())
	for token := range len(out) / hidden {
		scores, order, in := floats(logits)[token*count:], []int{0, 1, 2, 3, 4}, make([]float64, hidden)
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		for i := range in {
			in[i] = float64(floats(x)[token*hidden+i])
		}
		total := 0.0
		for rank, expert := range order {
			if rank < 2 || !normalize {
				total += math.Exp(float64(scores[expert]))
			}
		}
		for _, expert := range order[:2] {
			first, third := project(weights, "1", expert, in), project(weights, "3", expert, in)
			inner := make([]float64, len(third))
			for i := range inner {
				inner[i] = activate(first, third, i)
			}
			for i, value := range project(weights, "2", expert, inner) {
				out[token*hidden+i] += float32(value * math.Exp(float64(scores[expert])) / total)
			}
		}
	}
	return mt.Of(out, shape...)
}

func swish(x, alpha float64) float64 { return x / (1 + math.Exp(-alpha*x)) }

func gelu(x float64) float64 { return swish(x, math.Sqrt(8/math.Pi)*(1+0.044715*x*x)) }

func clamped(x float64) float64 { return min(max(x, -3), 3) }

func TestEveryActivation(t *testing.T) {
	const hidden, inner = 9, 19
	rng := rand.New(rand.NewPCG(1, 2))
	swiglu := func(fusion, after int) mt.Attrs {
		return mt.Attrs{"swiglu_fusion": fusion, "swiglu_limit_after_activation": after,
			"swiglu_limit": float32(3), "activation_alpha": float32(0.5), "activation_beta": float32(1)}
	}
	for round, c := range []struct {
		name, third string
		attrs       mt.Attrs
		activate    activation
	}{
		{"relu", "", mt.Attrs{}, func(h, _ []float64, i int) float64 { return max(h[i], 0) }},
		{"relu2", "", mt.Attrs{}, func(h, _ []float64, i int) float64 { return max(h[i], 0) * h[i] }},
		{"identity", "", mt.Attrs{}, func(h, _ []float64, i int) float64 { return h[i] }},
		{"gelu", "", mt.Attrs{}, func(h, _ []float64, i int) float64 { return gelu(h[i]) }},
		{"silu", ",w3,b3", mt.Attrs{}, func(h, v []float64, i int) float64 { return swish(h[i], 1) * v[i] }},
		{"geglu", "", mt.Attrs{"swiglu_fusion": 2}, func(h, _ []float64, i int) float64 { return gelu(h[i]) * h[inner+i] }},
		{"swiglu", ",w3,b3", swiglu(0, 0), func(h, v []float64, i int) float64 { return swish(min(h[i], 3), 0.5) * (clamped(v[i]) + 1) }},
		{"swiglu", "", swiglu(1, 0), func(h, _ []float64, i int) float64 { return swish(min(h[2*i], 3), 0.5) * (clamped(h[2*i+1]) + 1) }},
		{"swiglu", "", swiglu(2, 1), func(h, _ []float64, i int) float64 { return min(swish(h[i], 0.5), 3) * (clamped(h[inner+i]) + 1) }},
	} {
		fusion, _ := c.attrs["swiglu_fusion"].(int)
		weights := randomExperts(rng, hidden, inner, inner*min(1+fusion, 2))
		c.attrs["activation_type"], c.attrs["k"], c.attrs["normalize_routing_weights"] = c.name, 2, round%2
		for _, tokens := range []int{0, 1, 700} { // the last takes several bands
			x, logits := mt.Random(rng, 1, tokens, hidden), mt.Random(rng, tokens, count)
			model(floatOp, floatNames+c.third, c.attrs, x, logits, weights, round%3 > 0).Expect(t, naiveMixture(x, logits, weights, round%2 == 1, c.activate))
		}
	}
}

// quantize replaces a layer's weights by random integers, and returns those with their scales and zero points.
func quantize(rng *rand.Rand, weights mt.Tensors, layer string, bits, block int, zeros bool) mt.Tensors {
	shape, restored := weights["w"+layer].Shape().Dims(), floats(weights["w"+layer])
	rows, depth, perByte := shape[1], shape[2], 8/bits
	scaleShape, line := []int{count, rows}, rows
	if block > 0 {
		scaleShape, line = append(scaleShape, depth/block), depth/block
	}
	scales, lineBytes := mt.Random(rng, scaleShape...), (line+perByte-1)/perByte
	codes, points := make([]uint8, len(restored)/perByte), make([]uint8, scales.Shape().Len()/line*lineBytes)
	for _, bytes := range [][]uint8{codes, points} {
		for i := range bytes {
			bytes[i] = uint8(rng.Uint32())
		}
	}
	field := func(packed []uint8, i int) float32 {
		return float32(packed[i/perByte] >> (i % perByte * bits) & (1<<bits - 1))
	}
	for i := range restored {
		group, zero := i/cmp.Or(block, depth), float32(int(1)<<(bits-1))
		if zeros {
			zero = field(points[group/line*lineBytes:], group%line)
		}
		restored[i] = (field(codes, i) - zero) * floats(scales)[group]
	}
	return mt.Tensors{"q" + layer: mt.Of(codes, count, rows, depth/perByte), "s" + layer: scales, "b" + layer: weights["b"+layer],
		"z" + layer: mt.Of(points, append(slices.Clone(scaleShape[:len(scaleShape)-1]), lineBytes)...)}
}

func TestQuantizedExpertsEqualTheirRestoredWeights(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for round := range 24 {
		bits, block, zeros, constant := 2<<(round%3), 16*(round/3%2), round/6%2 == 0, round < 12
		hidden, inner, names := 36, 20, "x,logits,q1,s1,b1,q2,s2,b2,q3,s3,b3"
		if block > 0 {
			hidden, inner = 48, 16
		}
		if zeros {
			names += ",z1,z2,z3"
		}
		weights, packed := randomExperts(rng, hidden, inner, inner), mt.Tensors{}
		for layer, width := range map[string]int{"1": bits, "2": 4, "3": bits} {
			maps.Copy(packed, quantize(rng, weights, layer, width, block, zeros))
		}
		attrs := mt.Attrs{"k": 2, "activation_type": "silu", "expert_weight_bits": bits, "fc2_expert_weight_bits": 4, "block_size": block}
		x, logits := mt.Random(rng, 11, hidden), mt.Random(rng, 11, count)
		want := naiveMixture(x, logits, weights, false, func(h, v []float64, i int) float64 { return swish(h[i], 1) * v[i] })
		model("com.microsoft.QMoE", names, attrs, x, logits, packed, constant).Expect(t, want)
	}
}

func TestRouting(t *testing.T) {
	// Expert e gives 1 in element e, so the result shows the shares.
	identity := make([]float32, count*count)
	for e := range count {
		identity[e*count+e] = 1
	}
	weights := mt.Tensors{"w": mt.Of(make([]float32, count*count*count), count, count, count), "b": mt.Of(identity, count, count),
		"q": mt.Of(slices.Repeat([]uint8{128}, count*count*count), count, count, count), "s": mt.Of(identity, count, count)}
	row := func(data ...float32) *tensor.Tensor { return mt.Of(data, 1, count) }
	route := func(attrs mt.Attrs, logits ...float32) mt.Case {
		return model(floatOp, "x,logits,w,,w,b", attrs, row(0, 0, 0, 0, 0), row(logits...), weights, true)
	}
	nan, never := float32(math.NaN()), float32(math.Inf(-1))
	route(mt.Attrs{"k": 2}, 1, 1, 1, 1, 1).Expect(t, row(0, 0, 0, 0.2, 0.2))
	route(mt.Attrs{"k": 3}, never, 7, never, never, never).Expect(t, row(0, 1, 0, 0, 0))
	route(mt.Attrs{"normalize_routing_weights": 1}, 1, nan, 3, 1, 1).Expect(t, row(nan, nan, nan, nan, nan))
	// Only the second logit is within 2% of the best, and no other is within 2% of it.
	route(mt.Attrs{"k": 2, "use_sparse_mixer": 1}, 100, 99, 97, 0, 0).Expect(t, row(float32(1/(1+math.Exp(-1))), 1, 0, 0, 0))

	weights["shares"] = row(1, 2, 3, 4, 6)
	attrs := mt.Attrs{"k": 2, "expert_weight_bits": 8, "normalize_routing_weights": 1}
	model("com.microsoft.QMoE", "x,logits,q,s,,q,s,b,,,,,,,shares", attrs, row(0, 0, 0, 0, 0), row(0, 9, 0, 0, 1), weights, true).Expect(t, row(0, 0.25, 0, 0, 0.75))
}

func TestOnlyTheChosenExpertsAreRead(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	weights, x, logits := randomExperts(rng, 8, 8, 8), mt.Random(rng, 2, 8), mt.Of([]float32{0, 1, 2, 0, 0, 0, 0, 0, 3, 4}, 2, count)
	floats(weights["w1"])[0], floats(weights["w2"])[0] = float32(math.NaN()), float32(math.NaN())
	want := naiveMixture(x, logits, weights, false, func(h, _ []float64, i int) float64 { return max(h[i], 0) })
	model(floatOp, floatNames, mt.Attrs{"k": 2}, x, logits, weights, true).Expect(t, want)
}

func TestNoRoutingAllocates(t *testing.T) {
	const tokens = 40
	rng := rand.New(rand.NewPCG(7, 8))
	weights := randomExperts(rng, 64, 32, 32)
	maps.Copy(weights, quantize(rng, weights, "1", 4, 32, false))
	maps.Copy(weights, quantize(rng, weights, "2", 4, 32, false))
	x, logits := mt.Random(rng, tokens, 64), mt.Random(rng, tokens, count)
	for _, c := range []mt.Case{
		model(floatOp, floatNames, nil, x, logits, weights, true),
		model("com.microsoft.QMoE", "x,logits,q1,s1,b1,q2,s2,b2", mt.Attrs{"block_size": 32}, x, logits, weights, true),
	} {
		r, scores, favoured := c.Runner(t), floats(logits), 0
		allocations := allocs.Count(func() {
			for range 4 { // the first expert takes more tokens each time
				scores[favoured%tokens*count] = 100
				favoured++
				if err := errors.Join(r.Bind("logits", logits), r.Run(t.Context())); err != nil {
					t.Fatal(err)
				}
			}
		})
		if allocations != 0 {
			t.Errorf("%s allocates %d times", c.Nodes[0].Op, allocations)
		}
	}
}

func TestBadMixturesAreRefused(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	weights := randomExperts(rng, 16, 24, 24)
	maps.Copy(weights, quantize(rng, weights, "1", 4, 0, false))
	maps.Copy(weights, quantize(rng, weights, "2", 4, 0, false))
	const quantized = "x,logits,q1,s1,b1,q2,s2,b2"
	for want, n := range map[string]*graph.Node{
		"k is 6, but there are 5":              mt.Node(floatOp, floatNames, "y", mt.Attrs{"k": 6}),
		"swiglu needs either":                  mt.Node(floatOp, floatNames, "y", mt.Attrs{"activation_type": "swiglu"}),
		"in FC2, the shape of the weights":     mt.Node(floatOp, "x,logits,w1,,w1", "y", nil),
		"in FC1, the shape of the bias":        mt.Node(floatOp, "x,logits,w1,b2,w2", "y", nil),
		"in FC3, the weights or their scales":  mt.Node(floatOp, floatNames+",,b3", "y", nil),
		"the shape of router_probs":            mt.Node(floatOp, "x,x,w1,,w2", "y", nil),
		"does not fill whole bytes and blocks": mt.Node("com.microsoft.QMoE", quantized, "y", mt.Attrs{"block_size": 32}),
		"expert_weight_bits is 3":              mt.Node("com.microsoft.QMoE", quantized, "y", mt.Attrs{"expert_weight_bits": 3}),
		"fc1_global_scale is not supported":    mt.Node("com.microsoft.QMoE", quantized+",,,,,,,,x", "y", nil),
		"weights_prepacked":                    mt.Node("com.microsoft.QMoE", quantized, "y", mt.Attrs{"weights_prepacked": 1}),
	} {
		for _, constant := range []bool{false, true} {
			c := model(floatOp, "", nil, mt.Random(rng, 3, 16), mt.Random(rng, 3, count), weights, constant)
			c.Nodes[0] = n
			c.Refused(t, want)
		}
	}
}
