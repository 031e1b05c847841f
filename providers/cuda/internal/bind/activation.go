package bind

import (
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var activationKinds = map[string]param.ActivationKind{
	"": param.NoActivation, "Clip": param.ClipActivation, "LeakyRelu": param.LeakyReluActivation, "Sigmoid": param.SigmoidActivation,
	"Tanh": param.TanhActivation, "Gelu": param.GeluActivation, "GeluTanh": param.GeluTanhActivation, "Swish": param.SwishActivation,
	"HardSigmoid": param.HardSigmoidActivation, "HardSwish": param.HardSwishActivation,
	"Elu": param.EluActivation, "Softplus": param.SoftplusActivation, "Mish": param.MishActivation,
}

// Activation returns what a fused node applies to its result, if kernels know that function.
func Activation(n *ir.Node) (_ param.Activation, known bool) {
	return Function(ir.Attr[ir.Activation](n, "activation"))
}

// Function returns the kernels' form of an activation, if they know it.
func Function(a ir.Activation) (_ param.Activation, known bool) {
	if a.Op == "Relu" {
		return param.Activation{Kind: param.ClipActivation, Beta: float32(math.Inf(1))}, true
	}
	kind, known := activationKinds[a.Op]
	return param.Activation{Kind: kind, Alpha: a.Alpha, Beta: a.Beta}, known
}
