package elementwise_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

var nan, inf = float32(math.NaN()), float32(math.Inf(1))

func floats(values ...float32) *tensor.Tensor { return mt.Of(values) }

func raw(dtype tensor.DType, data ...byte) *tensor.Tensor {
	return mt.Must(tensor.FromBytes(dtype, data, len(data)))
}

// single is one node, all of whose inputs are fed, or all but the first constant. A nil input is omitted.
func single(op string, opset int, attrs mt.Attrs, constant bool, inputs ...*tensor.Tensor) mt.Case {
	c := mt.Case{Opset: opset, Nodes: []*graph.Node{mt.Node(op, "", "y", attrs)}, Inputs: mt.Tensors{}, Weights: mt.Tensors{}}
	for i, in := range inputs {
		name := fmt.Sprint("x", i)
		switch {
		case in == nil:
			name = ""
		case constant && i > 0:
			c.Weights[name] = in
		default:
			c.Inputs[name] = in
		}
		c.Nodes[0].Inputs = append(c.Nodes[0].Inputs, name)
	}
	return c
}

func TestFunctionsOfOneFloat(t *testing.T) {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	softplus := func(x float64) float64 { return math.Log(1 + math.Exp(x)) }
	gelu := func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 }
	geluTanh := func(x float64) float64 { return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2 }
	elu := func(x, alpha float64) float64 { return max(x, 0) + alpha*math.Expm1(min(x, 0)) }
	half := mt.Attrs{"alpha": 0.5}
	for _, c := range []struct {
		op    string
		attrs mt.Attrs
		want  func(float64) float64
	}{
		{"Abs", nil, math.Abs}, {"Floor", nil, math.Floor}, {"Ceil", nil, math.Ceil}, {"Round", nil, math.RoundToEven},
		{"Sqrt", nil, math.Sqrt}, {"Exp", nil, math.Exp}, {"Log", nil, math.Log}, {"Erf", nil, math.Erf},
		{"Sin", nil, math.Sin}, {"Cos", nil, math.Cos}, {"Tan", nil, math.Tan},
		{"Asin", nil, math.Asin}, {"Acos", nil, math.Acos}, {"Atan", nil, math.Atan},
		{"Sinh", nil, math.Sinh}, {"Cosh", nil, math.Cosh}, {"Tanh", nil, math.Tanh},
		{"Asinh", nil, math.Asinh}, {"Acosh", nil, math.Acosh}, {"Atanh", nil, math.Atanh},
		{"Neg", nil, func(x float64) float64 { return -x }},
		{"Sign", nil, func(x float64) float64 { return x / math.Abs(x) }},
		{"Reciprocal", nil, func(x float64) float64 { return 1 / x }},
		{"Relu", nil, func(x float64) float64 { return max(x, 0) }},
		{"LeakyRelu", half, func(x float64) float64 { return max(x, x/2) }},
		{"ThresholdedRelu", half, func(x float64) float64 { return x * min(max(8*(x-0.5), 0), 1) }},
		{"Shrink", mt.Attrs{"bias": 0.5}, func(x float64) float64 { return x - min(max(x, -0.5), 0.5) }},
		{"Elu", half, func(x float64) float64 { return elu(x, 0.5) }},
		{"Celu", half, func(x float64) float64 { return elu(2*x, 1) / 2 }},
		{"Celu", nil, func(x float64) float64 { return elu(x, 1) }},
		{"Selu", mt.Attrs{"alpha": 0.5, "gamma": 3.0}, func(x float64) float64 { return 3 * elu(x, 0.5) }},
		{"HardSigmoid", half, func(x float64) float64 { return min(max(x/2+0.5, 0), 1) }},
		{"HardSwish", nil, func(x float64) float64 { return x * min(max(x*float64(float32(1.0/6))+0.5, 0), 1) }},
		{"Sigmoid", nil, sigmoid}, {"Softplus", nil, softplus},
		{"Softsign", nil, func(x float64) float64 { return x / (1 + math.Abs(x)) }},
		{"Mish", nil, func(x float64) float64 { return x * math.Tanh(softplus(x)) }},
		{"Swish", nil, func(x float64) float64 { return x * sigmoid(x) }},
		{"com.microsoft.QuickGelu", half, func(x float64) float64 { return x * sigmoid(x/2) }},
		{"Gelu", nil, gelu}, {"com.microsoft.Gelu", nil, gelu},
		{"Gelu", mt.Attrs{"approximate": "tanh"}, geluTanh}, {"com.microsoft.FastGelu", nil, geluTanh},
	} {
		t.Run(c.op, func(t *testing.T) {
			x := []float64{-3.5, -1.25, -0.5, 0.25, 0.5, 0.75, 2.5, 4, math.NaN()}
			var want []float64
			for _, v := range x {
				want = append(want, c.want(v))
			}
			for _, dtype := range []tensor.DType{tensor.Float64, tensor.Float32, tensor.Float16, tensor.BFloat16} {
				as := func(values []float64) *tensor.Tensor {
					return single("Cast", 0, mt.Attrs{"to": int(dtype)}, false, mt.Of(values)).Run(t)["y"].(*tensor.Tensor)
				}
				single(c.op, 0, c.attrs, false, as(x)).Expect(t, as(want))
			}
		})
	}
}

