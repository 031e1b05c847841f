package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// These are the operators that opsets 28 and 29 add or change, and those that ONNX has dropped.

func TestGatedUnits(t *testing.T) {
	gate, values := shaped("2", 1, -2), shaped("2", 3, 4)
	checkSampled(t, []sampled{
		{"SwiGLU 28", mt.Attrs{"alpha": 2.0}, fed(gate, values), shaped("2", 2.642391, -0.143890)},
		{"GeGLU", nil, fed(gate, values), shaped("2", 2.524034, -0.182001)},
		{"GeGLU", nil, fed(gate, shaped("1", 3)), "must be the same"},
		{"SwiGLU 27", nil, fed(gate, values), "unsupported"},
	})
}

func TestArithmeticOfTheNewestOpsets(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	checkSampled(t, []sampled{
		{"Expm1", nil, fed(shaped("2", 1e-9, -2e-9)), shaped("2", 1e-9, -2e-9)},
		{"Log1p", nil, fed(shaped("3", 1e-9, -1, -2)), shaped("3", 1e-9, -inf, nan)},
		{"Mod", nil, fed(shaped("4", 5, -5, 1, -1), shaped("4", -3, 3, inf, inf)), shaped("4", -1, 1, 1, inf)},
		{"BitShift", mt.Attrs{"direction": "RIGHT"}, fed(mt.Of([]int8{-8, -8, -8, 8}), mt.Of([]int8{1, 9, -1, -1})), mt.Of([]int8{-4, -1, -1, 0})},
		{"LogCumSumExp", nil, fed(shaped("7", -inf, -inf, 1000, 1000, inf, inf, nan)), shaped("7", -inf, -inf, 1000, 1000.693, inf, inf, nan)},
		{"LogCumSumExp", mt.Attrs{"axis": -2}, fed(shaped("22", 0, 1, 0, -inf)), shaped("22", 0, 1, math.Ln2, 1)},
		{"MeanVarianceNormalization", mt.Attrs{"axes": []int64{0}, "epsilon": 1.0}, fed(shaped("2", 1, 3)), shaped("2", -0.5, 0.5)},
		{"MeanVarianceNormalization 13", mt.Attrs{"axes": []int64{0}}, fed(shaped("2", 1, 3)), shaped("2", -1, 1)},
	})
}

func TestHammingWindowKeepsItsOldCoefficients(t *testing.T) {
	two, double := fed(mt.Of([]int64{2})), mt.Attrs{"output_datatype": int(tensor.Float64)}
	checkSampled(t, []sampled{
		{"HammingWindow", nil, two, shaped("2", 0.08, 1)},
		{"HammingWindow", mt.Attrs{"alpha": 2.0, "beta": 0.5}, two, shaped("2", 1.5, 2.5)},
		{"HammingWindow 28", nil, two, shaped("2", 4.0/46, 1)},
		{"HammingWindow 28", double, two, mt.Of([]float64{4.0 / 46, 1})},
		{"HammingWindow 28", mt.Attrs{"output_datatype": int(tensor.Float16)}, two, mt.Of([]tensor.F16{tensor.NewF16(4.0 / 46), tensor.NewF16(1)})},
	})
}

func TestGemmOfAnyRank(t *testing.T) {
	stack, w := shaped("212", 1, 2, 3, 4), shaped("22", 1, 10, 100, 1000)
	checkSampled(t, []sampled{
		{"Gemm", mt.Attrs{"alpha": 2.0, "beta": 3.0}, fed(stack, w, shaped("2", 1, 2)), shaped("212", 405, 4026, 809, 8066)},
		{"Gemm", mt.Attrs{"transA": 1, "transB": 1}, fed(shaped("221", 1, 2, 3, 4), w), shaped("212", 21, 2100, 43, 4300)},
		{"Gemm", mt.Attrs{"transA": 1}, fed(mt.Ints(1, 2), mt.Of([]int64{3, 4}, 2, 1)), mt.Ints(11)},
		{"Gemm", nil, fed(shaped("2", 1, 2), w, w), "does not broadcast"},
		{"Gemm", nil, fed(stack, shaped("221", 1, 2, 3, 4)), "must be a matrix"},
		{"Gemm", mt.Attrs{"transB": 1}, fed(shaped("2", 1, 2), w, shaped("", 1)), shaped("2", 22, 2101)},
		{"Gemm 28", mt.Attrs{"beta": 2.0}, fed(stack, w), "must be matrices"},
	})
	layer := mt.Case{
		Nodes:  []*graph.Node{mt.Node("Gemm", "x,w,bias", "t", mt.Attrs{"transB": 1}), mt.Node("Relu", "t", "y", nil)},
		Inputs: mt.Tensors{"x": stack}, Weights: mt.Tensors{"w": w, "bias": shaped("2", -30, 0)},
	}
	layer.Expect(t, shaped("212", 0, 2100, 13, 4300))
	if steps := layer.Steps(t); len(steps) != 1 {
		t.Errorf("a dense layer takes the steps %v", steps)
	}
}

