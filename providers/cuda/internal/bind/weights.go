package bind

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/tensor"
)

// UploadPacked uploads what pack makes of a constant, once for all the nodes that have the same key.
func UploadPacked[K comparable](s *gpu.Session, v *ir.Value, key K, pack func(*ir.Operand) []byte) (param.Pointer, error) {
	type kept struct {
		at  unsafe.Pointer
		err error
	}
	form := ir.Memoize(v, key, func() kept {
		source := ir.OperandOf(v.Const)
		defer mapped.Release(BytesOf(source))
		at, err := s.Keep(pack(source))
		return kept{at, err}
	})
	return param.Pointer(uintptr(form.at)), form.err
}

// Bytes returns the memory of a slice.
func Bytes[T any](elements []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(elements[0])))
}

// BytesOf returns the memory of a dense operand on the host.
func BytesOf(o *ir.Operand) []byte { return unsafe.Slice((*byte)(o.Ptr()), o.Count()*o.DType.Size()) }

// Floats returns a copy of dense float32 or float16 weights, as float32.
func Floats(w *ir.Operand) []float32 {
	if w.DType == tensor.Float32 {
		return slices.Clone(ir.Data[float32](w))
	}
	wide := make([]float32, w.Count())
	for i, x := range ir.Data[tensor.F16](w) {
		wide[i] = x.Float32()
	}
	return wide
}

// Narrowed rounds values to float16.
func Narrowed(values []float32) []tensor.F16 {
	halves := make([]tensor.F16, len(values))
	for i, x := range values {
		halves[i] = tensor.NewF16(x)
	}
	return halves
}
