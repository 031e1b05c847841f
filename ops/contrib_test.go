package ops_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// contrib makes a model of one node, whose first input is fed, and whose others are constant if so asked.
func contrib(op string, attrs mt.Attrs, outputs string, constant bool, inputs ...*tensor.Tensor) mt.Case {
	c, names := mt.Case{Inputs: mt.Tensors{}, Weights: mt.Tensors{}}, make([]string, len(inputs))
	for i, input := range inputs {
		if input == nil {
			continue
		}
		names[i] = "in" + strconv.Itoa(i)
		if i > 0 && constant {
			c.Weights[names[i]] = input
		} else {
			c.Inputs[names[i]] = input
		}
	}
	c.Nodes = []*graph.Node{mt.Node("com.microsoft."+op, strings.Join(names, ","), outputs, attrs)}
	return c
}

func shaped(shape ...int) func(data ...float32) *tensor.Tensor {
	return func(data ...float32) *tensor.Tensor { return mt.Of(data, shape...) }
}

func floatsOf(t *tensor.Tensor) []float32 { return mt.Must(tensor.Data[float32](t)) }

func randomBytes(rng *rand.Rand, n int) []uint8 {
	bytes := make([]uint8, n)
	for i := range bytes {
		bytes[i] = uint8(rng.Uint32())
	}
	return bytes
}

func multiplied(x *tensor.Tensor, columns int, weight func(row, column int) float32) *tensor.Tensor {
	rows, depth, in := x.Shape().Dims()[0], x.Shape().Dims()[1], floatsOf(x)
	out := make([]float32, rows*columns)
	for i := range out {
		for k, value := range in[i/columns*depth:][:depth] {
			out[i] += value * weight(k, i%columns)
		}
	}
	return mt.Of(out, rows, columns)
}

func TestSmallCasesOfContribOperators(t *testing.T) {
	square, pair, line := shaped(2, 2), shaped(2, 1), shaped(1, 1, 3)
	fused := func(activation string) mt.Case {
		attrs := mt.Attrs{"activation": activation, "activation_alpha": float32(0.5), "activation_beta": float32(2), "activation_gamma": float32(3)}
		return contrib("FusedGemm", attrs, "y", true, pair(-1, 2), shaped(1, 1)(1))
	}
	fused("Selu").Expect(t, pair(float32(1.5*math.Expm1(-1)), 6))
	fused("ScaledTanh").Expect(t, pair(float32(math.Tanh(-2)/2), float32(math.Tanh(4)/2)))
	fused("LeakyRelu").Expect(t, pair(-0.5, 2))

	contrib("Inverse", nil, "y", false, shaped(2, 2, 2)(0, 2, 4, 0, 1, 2, 3, 5)).Expect(t, shaped(2, 2, 2)(0, 0.25, 0.5, 0, -5, 2, 3, -1))
	contrib("Inverse", nil, "y", false, shaped(2, 2, 2)(1, 0, 0, 1, 1, 2, 2, 4)).Refused(t, "matrix 1 is singular")
	contrib("Inverse", nil, "y", false, pair(1, 2)).Refused(t, "square")
	contrib("Trilu", mt.Attrs{"upper": 0}, "y", true, square(1, 2, 3, 4), mt.Of([]int64{-1})).Expect(t, square(0, 0, 3, 0))
	contrib("GridSample", mt.Attrs{"align_corners": 1}, "y", false, shaped(1, 1, 2, 2)(1, 2, 3, 4), shaped(1, 1, 1, 2)(0, 1)).Expect(t, shaped(1, 1, 1, 1)(3.5))
	contrib("NhwcMaxPool", mt.Attrs{"kernel_shape": []int{2}}, "y", false, mt.Of([]uint8{1, 9, 5, 2}, 1, 2, 2)).Expect(t, mt.Of([]uint8{5, 9}, 1, 1, 2))
	contrib("GatedAdd", nil, "y", false, square(1, 2, 3, 4), square(1, 1, 2, 2), pair(10, 100)).Expect(t, square(11, 12, 203, 204))
	contrib("GatedAdd", nil, "y", false, square(1, 2, 3, 4), square(2, 2, 2, 2), square(1, 1, 100, 0), pair(1, -1)).Expect(t, square(2, 3, 5, 6))
	contrib("GatedRMSNorm", mt.Attrs{"activation": "sigmoid"}, "y", true, shaped(1, 4)(3, -3, 5, 5), shaped(2)(2, 4), shaped(1, 4)(0, 0, 0, 100)).
		Expect(t, shaped(1, 4)(1, -2, 1, 4))
	contrib("LinearAttentionGate", nil, "decay,beta", true, line(0, 49, -1), shaped(3)(0, 1, 1), shaped(3)(-1, -2, -3), line(0, 100, -100)).
		Expect(t, line(-math.Ln2, -100, -3*math.Ln2), line(0.5, 1, 0))

	contrib("CausalConvWithState", mt.Attrs{"dilation": 2, "ndim": 1, "state_window": 0}, "y,state", true, line(3, 4, 5), shaped(1, 1, 2)(10, 1), nil, shaped(1, 1, 2)(1, 2)).
		Expect(t, line(13, 24, 35), shaped(1, 1, 2)(4, 5))
	contrib("CausalConvWithState", mt.Attrs{"channels_last": 1}, "y,state", true, shaped(1, 2, 2, 1)(1, 2, 3, 4), shaped(2, 1, 2)(10, 1, 100, 1)).
		Expect(t, shaped(1, 2, 2, 1)(1, 2, 13, 204), shaped(1, 1, 2, 1)(3, 4))
	// Four states share two keys and one query.
	contrib("LinearAttention", mt.Attrs{"q_num_heads": 1, "kv_num_heads": 4, "update_rule": "linear"}, "y,state", false,
		shaped(1, 1, 1)(2), shaped(1, 1, 2)(1, 10), shaped(1, 1, 4)(1, 2, 3, 4)).Expect(t, shaped(1, 1, 4)(2, 4, 60, 80), shaped(1, 4, 1, 1)(1, 2, 30, 40))
}

