package optimize

import (
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const (
	fusedMatMulInteger = schema.Internal + "MatMulInteger"
	fusedConvInteger   = schema.Internal + "ConvInteger"
)

// integerProduct is an integer product or convolution, with a known number of columns, that nothing else reads.
type integerProduct struct {
	node *ir.Node
	ir.Rescaling
	in       [ir.IntegerAddend + 1]*ir.Value
	columns  int
	trailing int // axes after that of the columns
	rank     int // the least that the result can have
}

func integerProductOf(v *ir.Value) *integerProduct {
	n := v.SolelyFrom("MatMulInteger", "ConvInteger", fusedMatMulInteger, fusedConvInteger)
	if n == nil {
		return nil
	}
	p := &integerProduct{node: n, Rescaling: ir.Attr[ir.Rescaling](n, "rescaling")}
	copy(p.in[:], n.In)
	switch weights := n.In[ir.IntegerWeights].ConstDims(); {
	case p.convolves() && len(weights) >= 3:
		p.columns, p.trailing, p.rank = weights[0], len(weights)-2, len(weights)
	case !p.convolves() && (len(weights) == 2 || p.Scale != nil):
		p.columns, p.rank = len(p.Scale), max(v.Rank, 1)
		if p.Scale == nil {
			p.columns = weights[1]
		}
	}
	if p.columns == 0 {
		return nil
	}
	return p
}

func (p *integerProduct) convolves() bool { return p.node.Has("group") }

// linear reports whether the result is still a sum times a scale, plus a bias.
func (p *integerProduct) linear() bool {
	return p.DType() == tensor.Float32 && p.Activation == ir.Activation{}
}

// columnValues returns the value for each column of a constant that leaves the product's shape as it is, or nil.
func columnValues[T int32 | float32](p *integerProduct, v *ir.Value) []T {
	data, shape := ir.ConstData[T](v), v.ConstDims()
	switch axis := len(shape) - 1 - p.trailing; {
	case len(shape) > p.rank:
	case len(data) == 1:
		return slices.Repeat(data, p.columns)
	case len(data) == p.columns && axis >= 0 && shape[axis] == p.columns:
		return slices.Clone(data)
	}
	return nil
}

func absorbIntoIntegerProduct(b *schema.Builder, n *ir.Node) {
	p := absorbingProduct(n)
	if p == nil {
		return
	}
	op, attrs := fusedMatMulInteger, ir.Attrs{}
	maps.Copy(attrs, p.node.Attrs)
	if p.convolves() {
		op = fusedConvInteger
	}
	attrs["rescaling"], b.For = p.Rescaling, p.node
	b.Replace(n.Out[0], b.Add(op, attrs, p.in[:]...))
}

// absorbingProduct returns a product that does the work of n too, or nil.
func absorbingProduct(n *ir.Node) *integerProduct {
	if activation, ok := activationOf(n); ok {
		if p := integerProductOf(n.In[0]); p != nil && p.linear() {
			p.Activation = activation
			return p
		}
	}
	switch n.Op {
	case "Cast":
		if p := integerProductOf(n.In[0]); p != nil && p.Scale == nil && n.Out[0].DType() == tensor.Float32 {
			p.Scale = slices.Repeat([]float32{1}, p.columns)
			return p
		}
	case "Add", "Mul":
		for side, v := range n.In {
			if p := integerProductOf(v); p != nil && (n.Op == "Add" && p.add(n.In[1-side]) || n.Op == "Mul" && p.multiply(n.In[1-side])) {
				return p
			}
		}
	case "QuantizeLinear":
		result, ok := quantizationOf(n)
		if !ok {
			return nil
		}
		if p := integerProductOf(n.In[0]); p != nil && p.round(result) {
			return p
		}
		return productWithAddend(n.In[0], result)
	}
	return nil
}

func (p *integerProduct) add(v *ir.Value) bool {
	if p.Scale == nil && p.Offsets == nil {
		p.Offsets = columnValues[int32](p, v)
		return p.Offsets != nil
	}
	bias := columnValues[float32](p, v)
	if bias == nil || !p.linear() {
		return false
	}
	for i, earlier := range p.Bias {
		bias[i] += earlier
	}
	p.Bias = bias
	return true
}

// multiply takes constants, one value that is found at run time, and products of those.
func (p *integerProduct) multiply(v *ir.Value) bool {
	if !p.linear() {
		return false
	}
	if factors := columnValues[float32](p, v); factors != nil {
		p.Scale, p.Bias = slices.Clone(p.Scale), slices.Clone(p.Bias)
		for i, factor := range factors {
			p.Scale[i] *= factor
			if p.Bias != nil {
				p.Bias[i] *= factor
			}
		}
		return !slices.ContainsFunc(factors, func(factor float32) bool { return !(math.Abs(float64(factor)) < 1e12) })
	}
	if p.in[ir.IntegerFactor] != nil || p.Bias != nil {
		return false
	}
	if n := v.From("Mul"); n != nil && (n.In[0].IsConst() || n.In[1].IsConst()) {
		return p.multiply(n.In[0]) && p.multiply(n.In[1])
	}
	p.in[ir.IntegerFactor] = v
	return v.Rank == 0 || v.From("DynamicQuantizeLinear") != nil
}

// clampBytes narrows the bytes in use to those that an activation lets through, if it only clamps.
func clampBytes(q *ir.Quantization, a ir.Activation) bool {
	step := func(bound float32) int {
		return int(min(max(math.RoundToEven(float64(bound/q.Scale))+float64(q.Zero), float64(q.Low)), float64(q.High)))
	}
	switch a.Op {
	case "":
	case "Relu":
		q.Low = q.Zero
	case "Clip":
		q.Low, q.High = step(a.Alpha), step(a.Beta)
	default:
		return false
	}
	return true
}

func (p *integerProduct) round(result ir.Quantization) bool {
	if p.DType() != tensor.Float32 || !clampBytes(&result, p.Activation) {
		return false
	}
	p.Scale, p.Bias, p.Activation, p.Result = slices.Clone(p.Scale), slices.Clone(p.Bias), ir.Activation{}, result
	for i := range p.Scale {
		p.Scale[i] /= result.Scale
		if p.Bias != nil {
			p.Bias[i] /= result.Scale
		}
	}
	return true
}

// productWithAddend recognises the sum of a convolution's bytes and others, which is to be rounded to result.
func productWithAddend(sum *ir.Value, result ir.Quantization) *integerProduct {
	if n := sum.SolelyFrom("Relu", "Clip"); n != nil {
		if activation, ok := activationOf(n); !ok || !clampBytes(&result, activation) {
			return nil
		}
		sum = n.In[0]
	}
	add := sum.SolelyFrom("Add")
	if add == nil {
		return nil
	}
	for side, v := range add.In {
		own, other := v.SolelyFrom("DequantizeLinear"), add.In[1-side].From("DequantizeLinear")
		read, ownOK := quantizationOf(own)
		addend, otherOK := quantizationOf(other)
		if !ownOK || !otherOK {
			continue
		}
		if p := integerProductOf(own.In[0]); p != nil && p.convolves() && p.in[ir.IntegerAddend] == nil && p.Result.DType == read.DType && p.Result.Zero == read.Zero {
			p.Result.Scale, p.Addend, p.Sum, p.in[ir.IntegerAddend] = read.Scale, addend, result, other.In[0]
			return p
		}
	}
	return nil
}
