// Package ops defines what each operator means in each opset: its attributes, its types and the
// shapes of its outputs. The arithmetic is in the providers.
//
// Import it only to write an operator in Go: fill in a [Custom], and pass it to session.WithOperators.
package ops

//go:generate go run ../internal/gen/opsdoc ../docs/reference/operators.md

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// likeInput is the shape rule of an operator whose outputs have the shape of its first input.
func likeInput(c *ir.Call) error {
	for _, out := range c.Out {
		if out != nil {
			out.SetDims(c.In[0].Dims...)
		}
	}
	return nil
}

// results is the value of a Lower function.
func results(values ...*ir.Value) []*ir.Value { return values }

// lowerToNewest is for an old version that the newest, with its defaults, still means.
func lowerToNewest(b *schema.Builder, n *ir.Node) []*ir.Value {
	return b.AddN(n.Op, n.Attrs, len(n.Out), n.In...)
}

// withAttribute applies a binary operator to x and one of the node's float attributes.
func withAttribute(b *schema.Builder, n *ir.Node, op string, x *ir.Value, attribute string) *ir.Value {
	return b.Add(op, nil, x, b.Scalar(x.DType(), float64(n.Float(attribute))))
}