func TestMultimodalRotaryPicksAPositionForEachColumn(t *testing.T) {
	// The tables multiply an element by its position, which is 1 in time, 2 in height and 3 in width.
	cosines := slices.Concat(make([]float32, 4), slices.Repeat([]float32{1}, 4), slices.Repeat([]float32{2}, 4), slices.Repeat([]float32{3}, 4))
	for layout, half := range [][]float32{{2, 2, 4, 6}, {2, 4, 6, 2}} {
		attrs := mt.Attrs{"mrope_section": []int{2, 1, 1}, "mrope_layout": layout, "scale": float32(2)}
		contrib("MRotaryEmbedding", attrs, "y", true, shaped(1, 1, 8)(slices.Repeat([]float32{1}, 8)...), mt.Of([]int64{1, 2, 3}, 3, 1, 1),
			shaped(4, 4)(cosines...), shaped(4, 4)(make([]float32, 16)...)).Expect(t, shaped(1, 1, 8)(slices.Repeat(half, 2)...))
	}
}

func TestQuantizedAttentionIsAttentionOnTheRestoredValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	x, w, scales := randomBytes(rng, 2*5*8), randomBytes(rng, 8*24), mt.Random(rng, 24)
	floatX, floatW := make([]float32, len(x)), make([]float32, len(w))
	for i := range x {
		floatX[i] = (float32(x[i]) - 120) / 8192
	}
	for i := range w {
		floatW[i] = (float32(w[i]) - 130) * floatsOf(scales)[i%24]
	}
	attrs, bias, lengths, past := mt.Attrs{"num_heads": 2, "unidirectional": 1}, mt.Random(rng, 24), mt.Of([]int32{8, 6}), mt.Random(rng, 2, 2, 2, 3, 4)
	want := contrib("Attention", attrs, "y,present", true, mt.Of(floatX, 2, 5, 8), mt.Of(floatW, 8, 24), bias, lengths, past).Run(t)
	for _, constant := range []bool{false, true} {
		contrib("QAttention", attrs, "y,present", constant, mt.Of(x, 2, 5, 8), mt.Of(w, 8, 24), bias, shaped(1)(1./8192), scales, lengths,
			mt.Of([]uint8{120}), mt.Of([]uint8{130}), past).Expect(t, want["y"].(*tensor.Tensor), want["present"].(*tensor.Tensor))
	}
}

func TestQuantizedEmbeddingRestoresItsRows(t *testing.T) {
	scalar, table := shaped(), func(rows int, data ...uint8) *tensor.Tensor { return mt.Of(data, rows, 2) }
	zero := func(value uint8) *tensor.Tensor { return mt.Of([]uint8{value}) }
	build := func(ids ...int32) mt.Case {
		return contrib("QEmbedLayerNormalization", nil, "y,lengths", true, mt.Of(ids, 1, 2), mt.Of([]int32{0, 1}, 1, 2),
			table(2, 10, 13, 13, 10), table(2, 0, 0, 0, 1), table(2, 5, 5, 5, 7), mt.Of([]uint8{3, 5}), mt.Of([]uint8{2, 4}), mt.Of([]int32{1, 0}, 1, 2),
			scalar(1), scalar(2), scalar(1), scalar(0.5), scalar(10), zero(10), zero(0), zero(5), zero(1), zero(2))
	}
	// The sums are (3, 0) and (3, 4), gamma is (1, 2) and beta is (0, 20).
	build(1, 1).Expect(t, shaped(1, 2, 2)(1, 18, -1, 22), mt.Of([]int32{1}, 1))
	build(0, -1).Refused(t, "input_ids has the value -1")
	build(0, 2).Refused(t, "out of range")
}

