// Package formula says how each elementwise operator is made of primitive operations. A provider implements
// Target, and so gets every operator and every chain of them.
package formula

import (
	"fmt"
	"iter"
	"maps"

	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/tensor"
)

// Chain is the operator that stands for several elementwise ones.
const Chain = schema.Internal + "Elementwise"

// Value is an input of the node, by its index, or a result that the target has numbered after those.
type Value = primitive.Value

const omitted Value = ir.OmittedArg

// CastRules are the attributes of Cast that matter to floats of 8 bits or fewer.
type CastRules struct {
	Overflow bool // instead of saturating
	Rounding minifloat.Rounding
}

// Target builds a provider's program. It keeps track itself of what it cannot compute.
//
// Floats narrower than float32 are computed in float32. Only Cast must round to them: the other methods
// may leave such a result in float32.
type Target interface {
	Type(x Value) tensor.DType
	// Known returns the value of an input that is a constant of one element.
	Known(x Value) (float64, bool)
	// Constant is a number in the type of another value, which is widened.
	Constant(number float64, like Value) Value
	Apply(op primitive.Op, args ...Value) Value
	Activate(f ir.Activation, x Value) Value
	Select(condition, yes, no Value) Value
	// Widen takes a float narrower than float32 to float32, and leaves any other value alone.
	Widen(x Value) Value
	// Narrow takes a result that was computed in a wider type back to the operator's own.
	Narrow(x Value, to tensor.DType) Value
	Cast(x Value, to tensor.DType, rules CastRules) Value
	BitCast(x Value, to tensor.DType) Value
}

// Operators lists those that have a formula.
func Operators() iter.Seq[string] { return maps.Keys(formulas) }

// Build gives the target the operations of an elementwise node or a Chain, and returns the result.
func Build(t Target, n *ir.Node) (Value, error) {
	values := make([]Value, len(n.In))
	for i := range values {
		values[i] = Value(i)
	}
	for _, s := range stepsOf(n) {
		f, ok := formulas[s.Op]
		if !ok {
			return omitted, fmt.Errorf("there is no elementwise formula for %s", s.Origin)
		}
		c := call{Target: t, node: &ir.Node{Op: s.Op, Attrs: s.Attrs}, in: make([]Value, len(s.Args))}
		for i, arg := range s.Args {
			c.in[i] = omitted
			if arg != ir.OmittedArg {
				c.in[i] = values[arg]
			}
		}
		values = append(values, f(c))
	}
	return values[len(values)-1], nil
}

// stepsOf treats a single operator as a chain of one step.
func stepsOf(n *ir.Node) []ir.Step {
	if n.Op == Chain {
		return ir.Attr[[]ir.Step](n, "steps")
	}
	step := ir.Step{Origin: n.Origin, Op: n.Op, Attrs: n.Attrs}
	for i, in := range n.In {
		if in == nil {
			i = ir.OmittedArg
		}
		step.Args = append(step.Args, i)
	}
	return []ir.Step{step}
}

// call is one operator that is being built.
type call struct {
	Target
	node *ir.Node // has only the operator and its attributes
	in   []Value
}

func (c call) float(name string) float64 { return float64(c.node.Float(name)) }

// with applies an operation whose second operand is a number.
func (c call) with(op primitive.Op, x Value, number float64) Value {
	return c.Apply(op, x, c.Constant(number, x))
}

func (c call) as(x Value, to tensor.DType) Value { return c.Cast(x, to, CastRules{}) }

// likeFirst takes a result back to the type of the first input.
func (c call) likeFirst(result Value) Value { return c.Narrow(result, c.Type(c.in[0])) }

// isFloat takes a widened value.
func (c call) isFloat(x Value) bool {
	return c.Type(x) == tensor.Float32 || c.Type(x) == tensor.Float64
}

// floating widens a float, and takes an integer to float64.
func (c call) floating(x Value) Value {
	x = c.Widen(x)
	if c.isFloat(x) {
		return x
	}
	return c.as(x, tensor.Float64)
}

func (c call) known(x Value) (float64, bool) {
	if x == omitted {
		return 0, false
	}
	return c.Known(x)
}
