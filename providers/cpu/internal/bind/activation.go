package bind

import (
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

var activationKinds = map[string]vmath.Kind{
	"": vmath.ActNone, "Relu": vmath.ActRelu, "Clip": vmath.ActClip, "LeakyRelu": vmath.ActLeakyRelu, "Elu": vmath.ActElu,
	"Sigmoid": vmath.ActSigmoid, "HardSigmoid": vmath.ActHardSigmoid, "Tanh": vmath.ActTanh,
	"Swish": vmath.ActSwish, "HardSwish": vmath.ActHardSwish, "Gelu": vmath.ActGelu, "GeluTanh": vmath.ActGeluTanh,
	"Softplus": vmath.ActSoftplus, "Mish": vmath.ActMish,
}

// Activation returns the kernel for the activation of a fused node.
func Activation(a ir.Activation) vmath.Activation {
	kind, ok := activationKinds[a.Op]
	if !ok {
		panic("bind: no kernel for the activation " + a.Op) // only rewrites make one
	}
	return vmath.Activation{Kind: kind, Alpha: a.Alpha, Beta: a.Beta}
}