func TestMatMulBnb4LooksUpItsLevels(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	levels := []float32{0, 1. / 192, 2. / 3, 1, 1. / 3, 0.5, 1. / 6, 0.25}
	for _, size := range [][4]int{{1, 64, 33, 32}, {7, 24, 5, 16}, {30, 1280, 70, 64}, {3, 7, 5, 16}} {
		rows, depth, columns, block := size[0], size[1], size[2], size[3]
		codes, scales := randomBytes(rng, (depth*columns+1)/2), mt.Random(rng, (depth*columns+block-1)/block)
		weight := func(row, column int) float32 {
			at := column*depth + row
			code := codes[at/2] >> (4 - at%2*4) & 15
			return levels[code&7] * (1 - float32(code>>3)*2) * floatsOf(scales)[at/block]
		}
		x, turned := mt.Random(rng, rows, depth), mt.Random(rng, rows, columns)
		for _, constant := range []bool{false, true} {
			attrs := mt.Attrs{"K": depth, "N": columns, "block_size": block, "quant_type": 0}
			c := contrib("MatMulBnb4", attrs, "y", constant, x, mt.Of(codes), scales)
			c.Expect(t, multiplied(x, columns, weight))
			if constant && depth%8 == 0 && !slices.Equal(c.Steps(t), []string{"ortgo.CodebookMatMul"}) {
				t.Errorf("the steps for %v are %v", size, c.Steps(t))
			}
			contrib("MatMulBnb4", attrs, "y", true, x, mt.Of(codes[1:]), scales).Refused(t, "B has shape")
			attrs["transB"] = 0
			contrib("MatMulBnb4", attrs, "y", constant, turned, mt.Of(codes), scales).
				Expect(t, multiplied(turned, depth, func(row, column int) float32 { return weight(column, row) }))
		}
	}
	normal := mt.Attrs{"K": 8, "N": 1, "block_size": 16, "quant_type": 1}
	contrib("MatMulBnb4", normal, "y", true, shaped(1, 8)(1, 10, 100, 1000, 0, 0, 0, 0), mt.Of([]uint8{0x0f, 0x78, 0, 0}), shaped(1)(2)).Expect(t, shaped(1, 1)(177.1606))
}

func TestMatMulNBitsFollowsItsGroupIndex(t *testing.T) {
	const depth, columns, block, blocks = 40, 5, 16, 3
	rng := rand.New(rand.NewPCG(5, 6))
	for round := range 12 {
		width, even, constant := 2<<(round%3), round/3%2 == 0, round < 6
		field := func(packed []uint8, i int) float32 {
			return float32(packed[i*width/8] >> (i * width % 8) & (1<<width - 1))
		}
		zeroBytes, groups := (blocks*width+7)/8, make([]int32, depth)
		for i, place := range rng.Perm(depth) {
			groups[i] = int32(place / block)
			if !even {
				groups[i] = rng.Int32N(blocks)
			}
		}
		x, bias := mt.Random(rng, 2, depth), mt.Of(make([]float32, columns))
		codes, zeros, scales := randomBytes(rng, columns*blocks*block*width/8), randomBytes(rng, columns*zeroBytes), mt.Random(rng, columns, blocks)
		c := contrib("MatMulNBits", mt.Attrs{"K": depth, "N": columns, "bits": width, "block_size": block}, "y", constant,
			x, mt.Of(codes), scales, mt.Of(zeros), mt.Of(groups), bias)
		c.Expect(t, multiplied(x, columns, func(row, column int) float32 {
			group := int(groups[row])
			return (field(codes, column*blocks*block+row) - field(zeros[column*zeroBytes:], group)) * floatsOf(scales)[column*blocks+group]
		}))
		if narrow := slices.Contains(c.Steps(t), "com.microsoft.MatMulNBits"); narrow != (even && constant) {
			t.Errorf("round %d has the steps %v", round, c.Steps(t))
		}
		groups[7] = blocks
		c.Refused(t, "out of range")
	}
}