func TestGroupedMatMul(t *testing.T) {
	x, w, picks := shaped("22", 1, 2, 3, 4), shaped("321", 1, 1, float32(math.NaN()), 0, 10, 100), mt.Of([]int32{2, 0, 2, 2}, 2, 2)
	checkSampled(t, []sampled{
		{"GroupedMatMul", nil, fed(x, w, picks, shaped("31", 5, 6, 7)), shaped("221", 217, 8, 437, 437)},
		{"GroupedMatMul", nil, fed(x, w, mt.Of([]int64{0, -1}, 2, 1)), "group index -1, at position 1"},
		{"GroupedMatMul", mt.Attrs{"transB": 1}, fed(x, w, picks), "the input"},
	})
	// One group has more rows than a product takes, and one has few enough to be read unpacked.
	const rows, depth, columns = 300, 19, 23
	rng, groups := rand.New(rand.NewPCG(1, 2)), make([]int64, rows)
	groups[7] = 2
	inputs := mt.Tensors{"x": mt.Random(rng, rows, depth), "w": mt.Random(rng, 3, columns, depth), "groups": mt.Of(groups, rows, 1)}
	want := mt.Case{Inputs: inputs, Nodes: []*graph.Node{
		mt.Node("Gather", "w,groups", "own", nil), mt.Node("Einsum", "x,own", "y", mt.Attrs{"equation": "mk,msnk->msn"}),
	}}.Run(t)["y"].(*tensor.Tensor)
	mt.Case{Inputs: inputs, Nodes: []*graph.Node{mt.Node("GroupedMatMul", "x,w,groups", "y", mt.Attrs{"transB": 1})}}.Expect(t, want)
}

func TestScatteredMeans(t *testing.T) {
	mean, places := mt.Attrs{"reduction": "mean"}, mt.Ints(0, -3, 1)
	const most, huge = math.MaxInt64, math.MaxFloat32
	checkSampled(t, []sampled{
		{"ScatterElements", mean, fed(shaped("3", 1, 2, 3), places, shaped("3", 4, 7, 3)), shaped("3", 4, 2.5, 3)},
		{"ScatterElements", mean, fed(shaped("1", huge), mt.Ints(0), shaped("1", huge)), shaped("1", huge)},
		{"ScatterElements", mean, fed(mt.Ints(most, -2, 3), places, mt.Ints(most, most-1, 1)), mt.Ints(most-1, -1, 3)},
		{"ScatterND", mean, fed(mt.Of([]uint8{255, 9}), mt.Of([]int32{0, 0}, 2, 1), mt.Of([]uint8{255, 254})), mt.Of([]uint8{254, 9})},
		{"ScatterElements", mean, fed(mt.Of([]bool{true, true}), mt.Ints(0), mt.Of([]bool{true}, 1)), "not defined for bool"},
		{"ScatterElements 28", mean, fed(shaped("3", 1, 2, 3), places, shaped("3", 4, 7, 3)), "must be one of"},
	})
}

func TestPackedCodes(t *testing.T) {
	bytes := func(values ...uint8) *tensor.Tensor { return mt.Of(values, len(values)) }
	count, three, ternary := mt.Of([]int64{8}), mt.Attrs{"bits": 3}, mt.Attrs{"radix": 3, "group_size": 5}
	block := bytes(slices.Concat([]byte{0, 0x40}, slices.Repeat([]byte{0x97}, 16))...) // a scale of 2
	halves := slices.Concat(slices.Repeat([]float64{-2}, 16), slices.Repeat([]float64{2}, 16))
	checkSampled(t, []sampled{
		{"Pack", three, fed(bytes(0, 1, 2, 3, 4, 5, 6, 7)), bytes(136, 198, 250)},
		{"Unpack", three, fed(bytes(136, 198, 250), count), bytes(0, 1, 2, 3, 4, 5, 6, 7)},
		{"Pack", mt.Attrs{"bits": 5, "axis": 0, "output_type": int(tensor.Uint32)}, fed(mt.Of([]uint8{1, 0, 2, 0, 3, 1}, 3, 2)), mt.Of([]uint32{3137, 1024}, 1, 2)},
		{"Pack", ternary, fed(bytes(0, 1, 2, 0, 1, 1, 2, 0)), bytes(102, 7)},
		{"Unpack", ternary, fed(bytes(102, 7), count), bytes(0, 1, 2, 0, 1, 1, 2, 0)},
		{"Pack", three, fed(bytes(1, 8)), "element 1 is 8"},
		{"Unpack", ternary, fed(bytes(243, 0), count), "too large"},
		{"Unpack", three, fed(bytes(1, 2), count), "8 codes take 3 words"},
		{"Pack", mt.Attrs{"bits": 3, "radix": 3}, fed(bytes(1)), "either bits"},
		{"Pack", mt.Attrs{"radix": 2, "group_size": 63}, fed(bytes(1)), "63 bits"},
		{"DequantizePacked", mt.Attrs{"format": "gguf:q4_0", "shape": []int64{1, 32}, "output_dtype": int(tensor.Float64)}, fed(block), mt.Of(halves, 1, 32)},
		{"DequantizePacked", mt.Attrs{"format": "gguf:q4_0", "shape": []int64{2, 32}}, fed(block), "must be [36]"},
		{"DequantizePacked", mt.Attrs{"format": "gguf:q4_0", "shape": []int64{32, 1}}, fed(block), "multiple"},
		{"DequantizePacked", mt.Attrs{"format": "q4_0", "shape": []int64{32}}, fed(block), "format"},
	})
}

