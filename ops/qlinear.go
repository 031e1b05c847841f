package ops

import (
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// The operators here are integer products and float operators with their scales spelled out.
// The optimiser fuses them again, as it does models that are written that way.
func init() {
	const (
		conv   = "A:int8|uint8 float32 A B:int8|uint8 float32 B float32 Y:int8|uint8 int32? -> Y"
		unary  = "T:int8|uint8 float32 T? float32 T? -> T"
		binary = "T:int8|uint8 float32 T? T float32 T? float32 T? -> T"
	)
	flag := schema.OneOf(0, 1)
	layout := schema.Attrs{"channels_last": flag}
	contrib := func(op string, batch *schema.Batching, sig string, attrs schema.Attrs, lower func(*schema.Builder, *ir.Node) []*ir.Value) schema.Def {
		return schema.Def{Op: "com.microsoft." + op, Since: 1, Batch: batch, Sig: sig, Attrs: attrs, Lower: lower}
	}
	schema.Register(
		schema.Def{Op: "QLinearConv", Since: 10, Batch: schema.FirstAxis, Sig: conv, Attrs: convAttrs, Check: checkConv, Lower: lowerQLinearConv},
		schema.Def{
			Op: "QLinearMatMul", Since: 10, Batch: schema.AnyAxis, Lower: lowerQLinearMatMul,
			Sig: "A:int8|uint8|float8 S:float16|bfloat16|float32 A B:int8|uint8|float8 S B S Y:int8|uint8|float8 -> Y",
		},
		contrib("QLinearConv", schema.FirstAxis, conv, convAttrs.With(layout), lowerQLinearConv),
		contrib("QGemm", schema.AnyAxis, "A:int8|uint8 float32 A B:int8|uint8 float32 B int32? float32? int8|uint8? -> _",
			schema.Attrs{"alpha": 1.0, "transA": flag, "transB": flag}, lowerQGemm),
		contrib("DynamicQuantizeMatMul", batchSharedScale, "float32 B:int8|uint8 float32 B? float32? -> float32", nil, lowerDynamicQuantizeMatMul),
		contrib("MatMulIntegerToFloat", schema.AnyAxis, "A:int8|uint8 B:int8|uint8 T:float16|float32 T A? B? T? -> T", nil, lowerMatMulIntegerToFloat),
		contrib("QLinearAdd", schema.AnyAxis, binary, nil, qlinearBinary("Add")),
		contrib("QLinearMul", schema.AnyAxis, binary, nil, qlinearBinary("Mul")),
		contrib("QLinearWhere", schema.AnyAxis, "bool T:int8|uint8 float32 T T float32 T float32 T -> T", nil, lowerQLinearWhere),
		contrib("QLinearConcat", schema.AnyAxis, "float32 T:int8|uint8 int8|uint8|float32* -> T", schema.Attrs{"axis": schema.Required[int]()}, lowerQLinearConcat),
		contrib("QLinearSigmoid", schema.AnyAxis, unary, nil, qlinearUnary(floatOperator("Sigmoid"))),
		contrib("QLinearLeakyRelu", schema.AnyAxis, unary, schema.Attrs{"alpha": 0.01}, qlinearUnary(floatOperator("LeakyRelu"))),
		contrib("QLinearSoftmax", batchFromAxis, unary, schema.Attrs{"axis": -1, "opset": schema.Required[int]()}, qlinearUnary(floatSoftmax)),
		contrib("QLinearReduceMean", schema.AnyAxis, unary, schema.Attrs{"axes": schema.Required[[]int](), "keepdims": schema.Required[int]()}, qlinearUnary(floatReduceMean)),
		contrib("QLinearGlobalAveragePool", schema.FirstAxis, unary, layout, qlinearUnary(floatGlobalAveragePool)),
		contrib("NhwcMaxPool", schema.FirstAxis, "T:int8|uint8 -> T", windowAttrs.With(schema.Attrs{
			"kernel_shape": schema.Required[[]int](), "dilations": schema.Optional[[]int](), "ceil_mode": flag,
		}), lowerNhwcMaxPool),
		contrib("QLinearAveragePool", schema.FirstAxis, unary, windowAttrs.With(layout).With(schema.Attrs{
			"kernel_shape": schema.Required[[]int](), "ceil_mode": flag, "count_include_pad": flag,
		}), qlinearUnary(floatAveragePool)),
	)
}

// dequantized takes a value, its scale and its zero point.
func dequantized(b *schema.Builder, triple []*ir.Value) *ir.Value {
	return b.Add("DequantizeLinear", nil, triple[:3]...)
}

func quantizedResult(b *schema.Builder, n *ir.Node, y, scale, zero *ir.Value) []*ir.Value {
	return results(b.Add("QuantizeLinear", ir.Attrs{"output_dtype": int(n.Out[0].DType())}, y, scale, zero))
}

// scaledSums turns the result of an integer product into floats.
func scaledSums(b *schema.Builder, sums, scale *ir.Value) *ir.Value {
	return b.Add("Mul", nil, b.Cast(sums, tensor.Float32), scale)
}

// requantized rounds the result of an integer product to bytes. The scale already leads to their steps.
func requantized(b *schema.Builder, sums, scale, zero *ir.Value) *ir.Value {
	return b.Add("QuantizeLinear", nil, scaledSums(b, sums, scale), b.Scalar(tensor.Float32, 1), zero)
}

// productScale multiplies the scales of two matrices. A vector for the first has a value for each row.
func productScale(b *schema.Builder, first, second *ir.Value) *ir.Value {
	if _, single := first.Scalar(); single {
		first = b.Add("Reshape", nil, first, b.Ints())
	} else if first.Rank == 1 {
		first = b.Add("Reshape", nil, first, b.Ints(-1, 1))
	}
	return b.Add("Mul", nil, b.Cast(first, tensor.Float32), b.Cast(second, tensor.Float32))
}

func lowerQLinearMatMul(b *schema.Builder, n *ir.Node) []*ir.Value {
	x, w, yScale, yZero := n.In[0:3], n.In[3:6], b.Cast(n.In[6], tensor.Float32), n.In[7]
	_, _, xInteger := ir.IntegerRange(x[0].DType())
	if _, _, wInteger := ir.IntegerRange(w[0].DType()); !xInteger || !wInteger {
		floats := func(triple []*ir.Value, axis int) *ir.Value {
			return b.Add("DequantizeLinear", ir.Attrs{"axis": axis, "output_dtype": int(tensor.Float32)}, triple...)
		}
		return quantizedResult(b, n, b.Add("MatMul", nil, floats(x, -2), floats(w, -1)), yScale, yZero)
	}
	sums := b.Add("MatMulInteger", nil, x[0], w[0], x[2], w[2])
	return results(requantized(b, sums, b.Add("Div", nil, productScale(b, x[1], w[1]), yScale), yZero))
}

func lowerQGemm(b *schema.Builder, n *ir.Node) []*ir.Value {
	matrix := func(v *ir.Value, transposed string) *ir.Value {
		if n.Flag(transposed) {
			return b.Add("Transpose", ir.Attrs{"perm": []int{1, 0}}, v)
		}
		return v
	}
	sums := b.Add("MatMulInteger", nil, matrix(n.In[0], "transA"), matrix(n.In[3], "transB"), n.In[2], n.In[5])
	if n.In[6] != nil {
		sums = b.Add("Add", nil, sums, n.In[6])
	}
	scale := productScale(b, n.In[1], n.In[4])
	if alpha := n.Float("alpha"); alpha != 1 {
		scale = b.Add("Mul", nil, scale, b.Scalar(tensor.Float32, float64(alpha)))
	}
	switch yScale, yZero := n.In[7], n.In[8]; {
	case yScale == nil && yZero == nil:
		return results(scaledSums(b, sums, scale))
	case yScale == nil || yZero == nil:
		return b.Failf("the output needs both a scale and a zero point, or neither")
	default:
		return results(requantized(b, sums, b.Add("Div", nil, scale, yScale), yZero))
	}
}

func lowerMatMulIntegerToFloat(b *schema.Builder, n *ir.Node) []*ir.Value {
	y := scaledSums(b, b.Add("MatMulInteger", nil, n.In[0], n.In[1], n.In[4], n.In[5]), productScale(b, n.In[2], n.In[3]))
	if bias := n.In[6]; bias != nil {
		y = b.Add("Add", nil, y, b.Cast(bias, tensor.Float32))
	}
	return results(b.Cast(y, n.Out[0].DType()))
}

func lowerDynamicQuantizeMatMul(b *schema.Builder, n *ir.Node) []*ir.Value {
	x := b.AddN("DynamicQuantizeLinear", nil, 3, n.In[0])
	return results(b.Add("com.microsoft.MatMulIntegerToFloat", nil, x[0], n.In[1], x[1], n.In[2], x[2], n.In[3], n.In[4]))
}

// channelsFirst applies a function of the usual layout to a value in the layout that the node names.
func channelsFirst(b *schema.Builder, n *ir.Node, x *ir.Value, rank int, apply func(*ir.Value, ir.Attrs) *ir.Value) *ir.Value {
	attrs := maps.Clone(n.Attrs)
	delete(attrs, "channels_last")
	if !n.Flag("channels_last") {
		return apply(x, attrs)
	}
	if kernel := n.Ints("kernel_shape"); kernel != nil {
		rank = len(kernel) + 2
	}
	if rank < 3 {
		b.Failf("channels_last needs kernel_shape, or weights that are known to have a rank of at least 3")
		return x
	}
	last := dims.ChannelsLast(nil, rank)
	first := make([]int, rank)
	for i, axis := range last {
		first[axis] = i
	}
	return b.Add("Transpose", ir.Attrs{"perm": last}, apply(b.Add("Transpose", ir.Attrs{"perm": first}, x), attrs))
}

func lowerQLinearConv(b *schema.Builder, n *ir.Node) []*ir.Value {
	w := n.In[3:6]
	ones := b.Add("Min", nil, b.Add("Shape", ir.Attrs{"start": 2}, w[0]), b.Int(1))
	perChannel := b.Add("Concat", ir.Attrs{"axis": 0}, b.Ints(-1), ones)
	scale := b.Add("Div", nil, b.Add("Mul", nil, asScalar(b, n.In[1]), w[1]), asScalar(b, n.In[6]))
	return results(channelsFirst(b, n, n.In[0], w[0].Rank, func(x *ir.Value, attrs ir.Attrs) *ir.Value {
		sums := b.Add("ConvInteger", attrs, x, w[0], n.In[2], w[2])
		if bias := n.In[8]; bias != nil {
			sums = b.Add("Add", nil, sums, b.Add("Reshape", nil, bias, perChannel))
		}
		return requantized(b, sums, b.Add("Reshape", nil, scale, perChannel), n.In[7])
	}))
}

func qlinearBinary(op string) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		return quantizedResult(b, n, b.Add(op, nil, dequantized(b, n.In), dequantized(b, n.In[3:])), n.In[6], n.In[7])
	}
}

