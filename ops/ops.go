// Package ops defines what each operator means in each opset: its attributes, its types and the
// shapes of its outputs. The arithmetic is in the providers.
//
// Import it only to write an operator in Go: fill in a [Custom], and pass it to session.WithOperators.
package ops

//go:generate go run ../internal/gen/opsdoc ../docs/operators.md

import "github.com/ortgo/ortgo/internal/compiler/ir"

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
