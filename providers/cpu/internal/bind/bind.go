// Package bind is the table from operators to CPU kernels. Its subpackages fill it, one for each family.
package bind

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// Prepare does a node's work at load. It must copy whatever it keeps of a constant.
type Prepare func(n *ir.Node) (backend.Binding, error)

// Widening maps each element type to the one that a kernel computes it in.
type Widening func(tensor.DType) tensor.DType

// Exact is for kernels that take every type as it is.
func Exact(dtype tensor.DType) tensor.DType { return dtype }

// HalvesAsFloat32 is for kernels that leave float16 and bfloat16 to their float32 code.
func HalvesAsFloat32(dtype tensor.DType) tensor.DType {
	if dtype == tensor.Float16 || dtype == tensor.BFloat16 {
		return tensor.Float32
	}
	return dtype
}

// FloatsAsFloat64 is for rare operators that are written once, in float64.
func FloatsAsFloat64(dtype tensor.DType) tensor.DType {
	if HalvesAsFloat32(dtype) == tensor.Float32 {
		return tensor.Float64
	}
	return dtype
}

type entry struct {
	widen   Widening
	prepare Prepare
}

var table = map[string]entry{}

// Register gives an operator its kernel, for all its versions. It is for init functions.
func Register(op string, widen Widening, prepare Prepare) {
	if _, taken := table[op]; taken {
		panic("bind: " + op + " is registered twice")
	}
	table[op] = entry{widen, prepare}
}

// Func is a kernel with no state and no plan.
type Func func(c *backend.Call) error

// Plan does nothing.
func (Func) Plan(*backend.Call) error { return nil }

// Run calls the function.
func (f Func) Run(c *backend.Call) error { return f(c) }

// Simple binds a function that reads and writes row-major operands.
func Simple(run Func) Prepare {
	return func(*ir.Node) (backend.Binding, error) {
		return backend.Binding{New: func() backend.Kernel { return run }}, nil
	}
}

type kernelPointer[K any] interface {
	*K
	backend.Kernel
}

// Dense binds a kernel whose state starts as the zero K, and that reads row-major inputs.
func Dense[K any, P kernelPointer[K]](*ir.Node) (backend.Binding, error) {
	return backend.Binding{New: func() backend.Kernel { return P(new(K)) }}, nil
}

// Strided is Dense for a kernel that deals with layouts itself.
func Strided[K any, P kernelPointer[K]](*ir.Node) (backend.Binding, error) {
	return backend.Binding{New: func() backend.Kernel { return P(new(K)) }, Strided: true}, nil
}

// ByType picks a kernel by the element type of one input.
func ByType(input int, kernels map[tensor.DType]Prepare) Prepare {
	return func(n *ir.Node) (backend.Binding, error) {
		prepare, ok := kernels[n.In[input].DType()]
		if !ok {
			return backend.Binding{}, fmt.Errorf("there is no kernel for %v", n.In[input].DType())
		}
		return prepare(n)
	}
}

// Backend serves the table to the runtime.
type Backend struct{ Precision precision.Level }

// Name is "cpu".
func (Backend) Name() string { return "cpu" }

// Supports reports whether the operator is in the table.
func (Backend) Supports(n *ir.Node) bool { return table[n.Op].prepare != nil }

// ComputeType applies the operator's Widening.
func (Backend) ComputeType(n *ir.Node, dtype tensor.DType) tensor.DType {
	return table[n.Op].widen(dtype)
}

// Prepare calls the operator's Prepare.
func (b Backend) Prepare(n *ir.Node) (backend.Binding, error) {
	if b.Precision < precision.Float32 || b.Precision > precision.BF16 {
		return backend.Binding{}, fmt.Errorf("cpu.WithPrecision was given %d, which is no precision", b.Precision)
	}
	n.Precision = b.Precision
	return table[n.Op].prepare(n)
}

// Clear zeroes memory a piece at a time, so that a run can be cancelled meanwhile.
func Clear[T any](c *backend.Call, memory []T) {
	for piece := range slices.Chunk(memory, 1<<16) {
		c.Team.Poll()
		clear(piece)
	}
}