func TestOperators(t *testing.T) {
	type in = []*tensor.Tensor
	bools := func(values ...bool) *tensor.Tensor { return mt.Of(values) }
	to := func(dtype tensor.DType) mt.Attrs { return mt.Attrs{"to": int(dtype)} }
	square, hint := mt.Of([]float32{-1, -2, -3, -4}, 2, 2), mt.Attrs{"consumed_inputs": []int{0}}
	large := mt.Of([]tensor.F16{0x7b00, 0x7b00})
	for i, c := range []struct {
		op     string
		opset  int
		attrs  mt.Attrs
		inputs in
		want   *tensor.Tensor
	}{
		{"Add", 0, nil, in{mt.Ints(1 << 60), mt.Ints(1, 2)}, mt.Ints(1<<60+1, 1<<60+2)},
		{"Add", 0, nil, in{mt.Of([]float32{}, 0, 1), floats(1, 2)}, mt.Of([]float32{}, 0, 2)},
		{"Sub", 6, mt.Attrs{"broadcast": 1, "axis": 0}, in{square, floats(1, 2)}, mt.Of([]float32{-2, -3, -5, -6}, 2, 2)},
		{"Mul", 1, mt.Attrs{"broadcast": 1}, in{square, floats(1, 2)}, mt.Of([]float32{-1, -4, -3, -8}, 2, 2)},
		{"PRelu", 6, nil, in{mt.Of([]float32{-1, -2, -3, -4}, 1, 2, 2), floats(1, 2)}, mt.Of([]float32{-1, -2, -6, -8}, 1, 2, 2)},
		{"PRelu", 6, nil, in{floats(-1, -1), floats(1, 2)}, floats(-1, -2)},
		{"PRelu", 7, nil, in{square, floats(1, 2)}, mt.Of([]float32{-1, -4, -3, -8}, 2, 2)},
		{"Relu", 1, hint, in{floats(-1, 1)}, floats(0, 1)},
		{"Mod", 0, nil, in{mt.Ints(-7), mt.Ints(3)}, mt.Ints(2)},
		{"Mod", 0, mt.Attrs{"fmod": 1}, in{mt.Ints(-7), mt.Ints(3)}, mt.Ints(-1)},
		{"Div", 0, nil, in{mt.Ints(math.MinInt64), mt.Ints(-1)}, mt.Ints(math.MinInt64)},
		{"Pow", 0, nil, in{mt.Ints(3), mt.Of([]uint8{39})}, mt.Ints(4052555153018976267)},
		{"Pow", 0, nil, in{mt.Ints(9, 10), floats(0.5, 3)}, mt.Ints(3, 1000)},
		{"Pow", 0, nil, in{floats(-1, -1), mt.Ints(1<<24 + 1)}, floats(-1, -1)},
		{"Pow", 0, nil, in{floats(-3, 2), mt.Ints(2)}, floats(9, 4)},
		{"Max", 0, nil, in{floats(nan, 1, 5), floats(2), floats(0, 3, 0)}, floats(nan, 3, 5)},
		{"Min", 0, nil, in{floats(1, 2)}, floats(1, 2)},
		{"Sum", 1, hint, in{floats(1, 2), floats(3, 4), floats(5, 6)}, floats(9, 12)},
		{"Mean", 0, nil, in{large, large}, large},
		{"Clip", 0, nil, in{floats(nan, -inf, 1, 9), floats(0), floats(6)}, floats(nan, 0, 1, 6)},
		{"Clip", 0, nil, in{floats(-9, 9), floats(2), floats(1)}, floats(1, 1)},
		{"Clip", 0, nil, in{mt.Of([]int64{9}), nil, mt.Ints(1)}, mt.Of([]int64{1})},
		{"Clip", 0, nil, in{floats(-9, 9)}, floats(-9, 9)},
		{"Clip", 6, mt.Attrs{"min": -1.0}, in{floats(-9, 9)}, floats(-1, 9)},
		{"Greater", 0, nil, in{floats(1, 2, nan), floats(1)}, bools(false, true, false)},
		{"GreaterOrEqual", 0, nil, in{floats(0, 1, nan), floats(1)}, bools(false, true, false)},
		{"Equal", 0, nil, in{mt.Of([]string{"a", "b"}), mt.Of([]string{"b"})}, bools(false, true)},
		{"Where", 0, nil, in{mt.Of([]bool{true, false}, 2, 1), floats(1, 2), floats(0)}, mt.Of([]float32{1, 2, 0, 0}, 2, 2)},
		{"IsInf", 0, mt.Attrs{"detect_negative": 0}, in{floats(inf, -inf)}, bools(true, false)},
		{"IsInf", 0, mt.Attrs{"detect_negative": 0, "detect_positive": 0}, in{floats(inf, -inf)}, bools(false, false)},
		{"IsNaN", 0, nil, in{raw(tensor.Float8E4M3FNUZ, 0x80, 0x7f)}, bools(true, false)},
		{"BitShift", 0, mt.Attrs{"direction": "RIGHT"}, in{mt.Of([]uint8{1, 4}), mt.Of([]uint8{1})}, mt.Of([]uint8{0, 2})},
		{"Shrink", 0, mt.Attrs{"bias": 1.0, "lambd": 2.0}, in{mt.Ints(-5, 2)}, mt.Ints(-4, 0)},
		{"Cast", 1, mt.Attrs{"to": "FLOAT"}, in{mt.Ints(1, 2)}, floats(1, 2)},
		{"Cast", 0, to(tensor.String), in{floats(1.5, inf)}, mt.Of([]string{"1.5", "INF"})},
		{"CastLike", 0, mt.Attrs{"saturate": 0}, in{floats(1e9, 0), raw(tensor.Float8E5M2, 0)}, raw(tensor.Float8E5M2, 0x7c, 0)},
		{"BitCast", 0, to(tensor.Uint32), in{floats(1)}, mt.Of([]uint32{0x3f800000})},
		{"BitCast", 0, to(tensor.Int4), in{raw(tensor.Float4E2M1, 0xf, 1)}, raw(tensor.Int4, 0xff, 1)},
		{"BitCast", 0, to(tensor.Float4E2M1), in{raw(tensor.Int4, 0xff, 1)}, raw(tensor.Float4E2M1, 0xf, 1)},
		{"com.microsoft.BiasGelu", 0, nil, in{floats(-1, 9), floats(1, 1)}, floats(0, 10)},
	} {
		t.Run(fmt.Sprint(i, c.op), func(t *testing.T) {
			single(c.op, c.opset, c.attrs, false, c.inputs...).Expect(t, c.want)
			single(c.op, c.opset, c.attrs, true, c.inputs...).Expect(t, c.want)
		})
	}
}

