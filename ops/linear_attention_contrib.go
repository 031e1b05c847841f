package ops

import (
	"errors"
	"fmt"
	"maps"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// The standard took its LinearAttention and CausalConvWithState from com.microsoft, whose forms have more options.
// Their queries and keys may have fewer heads than the state.
const contribLinearAttention = "com.microsoft.LinearAttention"

func init() {
	const floats = "float16|bfloat16|float32"
	off := schema.OneOf(0)
	schema.Register(
		schema.Def{Op: contribLinearAttention, Since: 1, Sig: linearAttentionSig, Check: checkLinearAttention, Shape: linearAttentionShape,
			Attrs: linearAttentionAttrs.With(schema.Attrs{"state_window": off})},
		schema.Def{Op: "com.microsoft.CausalConvWithState", Since: 1, Sig: "T:" + floats + " T T? T? -> T T T?",
			Check: checkContribCausalConv, Lower: lowerChannelsLastConv, Shape: causalConvShape,
			Attrs: causalConvAttrs.With(schema.Attrs{
				"ndim": schema.OneOf(1), "dilation": 1, "channels_last": schema.OneOf(0, 1), "state_channels_last": schema.OneOf(-1),
				"state_window": off, "state_length": off, "state_update_capacity": off, "input_channels": off, "input_channel_offset": off,
			})},
		schema.Def{Op: "com.microsoft.LinearAttentionGate", Since: 1, Sig: "T:" + floats + " float32 float32 T? -> T T?", Lower: lowerLinearAttentionGate},
		schema.Def{Op: "com.microsoft.GatedRMSNorm", Since: 1, Sig: "T:" + floats + " T T -> T", Lower: lowerGatedRMSNorm,
			Attrs: schema.Attrs{"activation": schema.OneOf("silu", "swish", "sigmoid"), "epsilon": 1e-5}},
	)
}

func checkContribCausalConv(n *ir.Node) error {
	const most = 1 << 20
	if n.Int("dilation") > most {
		return fmt.Errorf("dilation is %d, but must be at most %d", n.Int("dilation"), most)
	}
	if n.Out[2] != nil {
		return errors.New("the output state_update is not supported")
	}
	return checkPositive("dilation")(n)
}

// lowerChannelsLastConv takes (batch, tokens, channels), in which the channels may have several axes.
func lowerChannelsLastConv(b *schema.Builder, n *ir.Node) []*ir.Value {
	if !n.Flag("channels_last") {
		return nil
	}
	swap := func(v *ir.Value) *ir.Value { return b.Add("Transpose", ir.Attrs{"perm": []int{0, 2, 1}}, v) }
	withChannels := func(v, channels *ir.Value) *ir.Value {
		shape := b.Add("Concat", ir.Attrs{"axis": 0}, b.Add("Shape", ir.Attrs{"end": 2}, v), channels)
		return b.Add("Reshape", ir.Attrs{"allowzero": 1}, v, shape)
	}
	in, attrs := results(nil, n.In[1], n.In[2], nil), maps.Clone(n.Attrs)
	attrs["channels_last"] = 0
	for _, i := range []int{0, 3} {
		if n.In[i] != nil {
			in[i] = swap(withChannels(n.In[i], b.Add("Shape", ir.Attrs{"end": 1}, n.In[1])))
		}
	}
	out, channels := b.AddN(n.Op, attrs, 2, in...), b.Add("Shape", ir.Attrs{"start": 2}, n.In[0])
	return results(withChannels(swap(out[0]), channels), withChannels(swap(out[1]), channels))
}

func lowerLinearAttentionGate(b *schema.Builder, n *ir.Node) []*ir.Value {
	rate := b.Add("Softplus", nil, b.Add("Add", nil, b.Cast(n.In[0], tensor.Float32), n.In[1]))
	decay := b.Cast(b.Add("Mul", nil, rate, n.In[2]), n.In[0].DType())
	switch {
	case n.Out[1] == nil:
		return results(decay)
	case n.In[3] == nil:
		return b.Failf("the output beta needs the input b")
	}
	return results(decay, b.Add("Sigmoid", nil, n.In[3]))
}

// lowerGatedRMSNorm normalises each run of the last axis that is as long as the scale.
func lowerGatedRMSNorm(b *schema.Builder, n *ir.Node) []*ir.Value {
	x, scale := n.In[0], n.In[1]
	size := b.Add("Shape", nil, scale)
	heads := b.Add("Div", nil, b.Add("Shape", ir.Attrs{"start": -1}, x), size)
	split := b.Add("Concat", ir.Attrs{"axis": 0}, b.Add("Shape", ir.Attrs{"end": -1}, x), heads, size)
	normal := b.Add(layerNorm, ir.Attrs{"rms": 1, "epsilon": n.Float("epsilon")}, b.Add("Reshape", ir.Attrs{"allowzero": 1}, x, split), scale)
	activation := "Swish"
	if n.Text("activation") == "sigmoid" {
		activation = "Sigmoid"
	}
	gate := b.Add(activation, nil, n.In[2])
	return results(b.Add("Mul", nil, b.Add("Reshape", ir.Attrs{"allowzero": 1}, normal, b.Add("Shape", nil, x)), gate))
}