func TestSixBitFloats(t *testing.T) {
	x := shaped("4", 0.3, -1.07, 7.3, 1e6)
	for to, want := range map[tensor.DType]*tensor.Tensor{tensor.Float6E2M3: shaped("4", 0.25, -1.125, 7.5, 7.5), tensor.Float6E3M2: shaped("4", 0.3125, -1, 7, 28)} {
		mt.Case{Inputs: mt.Tensors{"x": x, "one": shaped("", 1)}, Outputs: "y,z", Nodes: []*graph.Node{
			mt.Node("Cast", "x", "cast", mt.Attrs{"to": int(to)}), mt.Node("DequantizeLinear", "cast,one", "y", nil),
			mt.Node("QuantizeLinear", "x,one", "rounded", mt.Attrs{"output_dtype": int(to)}), mt.Node("CastLike", "rounded,x", "z", nil),
		}}.Expect(t, want, want)
	}
}

func TestRecurrentStatesOfTheNewestOpset(t *testing.T) {
	// Two value heads share one key head, and each state is the sum of k·v so far.
	mt.Case{
		Nodes: []*graph.Node{mt.Node("LinearAttention", "q,k,v", "y,last,all",
			mt.Attrs{"q_num_heads": 1, "kv_num_heads": 1, "v_num_heads": 2, "update_rule": "linear"})},
		Inputs: mt.Tensors{"q": shaped("121", 1, 10), "k": shaped("121", 1, 2), "v": shaped("122", 1, 2, 3, 4)},
	}.Expect(t, shaped("122", 1, 2, 70, 100), shaped("1211", 7, 10), shaped("12211", 1, 2, 7, 10))
	mt.Case{
		Nodes:  []*graph.Node{mt.Node("CausalConvWithState", "x,w,,past", "y,present", mt.Attrs{"dilation": 2})},
		Inputs: mt.Tensors{"x": shaped("113", 3, 4, 5), "w": shaped("112", 10, 1), "past": shaped("112", 1, 2)},
	}.Expect(t, shaped("113", 13, 24, 35), shaped("112", 4, 5))
}

func TestExperimentalOperators(t *testing.T) {
	image, grid := fed(shaped("1212", 1, 3, 5, 11)), fed(shaped("1133", 1, 2, 3, 4, 5, 6, 7, 8, 9))
	coefficients := mt.Attrs{"alpha": 2.0, "beta": 0.5}
	checkSampled(t, []sampled{
		{"ImageScaler 7", mt.Attrs{"scale": 2.0, "bias": []float32{1, -1}}, image, shaped("1212", 3, 7, 9, 21)},
		{"ImageScaler 7", mt.Attrs{"bias": []float32{1, 2, 3}}, grid, "must be [1]"},
		{"Scale 7", mt.Attrs{"scale": 2.0}, image, shaped("1212", 2, 6, 10, 22)},
		{"Affine 7", coefficients, image, shaped("1212", 2.5, 6.5, 10.5, 22.5)},
		{"ScaledTanh 7", coefficients, fed(shaped("1", 2)), shaped("1", 1.523188)},
		{"ParametricSoftplus 7", coefficients, fed(shaped("1", 2)), shaped("1", 2.626523)},
		{"Crop 7", mt.Attrs{"border": []int64{1, 0, 0, 2}}, grid, shaped("1112", 2, 3)},
		{"Crop 7", mt.Attrs{"border": []int64{0, 1, 3, 3}, "scale": []int64{2, 1}}, grid, shaped("1121", 4, 7)},
		{"Crop 7", mt.Attrs{"border": []int64{2, 0, 0, 0}, "scale": []int64{1, 2}}, grid, "cannot reshape"},
		{"Crop 7", mt.Attrs{"border": []int64{2, 0, 2, 0}}, grid, "axis 3"},
		{"Crop 7", mt.Attrs{"border": []int64{1, 1}}, grid, "border is"},
		{"DynamicSlice 9", nil, append(grid, mt.Ints(-1), mt.Ints(9), mt.Ints(2)), shaped("1113", 7, 8, 9)},
		{"MeanVarianceNormalization 8", nil, image, shaped("1212", -1, 1, -1, 1)},
		{"MeanVarianceNormalization 8", mt.Attrs{"across_channels": 1, "normalize_variance": 0}, image, shaped("1212", -4, -2, 0, 6)},
		{"MemcpyToHost", nil, image, image[0]},
	})
}
