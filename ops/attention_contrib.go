package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const (
	// paddingMask turns key lengths, or flags for each key, into a mask to add to the scores of its other
	// inputs, the queries and the keys. It has 0 for a key that counts and "fill" for one that does not.
	paddingMask = schema.Internal + "PaddingMask"
	// extendCache writes new tokens into a copy of a cache, at an offset for each batch entry, and clears
	// what follows them. The copy has room for at least as many tokens as the last input says.
	// The runtime may put the output where the cache is, if that is already clear from each offset on.
	extendCache = schema.Internal + "ExtendCache"
)

func init() {
	flag, none := schema.OneOf(0, 1), schema.OneOf("NONE")
	common := schema.Attrs{"num_heads": schema.Required[int](), "scale": 0.0}
	masked := common.With(schema.Attrs{"unidirectional": flag, "mask_filter_value": -10000.0})
	schema.Register(
		schema.Def{Op: "com.microsoft.Attention", Since: 1, Sig: "T:float T T? int32? T? T? -> T T?",
			Check: checkHeadCounts, Lower: lowerProjectedAttention,
			Attrs: masked.With(schema.Attrs{"qkv_hidden_sizes": schema.Optional[[]int](), "do_rotary": schema.OneOf(0),
				"rotary_embedding_dim": schema.OneOf(0), "past_present_share_buffer": schema.OneOf(0)})},
		schema.Def{Op: "com.microsoft.MultiHeadAttention", Since: 1, Sig: "T:float T? T? T? int32? T? T? T? -> T T? T? T?",
			Attrs: masked, Check: checkHeadCounts, Lower: lowerMultiHeadAttention},
		schema.Def{Op: "com.microsoft.GroupQueryAttention", Since: 1, Sig: "T:float T? T? T? T? int32 int32 T? T? int64? T? T? -> T T? T?",
			Check: checkHeadCounts, Lower: lowerGroupQueryAttention,
			Attrs: common.With(schema.Attrs{"kv_num_heads": schema.Required[int](), "softcap": 0.0, "local_window_size": -1,
				"do_rotary": flag, "rotary_interleaved": flag, "smooth_softmax": schema.OneOf(0, 1, -1), "causal": schema.OneOf(1),
				"qk_output": schema.OneOf(0), "sliding_window_cache": schema.OneOf(0), "k_quant_type": none, "v_quant_type": none})},
		schema.Def{Op: paddingMask, Since: 1, Sig: "int32 int64! int64! -> float32", Attrs: schema.Attrs{"fill": 0.0}, Shape: paddingMaskShape},
		schema.Def{Op: extendCache, Since: 1, Sig: "T:float? T int64 int32! -> T", Shape: extendCacheShape},
	)
}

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

// buildPadded finishes a call whose queries are the last tokens of its keys.
func (a attentionCall) buildPadded(b *schema.Builder, n *ir.Node, padding *ir.Value) (y, scores *ir.Value) {
	if padding != nil {
		fill := ir.Attrs{"fill": n.Float("mask_filter_value")}
		mask := b.Cast(b.Add(paddingMask, fill, padding, b.Add("Shape", nil, a.q), b.Add("Shape", nil, a.k)), a.q.DType())
		if a.mask != nil {
			mask = b.Add("Add", nil, mask, a.mask)
		}
		a.mask = mask
	}
	if n.Flag("unidirectional") {
		a.offsets = b.Add("Sub", nil, tokenCount(b, a.k), tokenCount(b, a.q))
	}
	return a.build(b, a.q.DType())
}

func lowerProjectedAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	projected := b.Add("MatMul", nil, n.In[0], n.In[1])
	if n.In[2] != nil {
		projected = b.Add("Add", nil, projected, n.In[2])
	}
	var sizes *ir.Value
	if n.Has("qkv_hidden_sizes") {
		sizes = b.Ints(n.Ints("qkv_hidden_sizes")...)
	}
	parts, heads := b.AddN("Split", ir.Attrs{"axis": 2}, 3, projected, sizes), n.Int("num_heads")
	a := attentionCall{q: parts[0], k: inHeads(b, parts[1], heads), v: inHeads(b, parts[2], heads), mask: n.In[5], attrs: contribAttrs(n)}
	present := b.Add("Concat", ir.Attrs{"axis": 0}, b.Add("Unsqueeze", nil, a.k, b.Ints(0)), b.Add("Unsqueeze", nil, a.v, b.Ints(0)))
	if n.In[4] != nil {
		// One Concat from past to present is what a runner's state appends in place.
		present = b.Add("Concat", ir.Attrs{"axis": 3}, n.In[4], present)
		both := b.AddN("Split", nil, 2, present, b.Ints(1, 1))
		a.k, a.v = b.Add("Squeeze", nil, both[0], b.Ints(0)), b.Add("Squeeze", nil, both[1], b.Ints(0))
	}
	y, _ := a.buildPadded(b, n, n.In[3])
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
	a.appendTo(b, n.In[6], n.In[7])
	a.wantsScores, a.attrs["stage"] = n.Out[3] != nil, 2
	y, scores := a.buildPadded(b, n, n.In[4])
	return results(y, a.k, a.v, scores)
}

func lowerGroupQueryAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	heads, shared, window := n.Int("num_heads"), n.Int("kv_num_heads"), n.Int("local_window_size")
	a := attentionCall{q: n.In[0], mask: n.In[10], sinks: n.In[11], attrs: contribAttrs(n)}
	switch {
	case (n.In[1] == nil) != (n.In[2] == nil) || (n.In[3] == nil) != (n.In[4] == nil):
		return b.Failf("keys and values must be given together")
	case n.Float("softcap") < 0:
		return b.Failf("softcap must not be negative")
	case window == 0 || window < -1:
		return b.Failf("local_window_size is %d, but must be positive or -1", window)
	case n.In[1] == nil:
		parts := b.AddN("Split", ir.Attrs{"axis": 1}, 3, inHeads(b, a.q, heads+2*shared), b.Ints(heads, shared, shared))
		a.q, a.k, a.v = parts[0], parts[1], parts[2]
	default:
		a.k, a.v = inHeads(b, n.In[1], shared), inHeads(b, n.In[2], shared)
	}
	a.attrs["causal"], a.attrs["window"], a.attrs["softcap"] = 1, max(window, 0), n.Float("softcap")
	if a.sinks == nil && n.Int("smooth_softmax") == 1 {
		a.sinks = b.Scalar(a.q.DType(), 0)
	}
	a.lengths = b.Add("Add", nil, b.Add("Reshape", nil, b.Cast(n.In[5], tensor.Int64), b.Ints(-1)), b.Int(1))
	// A prompt that is shorter than the queries is padded on the right.
	a.offsets = b.Add("Max", nil, b.Add("Sub", nil, a.lengths, tokenCount(b, a.q)), b.Int(0))
	if n.Flag("do_rotary") {
		positions := n.In[9]
		if positions == nil {
			positions = a.offsets
		}
		rotate := func(v *ir.Value, heads int) *ir.Value {
			attrs := ir.Attrs{"num_heads": heads, "interleaved": n.Int("rotary_interleaved"), "rotary_embedding_dim": -1, "starts": 1}
			return b.Add(rotary, attrs, v, n.In[7], n.In[8], positions)
		}
		a.q, a.k = rotate(a.q, heads), rotate(a.k, shared)
	}
	a.k = b.Add(extendCache, nil, n.In[3], a.k, a.offsets, n.In[6])
	a.v = b.Add(extendCache, nil, n.In[4], a.v, a.offsets, n.In[6])
	y, _ := a.build(b, a.q.DType())
	return results(y, a.k, a.v)
}

func paddingMaskShape(c *ir.Call) error {
	if c.In[1].Count() != 3 || c.In[2].Count() != 4 {
		return errors.New("the queries must have three axes")
	}
	batch, queries, keys := c.In[1].Int(0), c.In[1].Int(1), c.In[2].Int(2)
	switch d := c.In[0].Dims; {
	case len(d) == 1 && (d[0] == batch || d[0] == 2*batch), len(d) == 2 && d[0] == batch && (d[1] == keys || d[1] == 1):
		c.Out[0].SetDims(batch, 1, 1, keys)
	case len(d) == 3 && [3]int(d) == [3]int{batch, queries, keys}:
		c.Out[0].SetDims(batch, 1, queries, keys)
	default:
		return fmt.Errorf("a padding mask of shape %v is not supported for %d entries of %d queries and %d keys", d, batch, queries, keys)
	}
	return nil
}

func extendCacheShape(c *ir.Call) error {
	past, fresh := c.In[0], c.In[1]
	switch {
	case fresh.Rank() != 4 || past != nil && !sameButForAxis(fresh.Dims, past.Dims, 2):
		return errors.New("the new keys or values do not fit the cache")
	case c.In[2].Count() != fresh.Dims[0]:
		return fmt.Errorf("seqlens_k has %d elements, but the batch has %d", c.In[2].Count(), fresh.Dims[0])
	case c.In[3].Count() != 1 || c.In[3].Int(0) < fresh.Dims[2]:
		return fmt.Errorf("total_sequence_length must be one number, and at least %d", fresh.Dims[2])
	}
	c.Out[0].SetDims(fresh.Dims...)
	c.Out[0].Dims[2] = c.In[3].Int(0)
	if past != nil {
		c.Out[0].Dims[2] = max(c.Out[0].Dims[2], past.Dims[2])
	}
	return nil
}
