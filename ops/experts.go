package ops

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// experts is what MoE and QMoE become. Its inputs are the tokens, the router's logits, perhaps the router's own weights,
// and then the weights, scales, zero points and bias of FC1, FC2 and FC3. "bits" has the width of each of those
// if the weights are integers, and a "block_size" of 0 is a whole row.
const experts = schema.Internal + "Experts"

const firstProjection, projectionInputs = 3, 4

func init() {
	flag, override := schema.OneOf(0, 1), schema.Optional[int]()
	common := schema.Attrs{
		"k": 1, "normalize_routing_weights": flag, "use_sparse_mixer": flag,
		"activation_type":  schema.OneOf("relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"),
		"activation_alpha": 1.0, "activation_beta": 0.0,
		"swiglu_fusion": schema.OneOf(0, 1, 2), "swiglu_limit": math.Inf(1), "swiglu_limit_after_activation": flag,
	}
	blocked := common.With(schema.Attrs{"block_size": 0, "accuracy_level": 0})
	schema.Register(
		schema.Def{Op: "com.microsoft.MoE", Since: 1, Sig: "T:float16|bfloat16|float32 T T T? T T? T? T? -> T", Attrs: common, Check: checkExperts(6),
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				in := n.In
				return results(b.Add(experts, n.Attrs, in[0], in[1], nil, in[2], nil, nil, in[3], in[4], nil, nil, in[5], in[6], nil, nil, in[7]))
			}},
		schema.Def{Op: "com.microsoft.QMoE", Since: 1, Check: checkExperts(8), Lower: lowerQuantizedExperts,
			Sig: "T:float16|bfloat16|float32 T uint8 float T? uint8 float T? uint8? float? T? uint8? uint8? uint8? T? any? any? any? any? any? any? -> T",
			Attrs: blocked.With(schema.Attrs{
				"expert_weight_bits": 4, "fc1_expert_weight_bits": override, "fc2_expert_weight_bits": override, "fc3_expert_weight_bits": override,
				"quant_type": schema.OneOf("int"), "weights_prepacked": schema.OneOf(-1, 0),
			})},
		schema.Def{Op: experts, Since: 1, Shape: expertsShape, Attrs: blocked.With(schema.Attrs{"bits": schema.Optional[[]int]()}),
			Sig: "T:float T T? W:float|uint8 float32? uint8? T? W float32? uint8? T? W? float32? uint8? T? -> T"},
		schema.Def{Op: "com.microsoft.GatedAdd", Since: 1, Sig: "T:float T T T? -> T", Lower: lowerGatedAdd},
	)
}

// checkExperts takes the place of FC3's weights among the inputs.
func checkExperts(third int) func(*ir.Node) error {
	return func(n *ir.Node) error {
		activation, fused, separate := n.Text("activation_type"), n.Flag("swiglu_fusion"), n.In[third] != nil
		switch {
		case activation == "swiglu" && fused == separate:
			return errors.New("swiglu needs either swiglu_fusion or fc3_experts_weights")
		case activation == "geglu" && (!fused || separate):
			return errors.New("geglu needs swiglu_fusion, and takes no fc3_experts_weights")
		case activation == "relu2" && separate:
			return errors.New("relu2 takes no fc3_experts_weights")
		case activation != "swiglu" && n.Flag("swiglu_limit_after_activation"):
			return errors.New("swiglu_limit_after_activation needs the activation swiglu")
		case !(n.Float("swiglu_limit") >= 0):
			return fmt.Errorf("swiglu_limit is %v, but must not be negative", n.Float("swiglu_limit"))
		case n.Flag("use_sparse_mixer") && n.Int("k") != 2:
			return fmt.Errorf("use_sparse_mixer picks two experts, but k is %d", n.Int("k"))
		}
		return checkPositive("k")(n)
	}
}