func lowerQLinearWhere(b *schema.Builder, n *ir.Node) []*ir.Value {
	return quantizedResult(b, n, b.Add("Where", nil, n.In[0], dequantized(b, n.In[1:]), dequantized(b, n.In[4:])), n.In[7], n.In[8])
}

func lowerQLinearConcat(b *schema.Builder, n *ir.Node) []*ir.Value {
	if len(n.In) == 2 || len(n.In)%3 != 2 {
		return b.Failf("it has %d inputs, but needs two for the output and three for each part", len(n.In))
	}
	var parts []*ir.Value
	for triple := range slices.Chunk(n.In[2:], 3) {
		parts = append(parts, dequantized(b, triple))
	}
	return quantizedResult(b, n, b.Add("Concat", n.Attrs, parts...), n.In[0], n.In[1])
}

// floatForm builds what a quantised node does to its dequantised input.
type floatForm func(b *schema.Builder, n *ir.Node, x *ir.Value) *ir.Value

func qlinearUnary(apply floatForm) func(*schema.Builder, *ir.Node) []*ir.Value {
	return func(b *schema.Builder, n *ir.Node) []*ir.Value {
		return quantizedResult(b, n, apply(b, n, dequantized(b, n.In)), n.In[3], n.In[4])
	}
}

func floatOperator(op string) floatForm {
	return func(b *schema.Builder, n *ir.Node, x *ir.Value) *ir.Value { return b.Add(op, n.Attrs, x) }
}

