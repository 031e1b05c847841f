package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

const linearAttentionSig = "T:float16|bfloat16|float32 T T float16|bfloat16|float32? T? T? -> T _"

var (
	linearAttentionAttrs = schema.Attrs{"q_num_heads": schema.Required[int](), "kv_num_heads": schema.Required[int](), "scale": 0.0,
		"chunk_size": 64, "update_rule": schema.OneOf("gated_delta", "linear", "gated", "delta")}
	causalConvAttrs = schema.Attrs{"activation": schema.OneOf("none", "silu", "swish")}
)

func init() {
	const causalConvSig = "T:float16|bfloat16|float32 T T? T? -> T T"
	schema.Register(
		schema.Def{Op: "LinearAttention", Since: 27, Sig: linearAttentionSig, Attrs: linearAttentionAttrs, Check: checkLinearAttention, Shape: linearAttentionShape},
		schema.Def{Op: "LinearAttention", Since: 29, Sig: linearAttentionSig + " _?", Check: checkLinearAttention, Shape: linearAttentionShape,
			Attrs: linearAttentionAttrs.With(schema.Attrs{"v_num_heads": 0})},
		schema.Def{Op: "CausalConvWithState", Since: 27, Sig: causalConvSig, Attrs: causalConvAttrs, Shape: causalConvShape},
		schema.Def{Op: "CausalConvWithState", Since: 29, Sig: causalConvSig, Check: checkPositive("dilation"), Shape: causalConvShape,
			Attrs: causalConvAttrs.With(schema.Attrs{"dilation": 1})},
	)
}

func checkLinearAttention(n *ir.Node) error {
	for _, state := range n.Out[1:] {
		if state != nil {
			state.Type.DType = cmp.Or(n.In[3], n.In[0]).DType()
		}
	}
	if err := checkHeadCounts(n); err != nil {
		return err
	}
	if heads, shared := n.Int("q_num_heads"), n.Int("kv_num_heads"); heads%shared != 0 && (n.Op != contribLinearAttention || shared%heads != 0) {
		return fmt.Errorf("%d query heads cannot share %d key heads", heads, shared)
	}
	if values, keys := n.Int("v_num_heads"), n.Int("kv_num_heads"); values < 0 || values > 0 && (values%keys != 0 || n.Int("q_num_heads") != keys) {
		return fmt.Errorf("v_num_heads is %d, but must be a multiple of kv_num_heads, and that equal to q_num_heads", values)
	}
	rule := n.Text("update_rule")
	if strings.Contains(rule, "gated") != (n.In[4] != nil) || strings.Contains(rule, "delta") != (n.In[5] != nil) {
		return fmt.Errorf("update_rule is %q, but decay goes with exactly the gated rules, and beta with the delta rules", rule)
	}
	return nil
}

func linearAttentionShape(c *ir.Call) error {
	for _, i := range [5]int{0, 1, 2, 4, 5} {
		if in := c.In[i]; in != nil && (in.Rank() != 3 || !sameButForAxis(in.Dims, c.In[0].Dims, 2)) {
			return fmt.Errorf("input %d must have three axes, and the batch and length of the queries", i)
		}
	}
	shared := cmp.Or(c.Int("v_num_heads"), c.Int("kv_num_heads"))
	q, errQ := headDims(c.In[0], c.Int("q_num_heads"))
	keyHeads := c.Int("kv_num_heads")
	if c.Op == contribLinearAttention && q[3] > 0 && c.In[1].Dims[2] >= q[3] && shared%(c.In[1].Dims[2]/q[3]) == 0 {
		keyHeads = c.In[1].Dims[2] / q[3]
	}
	k, errK := headDims(c.In[1], keyHeads)
	v, errV := headDims(c.In[2], shared)
	c.Out[0].SetDims(q[0], q[2], max(q[1], shared)*v[3])
	c.Out[1].SetDims(q[0], shared, k[3], v[3])
	if len(c.Out) > 2 && c.Out[2] != nil {
		c.Out[2].SetDims(q[0], q[2], shared, k[3], v[3])
	}
	switch err, past, decay, beta := errors.Join(errQ, errK, errV), c.In[3], c.In[4], c.In[5]; {
	case err != nil:
		return err
	case q[3] != k[3]:
		return errors.New("the queries and the keys differ in head size")
	case past != nil && !slices.Equal(past.Dims, c.Out[1].Dims):
		return fmt.Errorf("the past state must have the shape %v", c.Out[1].Dims)
	case decay != nil && decay.Dims[2] != shared && decay.Dims[2] != shared*k[3]:
		return fmt.Errorf("the decay must have %d or %d elements for each token", shared, shared*k[3])
	case beta != nil && beta.Dims[2] != shared && beta.Dims[2] != 1:
		return fmt.Errorf("beta must have 1 or %d elements for each token", shared)
	}
	return nil
}

func causalConvShape(c *ir.Call) error {
	x, w := c.In[0].Dims, c.In[1].Dims
	if len(x) != 3 || len(w) != 3 || w[0] != x[1] || w[1] != 1 || w[2] == 0 {
		return errors.New("the input must be (batch, channels, length) and the weights (channels, 1, taps)")
	}
	c.Out[0].SetDims(x...)
	c.Out[1].SetDims(x[0], x[1], ir.ClampInt(limit.Product(w[2]-1, max(c.Int("dilation"), 1))))
	if bias := c.In[2]; bias != nil && !slices.Equal(bias.Dims, x[1:2]) {
		return fmt.Errorf("the bias must have the shape %v", x[1:2])
	}
	if past := c.In[3]; past != nil && !slices.Equal(past.Dims, c.Out[1].Dims) {
		return fmt.Errorf("the past state must have the shape %v", c.Out[1].Dims)
	}
	return nil
}
