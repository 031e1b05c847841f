package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const (
	// paddingMask turns key lengths, or flags for each key, into a mask to add to the scores of its other
	// inputs, the queries and the keys. It has 0 for a key that counts and "fill" for one that does not.
	paddingMask = schema.Internal + "PaddingMask"
	// causalOffset is the position of the first query, from the numbers of queries, new keys and all keys.
	causalOffset = schema.Internal + "CausalOffset"
)

func init() {
	off := schema.OneOf(0)
	masked := schema.Attrs{"num_heads": schema.Required[int](), "scale": 0.0, "unidirectional": schema.OneOf(0, 1), "mask_filter_value": -10000.0}
	projected := masked.With(schema.Attrs{"do_rotary": off, "past_present_share_buffer": off})
	schema.Register(
		schema.Def{Op: "com.microsoft.Attention", Since: 1, Batch: schema.FirstAxis, Sig: "T:float T T? int32? T? T? int32? -> T T?", Lower: lowerProjectedAttention,
			Check: func(n *ir.Node) error { return cmp.Or(checkHeadCounts(n), refuseInputs(n, 6, "past_sequence_length")) },
			Attrs: projected.With(schema.Attrs{"qkv_hidden_sizes": schema.Optional[[]int](), "rotary_embedding_dim": 0})},
		schema.Def{Op: "com.microsoft.QAttention", Since: 1, Batch: schema.FirstAxis, Sig: "A:int8|uint8 B:int8|uint8 T:float16|float32 T T int32? A? B? T? -> T T?",
			Attrs: projected, Check: checkHeadCounts, Lower: lowerQuantizedAttention},
		schema.Def{Op: "com.microsoft.MultiHeadAttention", Since: 1, Batch: &schema.Batching{First: true, Mixes: readsOtherBeams},
			Sig:   "T:float T? T? T? int32? T? T? T? int32? int32? -> T T? T? T?",
			Attrs: masked, Check: checkHeadCounts, Lower: lowerMultiHeadAttention},
		schema.Def{Op: paddingMask, Since: 1, Sig: "int32 int64! int64! -> float32", Attrs: schema.Attrs{"fill": 0.0}, Shape: paddingMaskShape},
		schema.Def{Op: causalOffset, Since: 1, Sig: "int64! int64! int64! -> int64", Shape: causalOffsetShape},
	)
}

// readsOtherBeams reports whether a MultiHeadAttention has cache_indirection.
func readsOtherBeams(r schema.RowAxis) bool { return len(r.Node.Inputs) > 9 && r.Node.Inputs[9] != "" }

func checkHeadCounts(n *ir.Node) error {
	const most = 1 << 20
	for _, name := range []string{"num_heads", "q_num_heads", "kv_num_heads"} {
		if n.Has(name) && (n.Int(name) < 1 || n.Int(name) > most) {
			return fmt.Errorf("%s is %d, but must be from 1 to %d", name, n.Int(name), most)
		}
	}
	return nil
}

// contribAttrs are those that the operators of com.microsoft share. For them a scale of 0 is the default.
func contribAttrs(n *ir.Node) ir.Attrs {
	attrs := ir.Attrs{"heads": n.Int("num_heads"), "causal": n.Int("unidirectional"), "joined": 1}
	if n.Float("scale") != 0 {
		attrs["scale"] = n.Float("scale")
	}
	return attrs
}

// buildPadded finishes a call whose queries are the last tokens of its keys, of which fresh are the new ones.
func (a attentionCall) buildPadded(b *schema.Builder, n *ir.Node, padding, fresh *ir.Value) (y, scores *ir.Value) {
	a.attrs["whole_mask"] = 1
	if padding != nil {
		fill := ir.Attrs{"fill": n.Float("mask_filter_value")}
		mask := b.Cast(b.Add(paddingMask, fill, padding, b.Add("Shape", nil, a.q), b.Add("Shape", nil, a.k)), a.q.DType())
		if a.mask != nil {
			mask = b.Add("Add", nil, mask, a.mask)
		}
		a.mask = mask
	}
	if n.Flag("unidirectional") {
		a.offsets = b.Add(causalOffset, nil, tokenCount(b, a.q), tokenCount(b, fresh), tokenCount(b, a.k))
	}
	return a.build(b, a.q.DType())
}

func lowerProjectedAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	projected := b.Add("MatMul", nil, n.In[0], n.In[1])
	if n.In[2] != nil {
		projected = b.Add("Add", nil, projected, n.In[2])
	}
	return attendProjected(b, n, projected, n.In[3], n.In[4], n.In[5])
}

func lowerQuantizedAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	scale, zero := n.In[3], n.In[6]
	if scale.From("DynamicQuantizeLinear") == nil {
		scale = asScalar(b, scale) // a vector would be taken to have a scale for each row
	}
	projected := b.Add("com.microsoft.MatMulIntegerToFloat", nil, n.In[0], n.In[1], scale, n.In[4], zero, n.In[7], n.In[2])
	return attendProjected(b, n, projected, n.In[5], n.In[8], nil)
}

