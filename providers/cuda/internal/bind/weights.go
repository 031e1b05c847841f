package bind

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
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

// Floats returns a copy of dense weights of float32 or of 16 bits, as float32.
func Floats(w *ir.Operand) []float32 {
	switch w.DType {
	case tensor.Float16:
		return converted(ir.Data[tensor.F16](w), tensor.F16.Float32)
	case tensor.BFloat16:
		return converted(ir.Data[tensor.BF16](w), tensor.BF16.Float32)
	}
	return slices.Clone(ir.Data[float32](w))
}

// Rounded returns the memory of values in a type of 32 or 16 bits.
func Rounded(values []float32, to tensor.DType) []byte {
	switch to {
	case tensor.Float16:
		return Bytes(converted(values, tensor.NewF16))
	case tensor.BFloat16:
		return Bytes(converted(values, tensor.NewBF16))
	}
	return Bytes(values)
}

// Narrowed returns a float32 constant in a type of 16 bits.
func Narrowed(v *ir.Value, to tensor.DType) *ir.Value {
	if to == tensor.BFloat16 {
		return schema.Const(converted(ir.ConstData[float32](v), tensor.NewBF16), v.ConstDims()...)
	}
	return schema.Const(converted(ir.ConstData[float32](v), tensor.NewF16), v.ConstDims()...)
}

func converted[From, To any](values []From, convert func(From) To) []To {
	results := make([]To, len(values))
	for i, x := range values {
		results[i] = convert(x)
	}
	return results
}
