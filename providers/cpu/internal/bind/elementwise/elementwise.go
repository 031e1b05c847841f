// Package elementwise binds casts, elementwise operators and chains of them to the pointwise engine.
package elementwise

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/pointwise"
	"github.com/ortgo/ortgo/tensor"
)

// seesRounding has the operators that jump, and so must read a half-precision value as it was rounded.
// The others compute in float32, where they join the fusions of the kernels around them.
var seesRounding = []string{
	"Cast", "BitCast", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsInf",
	"Floor", "Ceil", "Round", "Mod", "Sign", "Shrink", "ThresholdedRelu",
}

func init() {
	for op := range emitters {
		widening := bind.HalvesAsFloat32
		if slices.Contains(seesRounding, op) {
			widening = bind.Exact
		}
		bind.Register(op, widening, prepareOne)
	}
	bind.Register(schema.Internal+"Elementwise", bind.Exact, func(n *ir.Node) (backend.Binding, error) {
		return prepare(n, ir.Attr[[]ir.Step](n, "steps"))
	})
}

// prepareOne treats a node as a chain of one step.
func prepareOne(n *ir.Node) (backend.Binding, error) {
	step := ir.Step{Origin: n.Origin, Op: n.Op, Attrs: n.Attrs}
	for i, in := range n.In {
		if in == nil {
			i = ir.OmittedArg
		}
		step.Args = append(step.Args, i)
	}
	return prepare(n, []ir.Step{step})
}

func prepare(n *ir.Node, steps []ir.Step) (backend.Binding, error) {
	types, values := make([]tensor.DType, len(n.In)), make([]argument, len(n.In))
	for i, in := range n.In {
		types[i], values[i] = in.DType(), argument{Value: pointwise.Value(i), input: in}
	}
	b := pointwise.NewBuilder(types...)
	for _, step := range steps {
		emit, ok := emitters[step.Op]
		if !ok {
			return backend.Binding{}, fmt.Errorf("there is no elementwise kernel for %s", step.Origin)
		}
		e := emission{Builder: b, node: &ir.Node{Attrs: step.Attrs}, args: make([]argument, len(step.Args))}
		for i, arg := range step.Args {
			e.args[i].omitted = arg == ir.OmittedArg
			if !e.args[i].omitted {
				e.args[i] = values[arg]
			}
		}
		values = append(values, argument{Value: emit(e)})
	}
	program, err := b.Finish(values[len(values)-1].Value)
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
