package optimize

import (
	"maps"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// signOffset is what a signed byte gains by becoming unsigned.
const signOffset = 128

// passUnsignedBytes keeps the activations between integer products unsigned, since a product must copy signed ones
// before it can read them. A node whose readers all allow it writes unsigned bytes, followed by a conversion back,
// which each of those readers then takes away.
func passUnsignedBytes(b *schema.Builder, n *ir.Node) {
	in, r, changed := slices.Clone(n.In), ir.Attr[ir.Rescaling](n, "rescaling"), false
	for input, v := range n.In {
		bytes := unsignedSource(v)
		if bytes == nil || !readsUnsigned(n, input) {
			continue
		}
		in[input], changed = bytes, true
		switch {
		case n.Op == "MaxPool":
		case input == ir.IntegerAddend:
			r.Addend = unsigned(r.Addend)
		default:
			in[zeroInput] = unsignedZero(n.In[zeroInput])
		}
	}
	attrs := maps.Clone(n.Attrs)
	if len(n.Out) > 0 && n.Out[0].DType() == tensor.Int8 && allReadUnsigned(n.Out[0]) {
		switch {
		case n.Op == "QuantizeLinear" && hasOneZero(n):
			in[zeroInput], changed = unsignedZero(n.In[zeroInput]), true
			delete(attrs, "output_dtype")
		case isFusedProduct(n) && r.Sum.DType == tensor.Int8:
			r.Sum, changed = unsigned(r.Sum), true
		case isFusedProduct(n):
			r.Result, changed = unsigned(r.Result), true
		}
	}
	if !changed {
		return
	}
	if isFusedProduct(n) {
		attrs["rescaling"] = r
	}
	out := b.Add(n.Op, attrs, in...)
	if out.DType() != n.Out[0].DType() {
		out = b.Cast(b.Add("BitwiseXor", nil, out, schema.Const([]uint8{signOffset})), tensor.Int8)
	}
	b.Replace(n.Out[0], out)
}

// zeroInput is the data's zero point, for products as for QuantizeLinear and DequantizeLinear.
const zeroInput = ir.IntegerDataZero

func isFusedProduct(n *ir.Node) bool { return n.Op == fusedConvInteger || n.Op == fusedMatMulInteger }

func hasOneZero(n *ir.Node) bool {
	_, ok := quantizationOf(n)
	return ok
}

func unsigned(q ir.Quantization) ir.Quantization {
	return ir.Quantization{DType: tensor.Uint8, Scale: q.Scale, Zero: q.Zero + signOffset, Low: q.Low + signOffset, High: q.High + signOffset}
}

func unsignedZero(zero *ir.Value) *ir.Value {
	value, _ := zero.Scalar()
	return schema.Const([]uint8{uint8(value + signOffset)})
}

// unsignedSource returns the unsigned bytes that were converted to a value, or nil.
func unsignedSource(v *ir.Value) *ir.Value {
	cast := v.From("Cast")
	if cast == nil || v.DType() != tensor.Int8 {
		return nil
	}
	flip := cast.In[0].From("BitwiseXor")
	if flip == nil || flip.In[0].DType() != tensor.Uint8 || flip.In[1].Rank != 0 {
		return nil
	}
	if mask, _ := flip.In[1].Scalar(); mask != signOffset {
		return nil
	}
	return flip.In[0]
}

func allReadUnsigned(v *ir.Value) bool {
	for reader, input := range v.Readers {
		if !readsUnsigned(reader, input) {
			return false
		}
	}
	return v.Exports == 0
}

func readsUnsigned(n *ir.Node, input int) bool {
	switch {
	case n.OnDevice:
	case n.Op == "MaxPool":
		return (len(n.Out) == 1 || n.Out[1] == nil) && !readByPooling(n.Out[0]) && allReadUnsigned(n.Out[0])
	case n.Op == "DequantizeLinear":
		return input == 0 && hasOneZero(n)
	case isFusedProduct(n):
		_, known := n.In[zeroInput].Scalar()
		return input == ir.IntegerAddend || input == ir.IntegerData && (known || n.In[zeroInput] == nil)
	}
	return false
}

// readByPooling keeps the search from following a long chain of them.
func readByPooling(v *ir.Value) bool {
	return slices.ContainsFunc(v.Uses, func(n *ir.Node) bool { return n.Op == "MaxPool" })
}
