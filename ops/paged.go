package ops

import (
	"errors"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// These operators are made only for a session that has asked for a KV cache, or for the last position alone.
const (
	// pagedAttention is headAttention on a cache that lies outside the graph. Its keys and values are the new ones,
	// which it appends to "layer" of each batch entry's sequence. Flags and two factors follow, as in ortgo.Attention.
	// With "left_padded" the masks and the offsets count from the start of the longest sequence, with which all end.
	pagedAttention = schema.Internal + "PagedAttention"
	// hollow repeats a scalar in the shape of a cache with any new tokens appended, for the nodes that read only that shape.
	hollow = schema.Internal + "Hollow"
	// lastRow keeps the last index of the axis before the last, if there is one.
	lastRow = schema.Internal + "LastRow"
)

func init() {
	schema.Register(
		schema.Def{Op: pagedAttention, Since: 1, Sig: "T:float32 T T T? int64? int64? T? bool? T? T? -> T T?", Shape: pagedAttentionShape,
			Attrs: schema.Attrs{"layer": 0, "key_heads": 0, "depth": 0, "width": 0, "left_padded": 0,
				"heads": 0, "joined": 0, "scale": schema.Optional[float32](), "softcap": 0.0, "causal": 0, "behind": 0, "ahead": 0,
				"masked_as_zero": 0, "nan_as_zero": 0, "keep": 0, "fill": 0.0, "choose_last": 0, "blend": 0}},
		schema.Def{Op: hollow, Since: 1, Sig: "T:float float float? -> T", View: true, Shape: hollowShape},
		schema.Def{Op: lastRow, Since: 1, Sig: "T:any -> T", View: true, Shape: lastRowShape},
	)
}

func pagedAttentionShape(c *ir.Call) error {
	if err := headsShape(c); err != nil {
		return err
	}
	q, _ := headDims(c.In[0], c.Int("heads"))
	k, v := c.In[1].Dims, c.In[2].Dims
	if k[1] != c.Int("key_heads") || k[2] != q[2] || k[3] != c.Int("depth") || v[3] != c.Int("width") {
		return errors.New("the new keys or values do not fit the cache")
	}
	for _, mask := range [...]*ir.Operand{c.In[3], c.In[7]} {
		if mask != nil && mask.Rank() > 0 && !dims.BroadcastsTo(mask.Dims[:mask.Rank()-1], q[:3]) {
			return errors.New("the mask does not broadcast to the scores")
		}
	}
	return nil
}

func hollowShape(c *ir.Call) error {
	past, fresh := c.In[1], c.In[2]
	c.Out[0].SetDims(past.Dims...)
	if fresh == nil {
		return nil
	}
	if past.Rank() != 4 || !sameButForAxis(fresh.Dims, past.Dims, 2) {
		return errors.New("the new keys or values do not fit the cache")
	}
	c.Out[0].Dims[2] += fresh.Dims[2]
	return nil
}

func lastRowShape(c *ir.Call) error {
	c.Out[0].SetDims(c.In[0].Dims...)
	if axis := c.In[0].Rank() - 2; axis >= 0 {
		c.Out[0].Dims[axis] = min(c.Out[0].Dims[axis], 1)
	}
	return nil
}
