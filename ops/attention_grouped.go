package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// The inputs of GroupQueryAttention.
const (
	gqaQuery = iota
	gqaKey
	gqaValue
	gqaPastKey
	gqaPastValue
	gqaLengths
	gqaTotal
	gqaCosines
	gqaSines
	gqaPositions
	gqaBias
	gqaSinks
	gqaKeyScale
	gqaValueScale
	gqaQueryNorm
	gqaKeyNorm
	gqaQueryLengths
)

func init() {
	flag, none, epsilon := schema.OneOf(0, 1), schema.OneOf("NONE"), schema.Optional[float32]()
	schema.Register(schema.Def{
		Op: "com.microsoft.GroupQueryAttention", Since: 1, Check: checkGroupQueryAttention, Lower: lowerGroupQueryAttention,
		Sig: "T:float T? T? T? T? int32 int32 T? T? int64? T? T? float? float? T? T? int32? -> T T? T? T?",
		Attrs: schema.Attrs{
			"num_heads": schema.Required[int](), "kv_num_heads": schema.Required[int](), "scale": 0.0, "softcap": 0.0,
			"causal": schema.OneOf(1, 0), "local_window_size": -1, "sliding_window_cache": flag,
			"do_rotary": flag, "rotary_interleaved": flag, "smooth_softmax": schema.OneOf(0, 1, -1), "qk_output": schema.OneOf(0, 1, 2),
			"qk_norm_epsilon": 1e-6, "q_norm_epsilon": epsilon, "k_norm_epsilon": epsilon,
			"k_quant_type": none, "v_quant_type": none, "kv_cache_bit_width": schema.OneOf(0),
		},
	})
}

func checkGroupQueryAttention(n *ir.Node) error {
	apart := func(a, b int) bool { return (n.In[a] == nil) != (n.In[b] == nil) }
	switch window := n.Int("local_window_size"); {
	case apart(gqaKey, gqaValue) || apart(gqaPastKey, gqaPastValue):
		return errors.New("keys and values must be given together")
	case apart(gqaQueryNorm, gqaKeyNorm):
		return errors.New("q_norm_weight and k_norm_weight must be given together")
	case n.Float("softcap") < 0:
		return errors.New("softcap must not be negative")
	case window == 0 || window < -1:
		return fmt.Errorf("local_window_size is %d, but must be positive or -1", window)
	case !n.Flag("causal") && (window > 0 || n.In[gqaQueryLengths] != nil):
		return errors.New("local_window_size and query_seqlens need causal attention")
	case n.Flag("qk_output") != (n.Out[3] != nil):
		return errors.New("qk_output and the output output_qk must be given together")
	case n.Flag("sliding_window_cache") && (window < 0 || n.In[gqaPastKey] == nil || n.Flag("qk_output")):
		return errors.New("sliding_window_cache needs local_window_size and a past, and does not go with qk_output")
	}
	return cmp.Or(checkHeadCounts(n), refuseInputs(n, gqaKeyScale, "k_scale", "v_scale"))
}

func lowerGroupQueryAttention(b *schema.Builder, n *ir.Node) []*ir.Value {
	a := groupedHeads(b, n)
	a.attrs["causal"], a.attrs["softcap"] = n.Int("causal"), n.Float("softcap")
	a.attrs["behind"] = min(max(n.Int("local_window_size"), 0), math.MaxInt/4)
	if a.sinks == nil && n.Int("smooth_softmax") == 1 {
		a.sinks = b.Scalar(a.q.DType(), 0)
	}
	at := findPlaces(b, n, a)
	a.lengths, a.offsets = at.lengths, at.offsets
	if n.Flag("do_rotary") {
		a.q, a.k = rotateGrouped(b, n, a, at)
	}
	var present [2]*ir.Value
	for i, v := range []**ir.Value{&a.k, &a.v} {
		past := n.In[gqaPastKey+i]
		if n.Flag("sliding_window_cache") {
			present[i] = b.Add(slideCache, nil, past, *v, at.held, at.dropped, at.counts)
			*v = b.Add(stageCache, nil, past, *v, at.held, present[i], at.counts)
		} else {
			*v = b.Add(extendCache, nil, past, *v, at.held, n.In[gqaTotal], at.counts)
			present[i] = *v
		}
	}
	if a.mask != nil && n.Flag("sliding_window_cache") {
		a.mask = residentColumns(b, a.mask, b.Add("Sub", nil, at.starts, at.offsets), tokenCount(b, a.k))
	}
	a.wantsScores = n.Flag("qk_output")
	if a.wantsScores {
		a.attrs["stage"], a.attrs["hidden"] = 1+n.Int("qk_output"), 0.0
	}
	y, scores := a.build(b, a.q.DType())
	if a.wantsScores {
		scores = b.Add("Slice", nil, scores, b.Ints(0), int64Vector(b, n.In[gqaTotal]), b.Ints(3))
	}
	return results(y, present[0], present[1], scores)
}

