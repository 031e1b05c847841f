package optimize

import (
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

const unknown = ir.UnknownRank

// highestRank is as far as ranks are followed: a few nodes could double one again and again.
const highestRank = 64

func opSet(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

var (
	keepsRank = opSet(`Abs AveragePool BatchNormalization Cast Ceil Clip Conv ConvInteger ConvTranspose Cos CumSum
		DequantizeLinear DynamicQuantizeLinear Elu Erf Exp Floor GatherElements Gelu Gemm GlobalAveragePool GlobalMaxPool
		GroupNormalization HardSigmoid HardSwish InstanceNormalization IsInf IsNaN LeakyRelu Log
		LogSoftmax MaxPool Mish Neg Not PRelu Pad QLinearConv QuantizeLinear Reciprocal Relu Resize
		Round ScatterElements ScatterND Sigmoid Sin Slice Softmax Softplus Split Sqrt Swish Tanh Tile TopK Trilu
		ortgo.FlatLogSoftmax ortgo.FlatSoftmax ortgo.MatrixTranspose ortgo.Rotary`)
	broadcasts = opSet(`Add And Concat Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow
		Sub Sum Where Xor`)
	fixedRanks = map[string]int{"Size": 0, "Shape": 1, "Range": 1, "Flatten": 2, "NonZero": 2}
)

// rankInference finds the ranks that hold for every input. Declared ranks count only for the model's
// inputs, which each run checks.
type rankInference struct {
	// lengths has the element counts of the small tensors that describe shapes.
	lengths map[*ir.Value]int
}

func inferRanks(g *ir.Graph) {
	r := rankInference{map[*ir.Value]int{}}
	for _, n := range g.Nodes {
		outs := n.Out[:min(len(n.Out), 1)]
		if n.Op == "Split" {
			outs = n.Out
		}
		for _, out := range outs {
			if out == nil {
				continue
			}
			if out.Rank == unknown {
				if rank := r.rank(n); rank >= 0 && rank <= highestRank {
					out.Rank = rank
				}
			}
			if length := r.lengthFrom(n); length >= 0 && length <= math.MaxInt32 {
				r.lengths[out] = length
			}
			out.Single = r.length(out) == 1
		}
		for _, body := range n.Bodies() {
			for back := 1; back <= n.Captures; back++ {
				body.Inputs[len(body.Inputs)-back].Rank = n.In[len(n.In)-back].Rank
			}
		}
	}
}

// known returns value if none of the others is unknown.
func known(value int, others ...int) int {
	if slices.Contains(others, unknown) {
		return unknown
	}
	return value
}

func (r rankInference) rank(n *ir.Node) int {
	if rank, ok := fixedRanks[n.Op]; ok {
		return rank
	}
	if n.Op == "Gemm" && takesMatrices(n) {
		return 2
	}
	if len(n.In) == 0 || n.In[0] == nil {
		return unknown
	}
	first := n.In[0].Rank
	switch {
	case n.Op == "Conv" && first == unknown:
		return n.In[1].Rank
	case keepsRank[n.Op]:
		return first
	case broadcasts[n.Op] || schema.Of(n).Elementwise:
		for _, in := range n.In {
			first = known(max(first, in.Rank), first, in.Rank)
		}
		return first
	case strings.HasPrefix(n.Op, "Reduce") && n.Flag("keepdims"):
		return first
	case strings.HasPrefix(n.Op, "Reduce"):
		if axes, _ := n.In[1].ConstInts(); len(axes) == 1 {
			return known(first-1, first)
		}
	}
	switch n.Op {
	case layerNormOp:
		for _, in := range n.In {
			if in != nil && n.Flag("stretches") {
				first = known(max(first, in.Rank), first, in.Rank)
			}
		}
		return first
	case "Transpose":
		if n.Has("perm") {
			return len(n.Ints("perm"))
		}
		return first
	case "MatMul", "MatMulInteger":
		if min(first, n.In[1].Rank) >= 2 {
			return max(first, n.In[1].Rank)
		}
	case "Reshape":
		return r.length(n.In[1])
	case "ConstantOfShape":
		return r.length(n.In[0])
	case "Expand":
		return known(max(first, r.length(n.In[1])), first, r.length(n.In[1]))
	case "Unsqueeze":
		return known(first+r.length(n.In[1]), first, r.length(n.In[1]))
	case "Squeeze":
		if axes := r.length(n.In[1]); axes > 0 {
			return known(first-axes, first)
		}
	case "Gather":
		return known(first+n.In[1].Rank-1, first, n.In[1].Rank)
	}
	return unknown
}

func (r rankInference) length(v *ir.Value) int {
	switch length, ok := r.lengths[v]; {
	case ok:
		return length
	case v.IsConst():
		return v.Const.Shape().Len()
	case v != nil && v.Rank == 0:
		return 1
	}
	return unknown
}

func (r rankInference) lengthFrom(n *ir.Node) int {
	switch n.Op {
	case schema.Internal + "ProductShape":
		return max(n.In[0].Rank, n.In[1].Rank)
	case "Shape":
		rank := n.In[0].Rank
		return known(max(dims.ClampAxis(n.Int("end"), rank)-dims.ClampAxis(n.Int("start"), rank), 0), rank)
	case "Cast", "Sqrt", "Reciprocal", "Reshape", "Squeeze", "Unsqueeze":
		return r.length(n.In[0])
	case "Gather":
		if n.In[0].Rank == 1 {
			return r.length(n.In[1])
		}
	case "ReduceProd":
		if n.In[0].Rank == 1 && !n.Flag("noop_with_empty_axes") {
			return 1
		}
	case "Slice":
		return r.sliceLength(n)
	case "Concat":
		total := 0
		for _, in := range n.In {
			total = known(total+r.length(in), total, r.length(in))
		}
		return total
	default:
		if broadcasts[n.Op] && n.Out[0].Rank == 1 {
			longest := 1
			for _, in := range n.In {
				if length := r.length(in); length != 1 {
					longest = known(length, longest)
				}
			}
			return longest
		}
	}
	return unknown
}

func (r rankInference) sliceLength(n *ir.Node) int {
	length := r.length(n.In[0])
	if len(n.In) < 5 || n.In[0].Rank != 1 || length == unknown {
		return unknown
	}
	starts, _ := n.In[1].ConstInts()
	ends, _ := n.In[2].ConstInts()
	if step, _ := n.In[4].Scalar(); len(starts) != 1 || len(ends) != 1 || n.In[4] != nil && step != 1 {
		return unknown
	}
	return max(dims.ClampAxis(ends[0], length)-dims.ClampAxis(starts[0], length), 0)
}
