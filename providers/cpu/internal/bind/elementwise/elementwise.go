// Package elementwise binds casts, elementwise operators and chains of them to the pointwise engine.
package elementwise

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/opspec/formula"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/pointwise"
)

// seesRounding has the operators that jump, and so must read a half-precision value as it was rounded.
// The others compute in float32, where they join the fusions of the kernels around them.
var seesRounding = []string{
	"Cast", "BitCast", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsInf",
	"Floor", "Ceil", "Round", "Mod", "Sign", "Shrink", "ThresholdedRelu",
}

func init() {
	for op := range formula.Operators() {
		widening := bind.HalvesAsFloat32
		if slices.Contains(seesRounding, op) {
			widening = bind.Exact
		}
		bind.Register(op, widening, prepare)
	}
	bind.Register(formula.Chain, bind.Exact, prepare)
}

func prepare(n *ir.Node) (backend.Binding, error) {
	program, err := compile(n)
	if err != nil {
		return backend.Binding{}, err
	}
	inputs := len(n.In)
	return backend.Binding{Strided: true, New: func() backend.Kernel {
		return &kernel{engine: program.NewKernel(), strides: make([][]int, inputs), src: make([]unsafe.Pointer, inputs)}
	}}, nil
}

type kernel struct {
	engine  *pointwise.Kernel
	strides [][]int
	src     []unsafe.Pointer
	order   []int
}

func (k *kernel) Plan(c *backend.Call) error {
	out := c.Out[0]
	main, mainCount := 0, 0
	for i, in := range c.In {
		if in == nil || in.Rank() > out.Rank() { // a bound of Clip may be [1] where the rest is a scalar
			k.strides[i] = dims.BroadcastStrides(k.strides[i], nil, nil, out.Rank())
			continue
		}
		k.strides[i] = dims.BroadcastStrides(k.strides[i], in.Dims, in.Strides, out.Rank())
		if count := dims.Distinct(out.Dims, k.strides[i]); count > mainCount {
			main, mainCount = i, count
		}
	}
	if mainCount > 1 {
		order := c.PreferredOrder(0)
		if order == nil {
			k.order = dims.Order(k.order, out.Dims, k.strides[main])
			order = k.order
		}
		c.Arrange(0, order)
		for i, in := range c.In {
			if in != nil && in.DType.Size() == out.DType.Size() && dims.Distinct(out.Dims, k.strides[i]) == out.Count() {
				c.InPlace(0, i)
			}
		}
	}
	k.engine.Plan(c.Team, out.Dims, out.Strides, k.strides)
	c.ReserveScratch(k.engine.Scratch())
	return nil
}

func (k *kernel) Run(c *backend.Call) error {
	for i, in := range c.In {
		if in != nil {
			k.src[i] = in.Ptr()
		}
	}
	return k.engine.Run(c.Out[0].Ptr(), k.src, c.Scratch())
}
