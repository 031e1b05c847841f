package lower

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// ComputeType is the type in which a node's kernel wants values of the given type.
type ComputeType func(n *ir.Node, dtype tensor.DType) tensor.DType

// dataMovementOps follow their inputs into float32, so that a half-precision model stays wide between two kernels.
var dataMovementOps = []string{
	"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Slice", "Split",
	"Concat", "Gather", "Tile", "Shape", "Size",
}

// Widen puts casts around the nodes whose kernels compute in a wider type. A half-precision value
// that passes from one such node to the next is not rounded on the way.
func Widen(g *ir.Graph, computeType ComputeType) error {
	nodes := g.Nodes
	g.Nodes = nil
	w := widening{&schema.Builder{Graph: g}, map[widened]*ir.Value{}, map[*ir.Value]bool{}}
	for _, n := range nodes {
		for _, body := range n.Bodies() {
			if err := Widen(body, computeType); err != nil {
				return err
			}
		}
		typeFor := computeType
		if slices.Contains(dataMovementOps, n.Op) && w.narrowed[n.In[0]] && !slices.ContainsFunc(n.In, w.onlyNarrow) {
			typeFor = func(_ *ir.Node, dtype tensor.DType) tensor.DType {
				if isHalf(dtype) {
					return tensor.Float32
				}
				return dtype
			}
		}
		w.node(n, typeFor)
	}
	g.Sweep()
	return w.Err()
}

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

type widened struct {
	value *ir.Value
	to    tensor.DType
}

type widening struct {
	*schema.Builder
	wide     map[widened]*ir.Value
	narrowed map[*ir.Value]bool
}

func (w widening) onlyNarrow(v *ir.Value) bool { return isHalf(v.DType()) && !w.narrowed[v] }

func (w widening) node(n *ir.Node, computeType ComputeType) {
	w.For = n
	for i, in := range n.In {
		if to := computeType(n, in.DType()); to != in.DType() {
			key := widened{in, to}
			if wide := w.wide[key]; wide == nil || wide.Producer.Removed {
				w.wide[key] = w.Cast(in, to)
			}
			n.SetInput(i, w.wide[key])
		}
	}
	w.Graph.Nodes = append(w.Graph.Nodes, n)
	for i, out := range n.Out {
		to := computeType(n, out.DType())
		if to == out.DType() {
			continue
		}
		wide := ir.NewValue(out.Name, graph.Type{DType: to})
		wide.Producer, wide.Rank, n.Out[i], out.Producer = n, out.Rank, wide, nil
		n.WidenedFrom = out.DType()
		narrow := w.Cast(wide, out.DType())
		w.Replace(out, narrow)
		if isHalf(out.DType()) {
			w.wide[widened{narrow, to}], w.narrowed[narrow] = wide, to == tensor.Float32
		}
	}
}
