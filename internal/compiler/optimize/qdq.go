package optimize

import (
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// computeQuantized takes DequantizeLinear away from in front of the operators that can do without it.
func computeQuantized(b *schema.Builder, n *ir.Node) {
	switch n.Op {
	case "Conv", "MatMul", "Gemm":
		multiplyIntegers(b, n)
		if n.Op == "MatMul" && !n.Removed {
			multiplyBlocks(b, n)
		}
	case "QuantizeLinear":
		moveBytes(b, n)
	case "Gather":
		gatherBeforeDequantizing(b, n)
	}
}

func isByte(dtype tensor.DType) bool { return dtype == tensor.Int8 || dtype == tensor.Uint8 }

// moderateScale reports whether scales can be multiplied and divided in any order, in float32.
func moderateScale(scale float32) bool { return scale > 1e-12 && scale < 1e12 }

// quantizationOf describes a QuantizeLinear or DequantizeLinear of bytes that has one constant scale and zero point.
func quantizationOf(n *ir.Node) (q ir.Quantization, ok bool) {
	if n == nil || n.Int("precision") != 0 && n.Int("precision") != int(tensor.Float32) {
		return q, false
	}
	q.DType = n.In[0].DType()
	if n.Op == "QuantizeLinear" {
		q.DType = n.Out[0].DType()
	}
	scale, _ := n.In[1].Scalar()
	zero, known := n.In[2].Scalar()
	q.Scale = float32(scale)
	if !isByte(q.DType) || !moderateScale(q.Scale) || !known && n.In[2] != nil {
		return q, false
	}
	q.Zero = int(zero)
	q.Low, q.High, _ = ir.IntegerRange(q.DType)
	return q, true
}

// columnScales returns the scale of each position along an axis, for a DequantizeLinear of constants, or nil.
func columnScales(n *ir.Node, axis int) []float32 {
	if n == nil || axis >= len(n.In[0].ConstDims()) {
		return nil
	}
	scales, columns := ir.ConstData[float32](n.In[1]), n.In[0].ConstDims()[axis]
	if zeros := n.In[2]; zeros != nil && (!zeros.IsConst() || zeros.Rank > 1 || zeros.Const.Shape().Len() != len(scales)) {
		return nil
	}
	if len(scales) == 1 {
		return slices.Repeat(scales, columns)
	}
	if own, err := dims.Axis(n.Int("axis"), n.In[0].Rank); err != nil || own != axis || n.Flag("block_size") || n.In[1].Rank != 1 || len(scales) != columns {
		return nil
	}
	return slices.Clone(scales)
}

// deepestExactSum is the number of products of bytes that an int32 always holds.
const deepestExactSum = math.MaxInt32 / (math.MaxUint8 * math.MaxUint8)

func multiplyIntegers(b *schema.Builder, n *ir.Node) {
	x, w := n.In[0].From("DequantizeLinear"), n.In[1].From("DequantizeLinear")
	columnAxis := 1
	if n.Op == "Conv" || n.Flag("transB") {
		columnAxis = 0
	}
	input, ok := quantizationOf(x)
	r := ir.Rescaling{Scale: columnScales(w, columnAxis)}
	if !ok || len(r.Scale) == 0 || !isByte(w.In[0].DType()) || w.In[0].Const.Shape().Len()/len(r.Scale) > deepestExactSum {
		return
	}
	if n.Op != "Conv" && w.In[0].Rank != 2 || n.Op == "Gemm" && (n.Flag("transA") || n.Float("alpha") != 1 || n.Float("beta") != 1) {
		return
	}
	for i := range r.Scale {
		r.Scale[i] *= input.Scale
	}
	if len(n.In) > 2 && n.In[2] != nil && !takeQuantizedBias(&r, n.In[2], w.In[0].Const.Shape().Len()/len(r.Scale)) {
		return
	}
	op, attrs, weights := fusedMatMulInteger, ir.Attrs{}, w.In[0]
	if n.Op == "Conv" {
		op, attrs = fusedConvInteger, maps.Clone(n.Attrs)
	} else if columnAxis == 0 {
		weights = b.Add("Transpose", nil, weights)
	}
	attrs["rescaling"] = r
	b.Replace(n.Out[0], b.Add(op, attrs, x.In[0], weights, x.In[2], w.In[2]))
}

// takeQuantizedBias reports whether a bias is constant, with a value for each column. One that is in the
// steps of the sums stays an integer, if adding it cannot overflow.
func takeQuantizedBias(r *ir.Rescaling, bias *ir.Value, depth int) bool {
	vector := []int{len(r.Scale)}
	r.Bias = slices.Clone(ir.ConstData[float32](bias))
	if r.Bias != nil {
		return slices.Equal(bias.ConstDims(), vector)
	}
	n := bias.From("DequantizeLinear")
	scales := columnScales(n, 0)
	if scales == nil || !slices.Equal(n.In[0].ConstDims(), vector) || !isByte(n.In[0].DType()) && n.In[0].DType() != tensor.Int32 {
		return false
	}
	values, _ := n.In[0].ConstInts()
	zeros, _ := n.In[2].ConstInts()
	r.Offsets, r.Bias = make([]int32, len(values)), make([]float32, len(values))
	room := float64(deepestExactSum-depth) * math.MaxUint8 * math.MaxUint8
	for i := range values {
		value := float64(values[i])
		if zeros != nil {
			value -= float64(zeros[i%len(zeros)])
		}
		if math.Abs(float64(scales[i]/r.Scale[i])-1) < 3e-7 && math.Abs(value) <= room {
			r.Offsets[i] = int32(value)
		} else {
			r.Bias[i] = float32(value) * scales[i]
		}
	}
	return true
}

// selectsElements has the operators whose results are all elements of their first input.
var selectsElements = opSet("DepthToSpace Expand Flatten Gather MaxPool Reshape Slice SpaceToDepth Squeeze Tile Transpose Unsqueeze")

// moveBytes drops a QuantizeLinear that gives back the very bytes that were dequantised.
func moveBytes(b *schema.Builder, n *ir.Node) {
	result, ok := quantizationOf(n)
	if !ok {
		return
	}
	bytesOf := func(v *ir.Value) *ir.Value {
		if q, ok := quantizationOf(v.From("DequantizeLinear")); ok && q == result {
			return v.Producer.In[0]
		}
		return nil
	}
	if same := bytesOf(n.In[0]); same != nil {
		b.Replace(n.Out[0], same)
		return
	}
	between := n.In[0].Producer
	if between == nil || !selectsElements[between.Op] && between.Op != "Concat" || n.In[0].SoleUse() == nil {
		return
	}
	in := slices.Clone(between.In)
	for i := range in {
		if i == 0 || between.Op == "Concat" {
			in[i] = bytesOf(in[i])
			if in[i] == nil {
				return
			}
		}
	}
	b.For = between
	b.Replace(n.Out[0], b.Add(between.Op, between.Attrs, in...))
}

// gatherBeforeDequantizing keeps a table of embeddings narrow.
func gatherBeforeDequantizing(b *schema.Builder, n *ir.Node) {
	table := n.In[0].SolelyFrom("DequantizeLinear")
	if table == nil || len(table.In[0].ConstDims()) != 2 || !table.In[1].IsConst() || n.Int("axis") != 0 {
		return
	}
	rowsOf := func(v *ir.Value) *ir.Value { return b.Add("Gather", nil, v, n.In[1]) }
	adapt, block := func(v *ir.Value) *ir.Value { return v }, table.Int("block_size")
	switch axis := table.Int("axis"); {
	case table.In[1].Const.Shape().Len() == 1, columnScales(table, 1) != nil:
	case columnScales(table, 0) != nil:
		adapt = func(v *ir.Value) *ir.Value { return b.Add("Unsqueeze", nil, rowsOf(v), b.Ints(-1)) }
		block = max(table.In[0].ConstDims()[1], 1)
	case block > 0 && (axis == 1 || axis == -1):
		adapt = rowsOf
	default:
		return
	}
	zeros := table.In[2]
	if zeros != nil {
		zeros = adapt(zeros)
	}
	b.Replace(n.Out[0], b.Add(table.Op, ir.Attrs{"axis": -1, "block_size": block}, rowsOf(table.In[0]), adapt(table.In[1]), zeros))
}
