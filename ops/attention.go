package ops

import (
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const (
	// headAttention is what every attention operator becomes. Its inputs are:
	//
	//	Q, K, V  (batch, heads, tokens, size); Q may have its heads joined, as (batch, tokens, hidden)
	//	mask     added to the scores; keys beyond its width get no weight
	//	lengths  how many keys count, for each batch entry or for all
	//	offsets  the position of the first query among the keys, likewise
	//	sinks    for each head or for all, a score that takes weight but has no value
	//
	// A query sees no key after its position if "causal" is set.
	// Unless they are 0, "behind" and "ahead" hide the keys that are at least so far from its position.
	// A query that may see no key gives zeros. The second output is the scores at a "stage", which is
	// numbered as qk_matmul_output_mode is. Once masked, they show "hidden" for the keys that a query may not see.
	// With "whole_mask" a mask that does not cover every key is refused.
	headAttention = schema.Internal + "HeadAttention"
	// splitHeads views (batch, tokens, hidden) as (batch, heads, tokens, size), and leaves that form as it is.
	splitHeads = schema.Internal + "SplitHeads"
)

func init() {
	precision := schema.Optional[int]()
	attrs := schema.Attrs{
		"is_causal": schema.OneOf(0, 1), "q_num_heads": 0, "kv_num_heads": 0, "qk_matmul_output_mode": schema.OneOf(0, 1, 2, 3),
		"scale": schema.Optional[float32](), "softcap": 0.0, "softmax_precision": precision,
	}
	const inputs, outputs = "T:float T V:float num|bool? T? V?", " -> T T? V? T?"
	modifier := schema.Optional[*ir.Graph]()
	schema.Register(
		schema.Def{Op: "Attention", Since: 23, Sig: inputs + outputs, Attrs: attrs, Lower: lowerAttention},
		schema.Def{Op: "Attention", Since: 24, Sig: inputs + " int64?" + outputs, Attrs: attrs, Lower: lowerAttention},
		schema.Def{Op: "Attention", Since: 25, Batch: schema.FirstAxis, Sig: inputs + " int64?" + outputs, Lower: lowerAttention,
			Attrs: attrs.With(schema.Attrs{"left_window_size": -1, "right_window_size": -1})},
		schema.Def{Op: "ai.onnx.preview.FlexAttention", Since: 1, Sig: "T:float T T -> T", Lower: lowerFlexAttention,
			Attrs:      schema.Attrs{"scale": schema.Optional[float32](), "softmax_precision": precision, "score_mod": modifier, "prob_mod": modifier},
			BodyInputs: func(n *ir.Node, _ string) []graph.Type { return []graph.Type{{DType: flexScoreType(n)}} }},
		schema.Def{Op: headAttention, Since: 1, Sig: "T:float T T T? int64? int64? T? -> T T?", Shape: headAttentionShape,
			Attrs: schema.Attrs{"heads": 0, "joined": 0, "scale": schema.Optional[float32](), "softcap": 0.0, "causal": 0,
				"behind": 0, "ahead": 0, "stage": 0, "hidden": math.Inf(-1), "whole_mask": 0}},
		schema.Def{Op: splitHeads, Since: 1, Sig: "T:float -> T", View: true, Attrs: schema.Attrs{"heads": 0},
			Shape: func(c *ir.Call) error {
				shape, err := headDims(c.In[0], c.Int("heads"))
				c.Out[0].SetDims(shape[:]...)
				return err
			}},
	)
}

// headDims returns an operand's batch, heads, tokens and size. If heads is 0 it must have those four axes.
func headDims(o *ir.Operand, heads int) (shape [4]int, err error) {
	switch d := o.Dims; {
	case len(d) == 4 && (heads == 0 || heads == d[1]):
		return [4]int(d), nil
	case len(d) == 3 && heads > 0 && d[2]%heads == 0:
		return [4]int{d[0], heads, d[1], d[2] / heads}, nil
	case heads == 0:
		return shape, fmt.Errorf("shape %v must have four axes, unless the number of heads is given", d)
	default:
		return shape, fmt.Errorf("shape %v does not divide into %d heads", d, heads)
	}
}

func headAttentionShape(c *ir.Call) error {
	if err := headsShape(c); err != nil {
		return err
	}
	q, _ := headDims(c.In[0], c.Int("heads"))
	k := c.In[1].Dims
	if mask := c.In[3]; mask != nil {
		scores := [4]int{q[0], q[1], q[2], k[2]}
		if mask.Rank() > 0 && !c.Flag("whole_mask") {
			scores[3] = min(k[2], mask.Dims[mask.Rank()-1])
		}
		if !dims.BroadcastsTo(mask.Dims, scores[:]) {
			return fmt.Errorf("the mask does not broadcast to [%d %d %d %d]", q[0], q[1], q[2], k[2])
		}
	}
	return nil
}

// headsShape checks all but the mask.
func headsShape(c *ir.Call) error {
	q, errQ := headDims(c.In[0], c.Int("heads"))
	k, errK := headDims(c.In[1], 0)
	v, errV := headDims(c.In[2], 0)
	switch err := errors.Join(errQ, errK, errV); {
	case err != nil:
		return err
	case [3]int(k[:]) != [3]int(v[:]):
		return errors.New("the keys and the values differ in batch, heads or length")
	case q[0] != k[0] || q[3] != k[3]:
		return errors.New("the queries and the keys differ in batch or head size")
	case k[1] == 0 || q[1]%k[1] != 0:
		return fmt.Errorf("%d query heads cannot share %d key heads", q[1], k[1])
	}
	for i, want := range [3]int{q[0], q[0], q[1]} {
		if in := c.In[4+i]; in != nil && in.Count() != 1 && in.Count() != want {
			return fmt.Errorf("there are %d %s, but must be %d", in.Count(), [...]string{"key lengths", "offsets", "sinks"}[i], want)
		}
	}
	c.Out[0].SetDims(q[0], q[1], q[2], v[3])
	if c.In[0].Rank() == 3 || c.Flag("joined") {
		c.Out[0].SetDims(q[0], q[2], q[1]*v[3])
	}
	if c.Out[1] != nil {
		c.Out[1].SetDims(q[0], q[1], q[2], k[2])
	}
	return nil
}

// attentionCall gathers the inputs and attributes of a headAttention.
type attentionCall struct {
	q, k, v, mask, lengths, offsets, sinks *ir.Value
	attrs                                  ir.Attrs
	wantsScores                            bool
}

// build computes in the working type, and returns results in that of the queries.
func (a attentionCall) build(b *schema.Builder, working tensor.DType) (y, scores *ir.Value) {
	in := []*ir.Value{a.q, a.k, a.v, a.mask, a.lengths, a.offsets, a.sinks}
	for _, i := range []int{0, 1, 2, 3, 6} {
		if in[i] != nil {
			in[i] = b.Cast(in[i], working)
		}
	}
	if !a.wantsScores {
		return b.Cast(b.Add(headAttention, a.attrs, in...), a.q.DType()), nil
	}
	out := b.AddN(headAttention, a.attrs, 2, in...)
	return b.Cast(out[0], a.q.DType()), b.Cast(out[1], a.q.DType())
}

func inHeads(b *schema.Builder, v *ir.Value, heads int) *ir.Value {
	return b.Add(splitHeads, ir.Attrs{"heads": heads}, v)
}

// tokenCount is the length of the axis before the last, as a vector. That is the tokens' with heads split or joined.
func tokenCount(b *schema.Builder, v *ir.Value) *ir.Value {
	return b.Add("Shape", ir.Attrs{"start": -2, "end": -1}, v)
}

// appendTo puts past keys and values, if there are any, before the call's own.
func (a *attentionCall) appendTo(b *schema.Builder, pastKeys, pastValues *ir.Value) {
	if (pastKeys == nil) != (pastValues == nil) {
		b.Failf("past keys and past values must be given together")
	} else if pastKeys != nil {
		a.k = b.Add("Concat", ir.Attrs{"axis": 2}, pastKeys, a.k)
		a.v = b.Add("Concat", ir.Attrs{"axis": 2}, pastValues, a.v)
	}
}

// attentionType is the type to compute in. Halves are widened later, so only float64 is ever more precise.
func attentionType(b *schema.Builder, n *ir.Node) tensor.DType {
	precision := tensor.DType(n.Int("softmax_precision"))
	switch precision {
	case tensor.Undefined, tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64:
	default:
		b.Failf("softmax_precision is %v, but must be a floating-point type", precision)
	}
	switch q, v := n.In[0].DType(), n.In[2].DType(); {
	case precision == tensor.Float64 || q == tensor.Float64 || v == tensor.Float64:
		return tensor.Float64
	case q != v:
		return tensor.Float32
	default:
		return q
	}
}

func lowerAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	working, shared := attentionType(b, n), n.Int("kv_num_heads")
	a := attentionCall{q: n.In[0], k: inHeads(b, n.In[1], shared), v: inHeads(b, n.In[2], shared), mask: n.In[3], wantsScores: n.Out[3] != nil}
	a.attrs = ir.Attrs{"heads": n.Int("q_num_heads"), "scale": n.Attrs["scale"], "softcap": n.Float("softcap"),
		"causal": n.Int("is_causal"), "stage": n.Int("qk_matmul_output_mode")}
	a.appendTo(b, n.In[4], n.In[5])
	if n.Float("softcap") < 0 {
		return b.Failf("softcap must not be negative")
	}
	for _, side := range [][2]string{{"left_window_size", "behind"}, {"right_window_size", "ahead"}} {
		switch size := n.Int(side[0]); {
		case size < -1:
			return b.Failf("%s is %d, but must be at least -1", side[0], size)
		case n.Has(side[0]):
			a.attrs[side[1]] = min(size, math.MaxInt/4) + 1
		}
	}
	if len(n.In) > 6 {
		a.lengths = n.In[6]
	}
	switch {
	case a.lengths != nil && n.In[4] != nil:
		return b.Failf("nonpad_kv_seqlen cannot be used with past keys")
	case a.lengths != nil:
		a.offsets = b.Add("Sub", nil, a.lengths, tokenCount(b, a.q))
	case n.In[4] != nil:
		a.offsets = tokenCount(b, n.In[4])
	}
	if a.mask.DType() == tensor.Bool {
		a.mask = b.Add("Where", nil, a.mask, b.Scalar(working, 0), b.Scalar(working, math.Inf(-1)))
	}
	y, scores := a.build(b, working)
	return results(y, a.k, a.v, scores)
}

