package bind

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

// Queue returns the queue of a kernel's call.
func Queue(c *backend.Call) *gpu.Queue { return c.Queue.(*gpu.Queue) }

// Scratch returns the memory that the kernel reserved, during Run.
func Scratch(c *backend.Call) param.Pointer { return param.Pointer(uintptr(c.Scratch())) }

// Address returns the address of an operand's first element during Run, or 0 if it is omitted or empty.
func Address(o *ir.Operand) param.Pointer {
	if o == nil || o.Count() == 0 {
		return 0
	}
	if !o.Buffer.OnDevice {
		panic("cuda: a kernel was given the host's memory")
	}
	return param.Pointer(uintptr(o.Ptr()))
}

// StrideFromEnd is an operand's stride on an axis that is counted from the last, or 0 if it is broadcast there.
func StrideFromEnd(o *ir.Operand, axis int) int {
	if o == nil || axis >= o.Rank() || o.Dims[o.Rank()-1-axis] == 1 {
		return 0
	}
	return o.Strides[o.Rank()-1-axis]
}

// OutOfRange explains a bad index, which belongs to one of some axes.
func OutOfRange[T int | int64](index int64, sizes ...T) error {
	if len(sizes) == 1 {
		return fmt.Errorf("index %d is out of range for an axis of size %d", index, sizes[0])
	}
	return fmt.Errorf("index %d is out of range for its axis, one of the sizes %v", index, sizes)
}
