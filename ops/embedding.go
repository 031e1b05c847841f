package ops

import (
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// The inputs that both forms of the embedding layer start with.
const (
	embedIDs = iota
	embedSegmentIDs
	embedWords
	embedPositions
	embedSegments
	embedGamma
	embedBeta
	embedMask
)

func init() {
	attrs := schema.Attrs{"epsilon": 1e-12}
	schema.Register(
		// mask_index_type only tells shape inference whether there is a mask index.
		schema.Def{Op: "com.microsoft.EmbedLayerNormalization", Since: 1, Batch: schema.FirstAxis, Sig: "int32 int32? T:float T T? T T int32? int32? -> T int32? T?",
			Attrs: attrs.With(schema.Attrs{"mask_index_type": schema.OneOf(1, 0)}),
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				return buildEmbedding(b, n, n.In[8], func(v *ir.Value, _ int) *ir.Value { return v })
			}},
		schema.Def{Op: "com.microsoft.QEmbedLayerNormalization", Since: 1, Batch: schema.FirstAxis, Attrs: attrs, Lower: lowerQuantizedEmbedding,
			Sig: "int32 int32? Q:int8|uint8 Q Q? Q Q int32? T:float32 T T? T T Q Q Q? Q Q -> T int32?"},
	)
}

// lowerQuantizedEmbedding restores only the rows that are looked up. The five scales follow the mask, and then the zero points.
func lowerQuantizedEmbedding(b *schema.Builder, n *ir.Node) []*ir.Value {
	const toScale, toZero = 6, 11
	group := results(n.In[embedSegments], n.In[embedSegments+toScale], n.In[embedSegments+toZero])
	if slices.Contains(group, nil) && slices.ContainsFunc(group, func(v *ir.Value) bool { return v != nil }) {
		return b.Failf("the segment embeddings, their scale and their zero point must be given together")
	}
	return buildEmbedding(b, n, nil, func(v *ir.Value, input int) *ir.Value {
		return b.Add("DequantizeLinear", nil, v, asScalar(b, n.In[input+toScale]), asScalar(b, n.In[input+toZero]))
	})[:2]
}

// buildEmbedding gives restore what it reads of each input that holds weights.
func buildEmbedding(b *schema.Builder, n *ir.Node, positions *ir.Value, restore func(v *ir.Value, input int) *ir.Value) []*ir.Value {
	ids, segments, mask := n.In[embedIDs], n.In[embedSegmentIDs], n.In[embedMask]
	if (segments == nil) != (n.In[embedSegments] == nil) {
		return b.Failf("segment ids and segment embeddings must be given together")
	}
	if positions == nil {
		positions = countTo(b, b.Add("Gather", nil, b.Add("Shape", nil, ids), b.Int(1)))
	} else {
		positions = strictIndices(b, positions, "position_ids")
	}
	rows := func(table int, indices *ir.Value) *ir.Value {
		return restore(b.Add("Gather", nil, n.In[table], indices), table)
	}
	sum := b.Add("Add", nil, rows(embedWords, strictIndices(b, ids, "input_ids")), rows(embedPositions, positions))
	if segments != nil {
		sum = b.Add("Add", nil, sum, rows(embedSegments, strictIndices(b, segments, "segment_ids")))
	}
	gamma, beta := restore(n.In[embedGamma], embedGamma), restore(n.In[embedBeta], embedBeta)
	out := results(b.Add(layerNorm, ir.Attrs{"epsilon": n.Float("epsilon")}, sum, gamma, beta), nil, sum)
	if n.Out[1] != nil {
		if mask == nil {
			mask = b.Add("Sub", nil, ids, ids)
		}
		attended := b.Cast(b.Add("Equal", nil, mask, b.Scalar(tensor.Int32, 1)), tensor.Int32)
		out[1] = b.Add("ReduceSum", ir.Attrs{"keepdims": 0}, attended, b.Ints(1))
	}
	return out
}
