package quantized_test

import (
	"math"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	. "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

var names = []string{"a", "b", "c", "d", "e", "f", "g", "h", "i"}

// single makes a model of one node, whose inputs are all fed or, after the first, all constant.
func single(op string, attrs Attrs, outputs string, constant bool, inputs ...*tensor.Tensor) Case {
	c, list := Case{Inputs: Tensors{}, Weights: Tensors{}}, ""
	for i, input := range inputs {
		switch {
		case input == nil:
			list += ","
			continue
		case i > 0 && constant:
			c.Weights[names[i]] = input
		default:
			c.Inputs[names[i]] = input
		}
		list += names[i] + ","
	}
	c.Nodes = []*graph.Node{Node(op, list[:len(list)-1], outputs, attrs)}
	return c
}

func u8(values []uint8, shape ...int) *tensor.Tensor    { return Of(values, shape...) }
func i8(values []int8, shape ...int) *tensor.Tensor     { return Of(values, shape...) }
func i32(values []int32, shape ...int) *tensor.Tensor   { return Of(values, shape...) }
func f32(values []float32, shape ...int) *tensor.Tensor { return Of(values, shape...) }
func scale(value float32) *tensor.Tensor                { return Of([]float32{value}) }
func zero(value uint8) *tensor.Tensor                   { return Of([]uint8{value}) }

func inputs(tensors ...*tensor.Tensor) []*tensor.Tensor { return tensors }

// nibbles are the 4-bit weights 0 to 15.
var nibbles = []uint8{0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe}

var nbitsSizes = Attrs{"K": 3, "N": 1, "block_size": 16}

func TestAnswers(t *testing.T) {
	inf := float32(math.Inf(1))
	for _, c := range []struct {
		name, op string
		attrs    Attrs
		in       []*tensor.Tensor
		want     *tensor.Tensor
	}{
		{"ties and limits", "QuantizeLinear", nil, inputs(f32([]float32{1, 3, -1, inf, -1e30}), scale(2), i8([]int8{1})), i8([]int8{1, 3, 1, 127, -128})},
		{"last axis", "QuantizeLinear", Attrs{"axis": -1}, inputs(f32([]float32{2, 8, 4, -8}, 2, 2), f32([]float32{1, 4})), u8([]uint8{2, 2, 4, 0}, 2, 2)},
		{"16 bits", "QuantizeLinear", Attrs{"output_dtype": int(tensor.Int16)}, inputs(f32([]float32{2049, 1e9}), scale(1)), Of([]int16{2049, 32767})},
		{
			"half precision", "QuantizeLinear", Attrs{"output_dtype": int(tensor.Int16), "precision": int(tensor.Float16)},
			inputs(f32([]float32{2049, 3}), scale(1)), Of([]int16{2048, 3}),
		},
		{
			"ragged blocks", "DequantizeLinear", Attrs{"axis": 0, "block_size": 2},
			inputs(u8([]uint8{1, 2, 3, 4, 5, 6}, 3, 2), f32([]float32{1, 2, 3, 4}, 2, 2), u8([]uint8{0, 0, 1, 9}, 2, 2)),
			f32([]float32{1, 4, 3, 8, 12, -12}, 3, 2),
		},
		{"zeros alone", "DynamicQuantizeLinear", nil, inputs(f32([]float32{0, 0})), u8([]uint8{0, 0})},
		{"negative range", "DynamicQuantizeLinear", nil, inputs(f32([]float32{-255, -5})), u8([]uint8{0, 250})},
		{
			"no saturation", "MatMulInteger", nil,
			inputs(u8([]uint8{255, 255}, 1, 2), i8([]int8{127, -128, 127, -128}, 2, 2)), i32([]int32{64770, -65280}, 1, 2),
		},
		{"vectors", "MatMulInteger", nil, inputs(i8([]int8{-1, 2}), u8([]uint8{200, 3}), i8([]int8{1})), i32([]int32{-397})},
		{"empty sum", "MatMulInteger", nil, inputs(u8(nil, 1, 0), u8(nil, 0, 2)), i32([]int32{0, 0}, 1, 2)},
		{
			"zeros by row and column", "MatMulInteger", nil,
			inputs(u8([]uint8{5, 7}, 2, 1), u8([]uint8{10, 20}, 1, 2), u8([]uint8{1, 2}), u8([]uint8{0, 255})),
			i32([]int32{40, -940, 50, -1175}, 2, 2),
		},
		{
			"broadcast batches", "MatMulInteger", nil,
			inputs(u8([]uint8{5, 7}, 2, 1, 1, 1), u8([]uint8{10, 20}, 2, 1, 1), u8([]uint8{1, 2}, 2, 1, 1, 1), u8([]uint8{0, 1}, 2, 1, 1)),
			i32([]int32{40, 76, 50, 95}, 2, 2, 1, 1),
		},
		{
			"padding is the zero point", "ConvInteger", Attrs{"pads": []int{1, 1}, "group": 2},
			inputs(i8([]int8{-1, 5}, 1, 2, 1), u8([]uint8{1, 2, 3, 4}, 2, 1, 2), i8([]int8{-3}), u8([]uint8{0, 1})),
			i32([]int32{4, 2, 24, 16}, 1, 2, 2),
		},
		{
			"scales by row", "QLinearMatMul", nil,
			inputs(u8([]uint8{4, 4}, 2, 1), f32([]float32{1, 2}), u8([]uint8{0, 1}), u8([]uint8{1, 2}, 1, 2), scale(1), zero(0), scale(2), zero(10)),
			u8([]uint8{12, 14, 13, 16}, 2, 2),
		},
		{
			"bias and channel scales", "QLinearConv", nil,
			inputs(u8([]uint8{3, 5}, 1, 1, 2), scale(1), zero(1), i8([]int8{2, -2}, 2, 1, 1), f32([]float32{1, 4}), i8([]int8{0}), scale(2), zero(9), i32([]int32{2, 1})),
			u8([]uint8{12, 14, 3, 0}, 1, 2, 2),
		},
		{
			"keeps no axes", "com.microsoft.QLinearReduceMean", Attrs{"axes": []int{1}, "keepdims": 0},
			inputs(u8([]uint8{1, 3, 5, 11}, 2, 2), scale(2), zero(1), scale(1)), u8([]uint8{2, 14}),
		},
		{
			"part of a block", "com.microsoft.MatMulNBits", nbitsSizes,
			inputs(f32([]float32{1, 10, 100}), u8(nibbles, 1, 1, 8), f32([]float32{2}, 1), u8([]uint8{1}, 1), nil, f32([]float32{7}, 1)),
			f32([]float32{205}, 1),
		},
		{
			"from the end", "com.microsoft.GatherBlockQuantized", Attrs{"block_size": 16},
			inputs(u8(nibbles[:2], 2, 1), Ints(-1), f32([]float32{1, 3}, 2, 1)), f32([]float32{-18, -15}, 1, 2),
		},
	} {
		t.Run(c.op+"/"+c.name, func(t *testing.T) {
			for _, constant := range []bool{false, true} {
				model := single(c.op, c.attrs, "y", constant, c.in...)
				model.Expect(t, c.want)
				runner := model.Runner(t)
				if n := allocs.Count(func() { _ = runner.Run(t.Context()) }); n != 0 {
					t.Errorf("a run allocates %v times", n)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	matrix, row := u8(make([]uint8, 6), 2, 3), f32(make([]float32, 3))
	for _, c := range []struct {
		op    string
		attrs Attrs
		in    []*tensor.Tensor
		text  string
	}{
		{"DequantizeLinear", Attrs{"axis": 0}, inputs(matrix, row), "the scale has shape [3]"},
		{"DequantizeLinear", Attrs{"axis": 2}, inputs(matrix, row), "axis 2 is out of range"},
		{"DequantizeLinear", nil, inputs(matrix, row, zero(0)), "the zero point has shape"},
		{"DequantizeLinear", Attrs{"block_size": 2}, inputs(matrix, f32([]float32{1, 1}, 2, 1)), "[2 2]"},
		{"QuantizeLinear", Attrs{"output_dtype": int(tensor.Int8)}, inputs(row, scale(1), zero(0)), "output_dtype is int8"},
		{"QuantizeLinear", Attrs{"output_dtype": int(tensor.String)}, inputs(row, scale(1)), "not a quantised type"},
		{"MatMulInteger", nil, inputs(matrix, matrix), "has 3 columns"},
		{"MatMulInteger", nil, inputs(u8([]uint8{1, 2}), matrix, nil, u8([]uint8{1, 2})), "zero point of shape [2]"},
		{"ConvInteger", nil, inputs(u8([]uint8{1}, 1, 1, 1), u8([]uint8{1}, 1, 1, 1), nil, u8([]uint8{1, 2})), "zero point has shape [2]"},
		{"com.microsoft.MatMulNBits", nbitsSizes, inputs(row, matrix, scale(1)), "B has shape [2 3]"},
		{"com.microsoft.MatMulNBits", nbitsSizes, inputs(row, u8(nibbles), scale(1), nil, i32([]int32{0, -1, 0})), "g_idx has the value -1"},
		{"com.microsoft.MatMulNBits", Attrs{"K": 3, "N": 1, "block_size": 16, "bits": 3}, inputs(row, u8(nibbles), scale(1)), "bits"},
		{"com.microsoft.GatherBlockQuantized", nil, inputs(matrix, Ints(2), f32([]float32{1, 1}, 2, 1)), "index 2 is out of range"},
		{"com.microsoft.QLinearConcat", Attrs{"axis": 0}, inputs(scale(1), zero(0), matrix), "three for each part"},
	} {
		for _, constant := range []bool{false, true} {
			single(c.op, c.attrs, "y", constant, c.in...).Refused(t, c.text)
		}
	}
}
