package optimize

import (
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/formula"
)

// activationOf reports whether a node is a function of its first input that an epilogue can apply.
func activationOf(n *ir.Node) (ir.Activation, bool) {
	if n.Op != "Clip" {
		return formula.Activation(n)
	}
	a := ir.Activation{Op: n.Op, Alpha: clipBound(n.In[1], math.Inf(-1)), Beta: clipBound(n.In[2], math.Inf(1))}
	return a, a.Alpha <= a.Beta
}

// clipBound is NaN for a bound that is not known at load.
func clipBound(bound *ir.Value, omitted float64) float32 {
	if bound == nil {
		return float32(omitted)
	}
	if value, ok := bound.Scalar(); ok {
		return float32(value)
	}
	return float32(math.NaN())
}
