// Package kernelarg helps to fill in the argument blocks of assembly kernels.
package kernelarg

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// OnStack hides a pointer from escape analysis, which assumes that a function value keeps its argument.
func OnStack[T any](p *T) *T { return (*T)(hide(unsafe.Pointer(p))) }

// Inlined, hide's result would stay an integer to the compiler, and go stale when the stack moves.
//
//go:noinline
//go:nosplit
func hide(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

var masks = [16]int32{-1, -1, -1, -1, -1, -1, -1, -1}

// Mask points to eight lanes of which the first few are set. For none it is nil.
func Mask(lanes int) *int32 {
	if lanes == 0 {
		return nil
	}
	return &masks[len(masks)/2-lanes]
}

// Bounds reports whether an activation only clamps, which kernels do in registers, and to what.
func Bounds(a vmath.Activation) (low, high float32, clamps bool) {
	switch a.Kind {
	case vmath.ActRelu:
		return 0, float32(math.Inf(1)), true
	case vmath.ActClip:
		return a.Alpha, a.Beta, true
	}
	return 0, 0, false
}

// Finish holds the last steps of a kernel: add a bias, add a residual, clamp.
// The generators in internal/gen/asm know its layout.
type Finish struct {
	Bias     *float32 // by channel
	Residual *float32 // laid out like the output
	Clamp    int
	Min, Max float32
}

// Activate makes the kernel apply an activation if it can, and returns what is left to apply.
func (f *Finish) Activate(a vmath.Activation) vmath.Activation {
	low, high, clamps := Bounds(a)
	if !clamps {
		return a
	}
	f.Clamp, f.Min, f.Max = 1, low, high
	return vmath.Activation{}
}

// Apply is what the assembly does, for the value of a channel at an offset in bytes into the output.
func (f *Finish) Apply(value float32, channel, offset int) float32 {
	if f.Bias != nil {
		value += *At(f.Bias, 4*channel)
	}
	if f.Residual != nil {
		value += *At(f.Residual, offset)
	}
	if f.Clamp != 0 && value < f.Min {
		value = f.Min
	}
	if f.Clamp != 0 && value > f.Max {
		value = f.Max
	}
	return value
}

// At moves a pointer by some bytes.
func At(p *float32, bytes int) *float32 { return (*float32)(unsafe.Add(unsafe.Pointer(p), bytes)) }

// Element points to an element of an optional slice.
func Element(optional []float32, i int) *float32 {
	if optional == nil {
		return nil
	}
	return &optional[i]
}