func floatSoftmax(b *schema.Builder, n *ir.Node, x *ir.Value) *ir.Value {
	axis := ir.Attrs{"axis": n.Int("axis")}
	if n.Int("opset") >= 13 {
		return b.Add("Softmax", axis, x)
	}
	return b.Add("Reshape", ir.Attrs{"allowzero": 1}, b.Add("Softmax", nil, b.Add("Flatten", axis, x)), b.Add("Shape", nil, x))
}

func floatReduceMean(b *schema.Builder, n *ir.Node, x *ir.Value) *ir.Value {
	return b.Add("ReduceMean", ir.Attrs{"keepdims": n.Int("keepdims")}, x, b.Ints(n.Ints("axes")...))
}

func floatGlobalAveragePool(b *schema.Builder, n *ir.Node, x *ir.Value) *ir.Value {
	if !n.Flag("channels_last") {
		return b.Add("GlobalAveragePool", nil, x)
	}
	channels := b.Add("Size", nil, b.Add("Shape", ir.Attrs{"start": 1}, x))
	return b.Add("ReduceMean", ir.Attrs{"noop_with_empty_axes": 1}, x, b.Add("Range", nil, b.Int(1), channels, b.Int(1)))
}

func floatAveragePool(b *schema.Builder, n *ir.Node, x *ir.Value) *ir.Value {
	return channelsFirst(b, n, x, ir.UnknownRank, func(x *ir.Value, attrs ir.Attrs) *ir.Value { return b.Add("AveragePool", attrs, x) })
}

func lowerNhwcMaxPool(b *schema.Builder, n *ir.Node) []*ir.Value {
	n.Attrs["channels_last"] = 1
	return results(channelsFirst(b, n, n.In[0], ir.UnknownRank, func(x *ir.Value, attrs ir.Attrs) *ir.Value { return b.Add("MaxPool", attrs, x) }))
}