// flexScoreType is the type that the modifiers take. It is also asked for before the attributes are resolved.
func flexScoreType(n *ir.Node) tensor.DType {
	if precision := n.Int("softmax_precision") + int(ir.Attr[int64](n, "softmax_precision")); precision != 0 {
		return tensor.DType(precision)
	}
	if len(n.In) > 0 && n.In[0].DType() == tensor.Float64 {
		return tensor.Float64
	}
	return tensor.Float32
}

func lowerFlexAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	a := attentionCall{q: n.In[0], k: n.In[1], v: n.In[2], attrs: ir.Attrs{"scale": n.Attrs["scale"]}}
	working, scoreType := attentionType(b, n), flexScoreType(n)
	if n.Bodies() == nil {
		y, _ := a.build(b, working)
		return results(y)
	}
	modify := func(name string, v *ir.Value) *ir.Value {
		body := n.Body(name)
		switch {
		case body == nil:
			return v
		case len(body.Inputs) == n.Captures || len(body.Outputs) != 1 || body.Inputs[0].DType() != scoreType || body.Outputs[0].DType() != scoreType:
			b.Failf("%s must take one tensor of %v and return one", name, scoreType)
			return v
		}
		return b.Inline(n, body, v)[0]
	}
	if working != tensor.Float64 {
		working = tensor.Float32
	}
	a.q, a.wantsScores = b.Cast(a.q, working), true
	_, scores := a.build(b, working)
	weights := modify("prob_mod", b.Add("Softmax", nil, modify("score_mod", b.Cast(scores, scoreType))))

	// The query heads of a group are multiplied as one tall matrix.
	sizes := func(v *ir.Value, start, end int) *ir.Value {
		return b.Add("Shape", ir.Attrs{"start": start, "end": end}, v)
	}
	reshape := func(v *ir.Value, parts ...*ir.Value) *ir.Value {
		return b.Add("Reshape", ir.Attrs{"allowzero": 1}, v, b.Add("Concat", ir.Attrs{"axis": 0}, parts...))
	}
	rows := b.Add("Mul", nil, b.Add("Div", nil, sizes(a.q, 1, 2), sizes(a.v, 1, 2)), sizes(a.q, 2, 3))
	y := b.Add("MatMul", nil, reshape(b.Cast(weights, working), sizes(a.v, 0, 2), rows, sizes(a.v, 2, 3)), b.Cast(a.v, working))
	return results(b.Cast(reshape(y, sizes(a.q, 0, 3), sizes(a.v, 3, 4)), n.In[0].DType()))
}
