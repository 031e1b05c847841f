package optimize

import (
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// activationOf reports whether a node is a function of its first input that an epilogue can apply.
func activationOf(n *ir.Node) (ir.Activation, bool) {
	a := ir.Activation{Op: n.Op, Alpha: n.Float("alpha"), Beta: n.Float("beta")}
	switch n.Op {
	case "Relu", "LeakyRelu", "Elu", "Sigmoid", "HardSigmoid", "Tanh", "Swish", "Softplus", "Mish":
	case "HardSwish":
		a.Alpha, a.Beta = 1.0/6, 0.5
	case "Gelu":
		if n.Text("approximate") == "tanh" {
			a.Op = "GeluTanh"
		}
	case "Clip":
		a.Alpha, a.Beta = clipBound(n.In[1], math.Inf(-1)), clipBound(n.In[2], math.Inf(1))
		return a, a.Alpha <= a.Beta
	default:
		return a, false
	}
	return a, true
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