// groupedHeads splits the keys and values into heads, and normalises the heads of the queries and keys.
func groupedHeads(b *schema.Builder, n *ir.Node) attentionCall {
	heads, shared := n.Int("num_heads"), n.Int("kv_num_heads")
	a := attentionCall{q: n.In[gqaQuery], mask: n.In[gqaBias], sinks: n.In[gqaSinks], attrs: contribAttrs(n)}
	if n.In[gqaKey] == nil {
		parts := b.AddN("Split", ir.Attrs{"axis": 1}, 3, inHeads(b, a.q, heads+2*shared), b.Ints(heads, shared, shared))
		a.q, a.k, a.v = parts[0], parts[1], parts[2]
	} else {
		a.k, a.v = inHeads(b, n.In[gqaKey], shared), inHeads(b, n.In[gqaValue], shared)
	}
	normalize := func(v, weights *ir.Value, epsilon string) *ir.Value {
		if !n.Has(epsilon) {
			epsilon = "qk_norm_epsilon"
		}
		return b.Add(layerNorm, ir.Attrs{"rms": 1, "epsilon": n.Float(epsilon)}, v, weights)
	}
	if n.In[gqaQueryNorm] != nil {
		a.q = normalize(inHeads(b, a.q, heads), n.In[gqaQueryNorm], "q_norm_epsilon")
		a.k = normalize(a.k, n.In[gqaKeyNorm], "k_norm_epsilon")
	}
	return a
}

func findPlaces(b *schema.Builder, n *ir.Node, a attentionCall) places {
	var rows, columns *ir.Value
	if past := n.In[gqaPastKey]; past != nil {
		rows = tokenCount(b, past)
	}
	if a.mask != nil {
		columns = b.Add("Shape", ir.Attrs{"start": -1}, a.mask)
	}
	attrs := ir.Attrs{"window": n.Int("sliding_window_cache") * n.Int("local_window_size")}
	out := b.AddN(cachePlaces, attrs, 6, n.In[gqaLengths], n.In[gqaQueryLengths], n.In[gqaTotal],
		tokenCount(b, a.q), tokenCount(b, a.k), rows, columns, tokenCount(b, a.v))
	return places{out[0], out[1], out[2], out[3], out[4], out[5]}
}

func rotateGrouped(b *schema.Builder, n *ir.Node, a attentionCall, at places) (q, k *ir.Value) {
	queries, keys := at.starts, at.starts
	if given := n.In[gqaPositions]; given != nil {
		queries = given
		if n.In[gqaQueryLengths] == nil {
			// A first prompt counts on from the first position that it is given.
			tokens := tokenCount(b, a.q)
			first := b.Add("Gather", nil, int64Vector(b, given), b.Int(0))
			counted := b.Add("Unsqueeze", nil, b.Add("Add", nil, first, countTo(b, tokens)), b.Ints(0))
			queries = b.Add("Where", nil, b.Add("Equal", nil, tokens, int64Vector(b, n.In[gqaTotal])), counted, given)
		}
		keys = b.Add("Slice", nil, queries, b.Ints(0), tokenCount(b, a.k), b.Ints(1)) // a borrowed cache comes with none
	}
	rotate := func(v, positions *ir.Value, heads string) *ir.Value {
		attrs := ir.Attrs{"num_heads": n.Int(heads), "interleaved": n.Int("rotary_interleaved"), "rotary_embedding_dim": -1, "starts": 1}
		return b.Add(rotary, attrs, v, n.In[gqaCosines], n.In[gqaSines], positions)
	}
	return rotate(a.q, queries, "num_heads"), rotate(a.k, keys, "kv_num_heads")
}

// residentColumns takes the columns of a bias that belong to the rows of a cache, from each entry's first position on.
func residentColumns(b *schema.Builder, bias, first, rows *ir.Value) *ir.Value {
	first = b.Add("Reshape", nil, first, b.Ints(-1, 1, 1, 1))
	last := b.Add("Sub", nil, b.Add("Shape", ir.Attrs{"start": -1}, bias), b.Int(1))
	columns := b.Add("Min", nil, b.Add("Add", nil, first, countTo(b, rows)), last)
	lines := b.Add("Concat", ir.Attrs{"axis": 0}, b.Add("Shape", ir.Attrs{"end": -1}, bias), b.Ints(1))
	return b.Add("GatherElements", ir.Attrs{"axis": 3}, b.Add("Expand", nil, bias, b.Add("Shape", nil, first)), b.Add("Expand", nil, columns, lines))
}