func TestRefusals(t *testing.T) {
	two, three := floats(1, 2), floats(1, 2, 3)
	for text, c := range map[string]mt.Case{
		"division by zero":             single("Div", 0, nil, false, mt.Ints(1, 2), mt.Ints(1, 0)),
		"integer division by zero":     single("Mod", 0, nil, true, mt.Ints(1), mt.Ints(0)),
		"do not broadcast":             single("Add", 0, nil, false, two, three),
		"from axis 1":                  single("Add", 6, mt.Attrs{"broadcast": 1, "axis": 1}, false, two, two),
		`"broadcast" is not supported`: single("Add", 7, mt.Attrs{"broadcast": 1}, false, two, two),
		"single value":                 single("Clip", 0, nil, false, two, two),
		"LEFT or RIGHT":                single("BitShift", 0, mt.Attrs{"direction": "UP"}, false, mt.Ints(1), mt.Ints(1)),
		"not a supported element type": single("Cast", 0, mt.Attrs{"to": 99}, false, two),
		"cannot be read as":            single("BitCast", 0, mt.Attrs{"to": int(tensor.Uint4)}, false, mt.Of([]uint8{1})),
		`"many" is not a number`:       single("Cast", 0, mt.Attrs{"to": int(tensor.Int32)}, false, mt.Of([]string{"many"})),
	} {
		c.Refused(t, text)
	}
}

// An output may take over an input's memory only if no other input reads that memory in another order.
func TestOverwritingAnInputSparesItsViews(t *testing.T) {
	const side = 100
	x, want := make([]float32, side*side), make([]float32, side*side)
	for i := range x {
		x[i], want[i] = float32(i), float32(i%side*side+i/side-i)
	}
	original := slices.Clone(x)
	mt.Case{Inputs: mt.Tensors{"x": mt.Of(x, side, side)}, Nodes: []*graph.Node{
		mt.Node("Neg", "x", "a", nil), mt.Node("Transpose", "a", "t", nil), mt.Node("Sub", "a,t", "d", nil),
		mt.Node("Flatten", "d", "f", nil), mt.Node("Floor", "f", "y", nil),
	}}.Expect(t, mt.Of(want, side, side))
	if !slices.Equal(x, original) {
		t.Error("the input was written to")
	}
}