func lowerQuantizedExperts(b *schema.Builder, n *ir.Node) []*ir.Value {
	err := refuseInputs(n, 15, "fc1_global_scale", "fc2_global_scale", "fc1_act_scale", "fc2_act_scale", "fc1_act_block_scale", "fc2_act_block_scale")
	if err == nil && n.Flag("block_size") {
		err = checkWeightBlock(n)
	}
	if err != nil {
		return b.Failf("%w", err)
	}
	if n.In[14] != nil && n.Flag("use_sparse_mixer") {
		return b.Failf("router_weights does not go with use_sparse_mixer")
	}
	attrs, in, widths := maps.Clone(n.Attrs), results(n.In[0], n.In[1], n.In[14]), make([]int, 3)
	for i := range widths {
		name := fmt.Sprintf("fc%d_expert_weight_bits", i+1)
		delete(attrs, name)
		if !n.Has(name) {
			name = "expert_weight_bits"
		}
		widths[i] = n.Int(name)
		if !slices.Contains([]int{2, 4, 8}, widths[i]) {
			return b.Failf("%s is %d, but must be 2, 4 or 8", name, widths[i])
		}
		scales := n.In[3+3*i]
		if scales != nil {
			scales = b.Cast(scales, tensor.Float32)
		}
		in = append(in, n.In[2+3*i], scales, n.In[11+i], n.In[4+3*i])
	}
	if fusesGate(n) && n.Has("fc3_expert_weight_bits") && widths[2] != widths[0] {
		return b.Failf("FC3 is fused into FC1, but fc3_expert_weight_bits makes it %d bits wide, and not %d", widths[2], widths[0])
	}
	for _, name := range []string{"expert_weight_bits", "quant_type", "weights_prepacked"} {
		delete(attrs, name)
	}
	attrs["bits"] = widths
	return results(b.Add(experts, attrs, in...))
}

// fusesGate reports whether FC1 makes both the gates and what they multiply.
func fusesGate(n *ir.Node) bool {
	return n.Flag("swiglu_fusion") && (n.Text("activation_type") == "swiglu" || n.Text("activation_type") == "geglu")
}

func expertsShape(c *ir.Call) error {
	x, first := c.In[0].Dims, c.In[firstProjection].Dims
	if len(x) != 2 && len(x) != 3 || len(first) != 3 || dims.Count(first) == 0 {
		return errors.New("the input must have two or three axes, and fc1_experts_weights must have three and not be empty")
	}
	tokens, hidden, count, inner := dims.Count(x[:len(x)-1]), x[len(x)-1], first[0], first[1]
	if c.Int("k") > count {
		return fmt.Errorf("k is %d, but there are %d experts", c.Int("k"), count)
	}
	if fusesGate(c.Node) {
		if inner%2 != 0 {
			return fmt.Errorf("fc1_experts_weights has %d rows, which do not divide into gates and values", inner)
		}
		inner /= 2
	}
	for i, size := range [3][2]int{{first[1], hidden}, {hidden, inner}, {inner, hidden}} {
		if err := checkProjection(c, i, count, size[0], size[1]); err != nil {
			return fmt.Errorf("in FC%d, %w", i+1, err)
		}
	}
	return cmp.Or(expectDims(c.In[1], "router_probs", tokens, count), expectDims(c.In[2], "router_weights", tokens, count), likeInput(c))
}

// checkProjection checks one matrix of each of count experts.
func checkProjection(c *ir.Call, index, count, rows, depth int) error {
	in := c.In[firstProjection+projectionInputs*index:]
	weights, scales, zeros, bias := in[0], in[1], in[2], in[3]
	if weights == nil && cmp.Or(scales, zeros, bias) != nil || weights != nil && (scales != nil) != c.Has("bits") {
		return errors.New("the weights or their scales are missing")
	}
	if err := expectDims(bias, "the bias", count, rows); err != nil || scales == nil {
		return cmp.Or(err, expectDims(weights, "the weights", count, rows, depth))
	}
	perByte, block := 8/c.Ints("bits")[index], c.Int("block_size")
	if depth%perByte != 0 || block > 0 && depth%block != 0 {
		return fmt.Errorf("a row of %d weights does not fill whole bytes and blocks", depth)
	}
	if err := expectDims(weights, "the weights", count, rows, depth/perByte); err != nil {
		return err
	}
	if block == 0 && scales.Rank() != 3 || block == depth && scales.Rank() == 2 {
		return cmp.Or(expectDims(scales, "the scales", count, rows), expectDims(zeros, "the zero points", count, blockCount(rows, perByte)))
	}
	blocks := depth / cmp.Or(block, depth)
	return cmp.Or(expectDims(scales, "the scales", count, rows, blocks), expectDims(zeros, "the zero points", count, rows, blockCount(blocks, perByte)))
}

func lowerGatedAdd(b *schema.Builder, n *ir.Node) []*ir.Value {
	gate := n.In[2]
	if weights := n.In[3]; weights != nil {
		gate = b.Add("Sigmoid", nil, b.Add("MatMul", nil, gate, weights))
	}
	return results(b.Add("Add", nil, n.In[0], b.Add("Mul", nil, n.In[1], gate)))
}
