package optimize

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

const lastRowOp = schema.Internal + "LastRow"

// KeepLastPosition cuts an output down to the last index of its axis before the last, and widens it to float32 if asked.
// The cut moves up through the nodes that treat rows apart, which in a decoder is all that follow the last attention.
func KeepLastPosition(g *ir.Graph, output int, widen bool) error {
	b, whole := &schema.Builder{Graph: g}, g.Outputs[output]
	b.For = whole.Producer
	last := whole
	if widen {
		last = asFloat32(b, last)
	}
	last = b.Add(lastRowOp, nil, last)
	if b.Err() != nil {
		return b.Err()
	}
	whole.Exports--
	last.Exports++
	g.Outputs[output] = last
	if declared := &g.Declared[output]; len(declared.Dims) >= 2 {
		declared.Dims = slices.Clone(declared.Dims)
		declared.Dims[len(declared.Dims)-2] = graph.Dim{Size: 1}
	}
	g.Sweep()

	cut := map[*ir.Node]bool{last.Producer: true}
	needsAllRows := func(v *ir.Value) bool {
		if v == nil {
			return false
		}
		for user, input := range v.Readers {
			if !cut[user] || !slices.Contains(rowInputs(user), input) {
				return true
			}
		}
		return v.Exports > 0
	}
	for _, n := range slices.Backward(g.Nodes) {
		cut[n] = cut[n] || rowInputs(n) != nil && !slices.ContainsFunc(n.Out, needsAllRows)
	}
	return schema.Rewrite(g, func(b *schema.Builder, n *ir.Node) {
		if !cut[n] || n == last.Producer {
			return
		}
		for _, i := range rowInputs(n) {
			if in := n.In[i]; in != nil && !cut[in.Producer] && (!in.IsConst() || len(in.ConstDims()) >= 2) {
				n.SetInput(i, b.Add(lastRowOp, nil, in))
			}
		}
	})
}

// asFloat32 undoes a narrowing, if that is where a value comes from.
func asFloat32(b *schema.Builder, v *ir.Value) *ir.Value {
	if cast := v.From("Cast"); cast != nil && cast.In[0].DType() == tensor.Float32 && isHalf(v) {
		return cast.In[0]
	}
	return b.Cast(v, tensor.Float32)
}

func isHalf(v *ir.Value) bool { return v.DType() == tensor.Float16 || v.DType() == tensor.BFloat16 }

// rowInputs lists the inputs whose rows, after broadcasting, each give one row of a node's outputs. It is nil if
// the node may mix rows.
func rowInputs(n *ir.Node) []int {
	all := make([]int, len(n.In))
	for i := range all {
		all[i] = i
	}
	switch n.Op {
	case lastRowOp, "Cast", "com.microsoft.MatMulNBits":
		return all[:1]
	case schema.Internal + "Elementwise":
		return all
	case layerNormOp:
		if !n.Has("axes") && overLastAxis(n) {
			return all
		}
	case "MatMul", fusedMatMul:
		if len(n.In[1].ConstDims()) == 2 && !n.Flag("transA") {
			return slices.Delete(all, 1, 2)
		}
	case "MatMulInteger", fusedMatMulInteger:
		zero := n.In[ir.IntegerDataZero]
		oneZero := zero == nil || zero.Single || zero.From("DynamicQuantizeLinear") != nil
		if len(n.In[1].ConstDims()) == 2 && oneZero && (n.Op == "MatMulInteger" || n.In[ir.IntegerAddend] == nil) {
			return all[:1]
		}
	default:
		if schema.Of(n).Elementwise {
			return all
		}
	}
	return nil
}
