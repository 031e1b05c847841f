package elementwise_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	floatTypes    = []tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16}
	signedTypes   = []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64}
	unsignedTypes = []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64}

	floatEdges = []float64{
		math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.3, -0.7, 2, 3, -3, 7.25, 1e-5,
	}
	integerEdges = []int64{
		1, -1, 2, -2, 3, -7, 31, 33, 63, 65, 127, 129, -129, 255, 32767, 65535, math.MaxInt32, math.MinInt32 + 1, 1<<53 + 1,
		math.MaxInt64, 1<<24 + 1<<16 + 1, 1<<60 + 1<<52 + 1, -(1<<60 + 1<<52 + 1),
	}
	// These are 0 in the narrower types.
	zeroEdges = []int64{0, -128, -32768, math.MinInt32, math.MinInt64}
)

// converted casts on the CPU.
func converted(t testing.TB, x *tensor.Tensor, to tensor.DType) *tensor.Tensor {
	t.Helper()
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Cast", "x", "y", mt.Attrs{"to": int(to)})}, Inputs: mt.Tensors{"x": x}}
	return c.Run(t)["y"].(*tensor.Tensor)
}

// table collects nodes that each give an output.
type table struct{ mt.Case }

func (c *table) add(op, inputs string, attrs mt.Attrs) {
	name := strings.ReplaceAll(fmt.Sprint(op, "(", inputs, ")", attrs), ",", " ")
	c.Nodes = append(c.Nodes, mt.Node(op, inputs, name, attrs))
	c.Outputs = strings.TrimPrefix(c.Outputs+","+name, ",")
}

func (c *table) addAll(ops, inputs string) {
	for op := range strings.FieldsSeq(ops) {
		c.add(op, inputs, nil)
	}
}

func (c *table) addCommon() {
	c.addAll("Abs Sign Erf", "x")
	c.addAll("Add Sub Mul Div Min Max Equal Less LessOrEqual Greater GreaterOrEqual PRelu Mod", "x,y")
	c.addAll("Sub Div Less", "two,y")
	c.addAll("Sub Div Mod Max", "x,two")
	c.add("Mod", "x,y", mt.Attrs{"fmod": 1})
	c.add("Shrink", "x", mt.Attrs{"bias": float32(1.5), "lambd": float32(1)})
	c.add("Max", "x,y,two", nil)
	c.add("Clip", "x,,two", nil)
	c.add("Clip", "x,two", nil)
	c.add("Where", "Less(x y)map[],two,x", nil)
}

// compareExactly is for results that no rounding may change. Conversions to float64 would hide the last bits of an int64.
func compareExactly(t *testing.T, c mt.Case) {
	t.Helper()
	want := c.Run(t)
	for _, ordinal := range cudatest.Devices() {
		got, err := cudatest.Setup{}.Open(t, c, ordinal).Run(t.Context(), c.Values())
		if err != nil {
			t.Fatal(err)
		}
		for name := range want {
			a, b := ir.OperandOf(got[name].(*tensor.Tensor)), ir.OperandOf(want[name].(*tensor.Tensor))
			for i := range b.Count() {
				x, y := a.Float(i), b.Float(i)
				if (math.Float64bits(x) != math.Float64bits(y) || a.Int64(i) != b.Int64(i)) && (!math.IsNaN(x) || !math.IsNaN(y)) {
					t.Errorf("%s: element %d is %v, want %v", name, i, x, y)
				}
			}
		}
	}
}

func TestFloatOperatorsAtTheEdges(t *testing.T) {
	for _, dtype := range floatTypes {
		t.Run(dtype.String(), func(t *testing.T) {
			c := table{mt.Case{
				Inputs: mt.Tensors{
					"x": converted(t, mt.Of(floatEdges, len(floatEdges), 1), dtype), "y": converted(t, mt.Of(floatEdges), dtype),
					"whole": mt.Ints(-2, 0, 1, 3),
				},
				Weights: mt.Tensors{
					"two": converted(t, mt.Of([]float64{2}), dtype), "three": mt.Ints(3), "root": mt.Of([]float32{0.5}),
				},
			}}
			c.addCommon()
			c.addAll("Neg Floor Ceil Round Sqrt Reciprocal Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh IsNaN IsInf", "x")
			c.addAll("Relu LeakyRelu ThresholdedRelu Elu Celu Selu Sigmoid HardSigmoid HardSwish Softplus Softsign Mish Swish Gelu", "x")
			for _, exponent := range []string{"two", "three", "root", "whole"} {
				c.add("Pow", "x,"+exponent, nil)
			}
			c.add("Gelu", "x", mt.Attrs{"approximate": "tanh"})
			c.add("Celu", "x", mt.Attrs{"alpha": float32(2)})
			c.add("Swish", "x", mt.Attrs{"alpha": float32(1.702)})
			c.add("IsInf", "x", mt.Attrs{"detect_negative": 0})
			c.add("IsInf", "x", mt.Attrs{"detect_positive": 0})
			c.add("IsInf", "x", mt.Attrs{"detect_negative": 0, "detect_positive": 0})
			cudatest.Compare(t, c.Case)
		})
	}
}