// attendProjected takes the queries, keys and values side by side, and past keys and values stacked.
func attendProjected(b *schema.Builder, n *ir.Node, projected, padding, past, bias *ir.Value) []*ir.Value {
	var sizes *ir.Value
	if n.Has("qkv_hidden_sizes") {
		sizes = b.Ints(n.Ints("qkv_hidden_sizes")...)
	}
	parts, heads := b.AddN("Split", ir.Attrs{"axis": 2}, 3, projected, sizes), n.Int("num_heads")
	a := attentionCall{q: parts[0], k: inHeads(b, parts[1], heads), v: inHeads(b, parts[2], heads), mask: bias, attrs: contribAttrs(n)}
	present := b.Add("Concat", ir.Attrs{"axis": 0}, b.Add("Unsqueeze", nil, a.k, b.Ints(0)), b.Add("Unsqueeze", nil, a.v, b.Ints(0)))
	if past != nil {
		// One Concat from past to present is what a runner's state appends in place.
		present = b.Add("Concat", ir.Attrs{"axis": 3}, past, present)
		both := b.AddN("Split", nil, 2, present, b.Ints(1, 1))
		a.k, a.v = b.Add("Squeeze", nil, both[0], b.Ints(0)), b.Add("Squeeze", nil, both[1], b.Ints(0))
	}
	y, _ := a.buildPadded(b, n, padding, parts[1])
	return results(y, present)
}

func lowerMultiHeadAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	heads, parts := n.Int("num_heads"), slices.Clone(n.In[:3])
	// Packed inputs are (batch, tokens, heads, parts, size).
	unpack := func(from int) {
		for i, part := range b.AddN("Split", ir.Attrs{"axis": 3}, 3-from, parts[from]) {
			parts[from+i] = b.Add("Reshape", nil, b.Add("Squeeze", nil, part, b.Ints(3)), b.Ints(0, 0, -1))
		}
	}
	switch {
	case parts[1] == nil && parts[2] != nil:
		return b.Failf("it has values but no keys")
	case parts[1] == nil:
		unpack(0)
	case parts[2] == nil:
		unpack(1)
	}
	a := attentionCall{q: parts[0], k: inHeads(b, parts[1], heads), v: inHeads(b, parts[2], heads), mask: n.In[5], attrs: contribAttrs(n)}
	if bias := n.In[3]; bias != nil {
		hidden := b.Add("Shape", ir.Attrs{"start": -1}, a.q)
		bounds := []*ir.Value{b.Ints(0), hidden, b.Add("Add", nil, hidden, hidden), b.Add("Shape", nil, bias)}
		part := func(i int) *ir.Value { return b.Add("Slice", nil, bias, bounds[i], bounds[i+1]) }
		a.q = b.Add("Add", nil, a.q, part(0))
		// Keys and values that come split into heads are an earlier call's, and have their bias already.
		fresh := b.Add("Equal", nil, b.Add("Size", nil, b.Add("Shape", nil, parts[1])), b.Int(3))
		for i, v := range []**ir.Value{&a.k, &a.v} {
			addend := b.Add("Where", nil, fresh, part(i+1), b.Scalar(bias.DType(), 0))
			*v = b.Add("Add", nil, *v, b.Add("Reshape", nil, addend, b.Ints(heads, 1, -1)))
		}
	}
	fresh := a.k
	present := a.remember(b, n)
	a.wantsScores, a.attrs["stage"], a.attrs["hidden"] = n.Out[3] != nil, 2, -math.MaxFloat32
	y, scores := a.buildPadded(b, n, n.In[4], fresh)
	return results(y, present[0], present[1], scores)
}

// remember gives MultiHeadAttention its past, and returns the present. With past_sequence_length both have
// a fixed size, of which only the first rows are in use.
func (a *attentionCall) remember(b *schema.Builder, n *ir.Node) (present [2]*ir.Value) {
	past, length, beams := n.In[6:8], n.In[8], n.In[9]
	if length == nil || slices.Contains(past, nil) {
		a.appendTo(b, past[0], past[1])
		if beams != nil && past[0] != nil {
			b.Failf("cache_indirection needs past_sequence_length")
		}
		return [2]*ir.Value{a.k, a.v}
	}
	length = int64Vector(b, asScalar(b, strictIndices(b, length, "past_sequence_length")))
	held, total := b.Add("Expand", nil, length, b.Add("Shape", ir.Attrs{"end": 1}, a.k)), b.Add("Add", nil, length, tokenCount(b, a.k))
	for i, v := range []**ir.Value{&a.k, &a.v} {
		present[i] = b.Add(extendCache, ir.Attrs{"keep": 1}, past[i], *v, held, b.Cast(total, tensor.Int32))
		*v = b.Add("Slice", nil, present[i], b.Ints(0), total, b.Ints(2))
		if beams != nil {
			*v = b.Add(followBeams, nil, *v, beams, length)
		}
	}
	return present
}

func paddingMaskShape(c *ir.Call) error {
	if c.In[1].Count() != 3 || c.In[2].Count() != 4 {
		return errors.New("the queries must have three axes")
	}
	batch, queries, keys := c.In[1].Int(0), c.In[1].Int(1), c.In[2].Int(2)
	switch d := c.In[0].Dims; {
	case len(d) == 1 && (d[0] == batch || d[0] == 2*batch || d[0] == 3*batch+2), len(d) == 2 && d[0] == batch && (d[1] == keys || d[1] == 1):
		c.Out[0].SetDims(batch, 1, 1, keys)
	case len(d) == 3 && [3]int(d) == [3]int{batch, queries, keys}:
		c.Out[0].SetDims(batch, 1, queries, keys)
	default:
		return fmt.Errorf("a padding mask of shape %v is not supported for %d entries of %d queries and %d keys", d, batch, queries, keys)
	}
	return nil
}

// causalOffsetShape refuses the sizes for which ONNX Runtime's providers disagree on where the diagonal lies.
func causalOffsetShape(c *ir.Call) error {
	if c.In[0].Count() != 1 {
		return errors.New("the queries must have three axes")
	}
	if queries, fresh := c.In[0].Int(0), c.In[1].Int(0); queries > 1 && queries != fresh {
		return fmt.Errorf("unidirectional attention has %d queries and %d new keys, but needs one query, or a key for each", queries, fresh)
	}
	return likeInput(c)
}
