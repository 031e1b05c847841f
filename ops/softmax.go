package ops

import (
	"errors"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func init() {
	const sig = "T:float -> T"
	for _, op := range []string{"Softmax", "LogSoftmax", "Hardmax"} {
		// Before opset 13 they work on all the axes from the given one on, as if flattened.
		flat := schema.Internal + "Flat" + op
		schema.Register(
			schema.Def{Op: op, Since: 1, Sig: sig, Attrs: schema.Attrs{"axis": 1},
				Batch: &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Axis >= r.AxisAttr(1) }},
				Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
					if n.Int("axis") == -1 {
						return results(b.Add(op, n.Attrs, n.In...))
					}
					return results(b.Add(flat, n.Attrs, n.In...))
				}},
			schema.Def{Op: op, Since: 13, Batch: batchAlongAxis, Sig: sig, Attrs: schema.Attrs{"axis": -1}, Shape: alongAxisShape},
			schema.Def{Op: flat, Since: 1, Sig: sig, Attrs: schema.Attrs{"axis": 1}, Shape: alongAxisShape},
		)
	}
	loss := schema.Attrs{"reduction": schema.OneOf("mean", "sum", "none"), "ignore_index": schema.Optional[int64]()}
	schema.Register(
		schema.Def{Op: "NegativeLogLikelihoodLoss", Since: 12, Sig: "T:float index T? -> T", Attrs: loss, Shape: lossShape},
		schema.Def{Op: "SoftmaxCrossEntropyLoss", Since: 12, Sig: "T:float index T? -> T T?", Attrs: loss,
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				logarithms := b.Add("LogSoftmax", ir.Attrs{"axis": 1}, n.In[0])
				return results(b.Add("NegativeLogLikelihoodLoss", n.Attrs, logarithms, n.In[1], n.In[2]), logarithms)
			}},
	)
}

// alongAxisShape is likeInput for an operator with an axis.
func alongAxisShape(c *ir.Call) error {
	if _, err := dims.Axis(c.Int("axis"), c.In[0].Rank()); err != nil {
		return err
	}
	return likeInput(c)
}

func lossShape(c *ir.Call) error {
	scores, targets := c.In[0].Dims, c.In[1].Dims
	if len(scores) < 2 || len(targets) != len(scores)-1 || targets[0] != scores[0] || !slices.Equal(targets[1:], scores[2:]) {
		return errors.New("the targets must have the shape of the scores without their second axis")
	}
	if err := expectDims(c.In[2], "the weights", scores[1]); err != nil {
		return err
	}
	c.Out[0].SetDims()
	if c.Text("reduction") == "none" {
		c.Out[0].SetDims(targets...)
	}
	return nil
}