func TestIntegerOperatorsAtTheEdges(t *testing.T) {
	for i, dtype := range append(signedTypes, unsignedTypes...) {
		t.Run(dtype.String(), func(t *testing.T) {
			all := append(zeroEdges, integerEdges...)
			c := table{mt.Case{
				Inputs:  mt.Tensors{"x": converted(t, mt.Of(all, len(all), 1), dtype), "y": converted(t, mt.Of(integerEdges), dtype)},
				Weights: mt.Tensors{"two": converted(t, mt.Of([]int64{2}), dtype)},
			}}
			c.addCommon()
			c.addAll("BitwiseAnd BitwiseOr BitwiseXor", "x,y")
			c.add("BitwiseNot", "x", nil)
			c.add("BitShift", "x,y", mt.Attrs{"direction": "LEFT"})
			c.add("BitShift", "x,y", mt.Attrs{"direction": "RIGHT"})
			if i < len(signedTypes) {
				c.addAll("Neg Relu", "x")
				c.add("BitCast", "x", mt.Attrs{"to": int(unsignedTypes[i])})
			}
			if dtype == tensor.Int32 || dtype == tensor.Int64 {
				c.add("Pow", "y,x", nil)
				c.add("Pow", "x,two", nil)
			}
			cudatest.Compare(t, c.Case)
		})
	}
}

// A GPU's own power function is not exact, and an integer result is cut and not rounded.
func TestWholePowersAreExact(t *testing.T) {
	bases := mt.Of([]float64{-7, -1, 0, 1, 2, 3, 5, 10}, 8, 1)
	for _, dtype := range []tensor.DType{tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64} {
		c := table{mt.Case{Inputs: mt.Tensors{
			"x": converted(t, bases, dtype), "y": mt.Of([]float32{0, 1, 2, 3, 4, 5, 6, 7}),
			"squares": converted(t, mt.Of([]float64{0, 1, 9, 49, 361}), dtype), "half": mt.Of([]float32{0.5}),
		}}}
		c.add("Pow", "x,y", nil)
		c.add("Pow", "squares,half", nil)
		compareExactly(t, c.Case)
	}
}

func TestLogic(t *testing.T) {
	c := table{mt.Case{Inputs: mt.Tensors{"x": mt.Of([]bool{false, true}, 2, 1), "y": mt.Of([]bool{false, true})}}}
	c.addAll("And Or Xor Equal", "x,y")
	c.add("Not", "x", nil)
	c.add("Where", "x,y,x", nil)
	cudatest.Compare(t, c.Case)
}

func TestEveryCastIsExact(t *testing.T) {
	// Some lie just beyond the midpoint of two halves, where rounding twice goes wrong.
	reals := append([]float64{
		255.9, 256, -129, 65504, 65519.99, 65520, 1 << 31, -1 << 31, 3e9, 5e9, 1 << 63, 1e19, 2e19, -1e19, 1e39, 1e-8, 3e-8, 1e-40, 1e-300,
		1 + 0x1p-11, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8, 1 + 0x1p-8 + 0x1p-40, 1 + 0x3p-8 - 0x1p-40,
	}, floatEdges...)
	types := append(append(append(floatTypes, signedTypes...), unsignedTypes...), tensor.Bool)
	for i, from := range types {
		t.Run(from.String(), func(t *testing.T) {
			x := mt.Of(reals)
			if i >= len(floatTypes) {
				x = mt.Of(append(zeroEdges, integerEdges...))
			}
			c := table{mt.Case{Inputs: mt.Tensors{"x": converted(t, x, from)}}}
			for _, to := range types {
				c.add("Cast", "x", mt.Attrs{"to": int(to)})
			}
			if from == tensor.Float32 {
				c.add("BitCast", "x", mt.Attrs{"to": int(tensor.Int32)})
			}
			cudatest.Compare(t, c.Case)
			compareExactly(t, c.Case)
		})
	}
}

func TestCastInsideAChainRounds(t *testing.T) {
	for _, half := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
		compareExactly(t, mt.Case{
			Nodes: []*graph.Node{
				mt.Node("Cast", "x", "h", mt.Attrs{"to": int(half)}), mt.Node("Cast", "h", "f", mt.Attrs{"to": int(tensor.Float32)}),
				mt.Node("Shrink", "f", "s", mt.Attrs{"bias": float32(0x1p-14)}), mt.Node("Sub", "x,s", "y", nil),
			},
			Inputs: mt.Tensors{"x": mt.Of([]float32{0.1, 1.0001, -3000.3, 70000})},
		})
	}
}

func TestDivisionByZeroFailsTheRun(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Int32, tensor.Int64} {
		x, y := converted(t, mt.Ints(4, 0, 5), dtype), converted(t, mt.Ints(1, -1, 0), dtype)
		for _, op := range []string{"Div", "Mod", "Pow"} {
			c := mt.Case{Nodes: []*graph.Node{mt.Node(op, "x,y", "z", nil)}, Inputs: mt.Tensors{"x": x, "y": y}}
			cudatest.Refused(t, c, "integer division by zero")
		}
		c := mt.Case{
			Nodes:  []*graph.Node{mt.Node("Div", "x,y", "z", nil)},
			Inputs: mt.Tensors{"x": x}, Weights: mt.Tensors{"y": converted(t, mt.Ints(0), dtype)},
		}
		cudatest.Refused(t, c, "integer division by zero")
	}
}
