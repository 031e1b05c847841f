package param

import (
	"math"
	"math/bits"

	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// Of returns the address of an operand's first element during Run, or 0 if it is omitted or empty.
func Of(o *ir.Operand) Pointer {
	if o == nil || o.Count() == 0 {
		return 0
	}
	if !o.Buffer.OnDevice {
		panic("cuda: a kernel was given the host's memory")
	}
	return Pointer(uintptr(o.Ptr()))
}

// Add moves a pointer by some bytes.
func (p Pointer) Add(bytes int) Pointer { return p + Pointer(bytes) }

// NarrowLimit is the largest count or offset that kernels take in 32 bits. It leaves room for the threads
// of a last block that lie past the end. Tests lower it.
var NarrowLimit = math.MaxInt32 - 1<<13

// NewDivider takes a positive divisor. The multiplication is exact for dividends below 2³¹.
func NewDivider(divisor int) Divider {
	d := Divider{Divisor: int64(divisor)}
	if int64(divisor) > math.MaxInt32 {
		d.Shift = 31
	} else if divisor > 1 {
		d.Shift = uint32(bits.Len(uint(divisor - 1)))
		d.Magic = uint32((1<<d.Shift-uint64(divisor))<<32/uint64(divisor) + 1)
	}
	return d
}

var activationKinds = map[string]ActivationKind{
	"": NoActivation, "Clip": ClipActivation, "LeakyRelu": LeakyReluActivation, "Sigmoid": SigmoidActivation,
	"Tanh": TanhActivation, "Gelu": GeluActivation, "GeluTanh": GeluTanhActivation, "Swish": SwishActivation,
	"HardSigmoid": HardSigmoidActivation, "HardSwish": HardSwishActivation,
	"Elu": EluActivation, "Softplus": SoftplusActivation, "Mish": MishActivation,
}

// ActivationOf returns what a fused node applies to its result, if kernels know that function.
func ActivationOf(n *ir.Node) (_ Activation, known bool) {
	a := ir.Attr[ir.Activation](n, "activation")
	if a.Op == "Relu" {
		return Activation{ClipActivation, 0, float32(math.Inf(1))}, true
	}
	kind, known := activationKinds[a.Op]
	return Activation{kind, a.Alpha, a.Beta}, known
}
