package product

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
	"github.com/ortgo/ortgo/tensor"
)

// KeepPacked uploads what pack makes of a constant, once for all the nodes that have the same key.
func KeepPacked[K comparable](s *gpu.Session, v *ir.Value, key K, pack func(*ir.Operand) []byte) (param.Pointer, error) {
	type kept struct {
		at  unsafe.Pointer
		err error
	}
	form := ir.Memoize(v, key, func() kept {
		source := ir.OperandOf(v.Const)
		defer mapped.Release(bytesOf(source))
		at, err := s.Keep(pack(source))
		return kept{at, err}
	})
	return param.Pointer(uintptr(form.at)), form.err
}

// Bytes returns the memory of a slice.
func Bytes[T any](elements []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(elements[0])))
}

func bytesOf(o *ir.Operand) []byte { return unsafe.Slice((*byte)(o.Ptr()), o.Count()*o.DType.Size()) }

// packing is all that decides the packed form of a matrix, which has one row for each column of the product.
type packing struct{ transposed, half bool }

func (how packing) pack(w *ir.Operand) []byte {
	data := bytesOf(w)
	if w.DType == tensor.Float16 && !how.half {
		wide := make([]float32, w.Count())
		for i, x := range ir.Data[tensor.F16](w) {
			wide[i] = x.Float32()
		}
		data = Bytes(wide)
	}
	if how.transposed {
		return data
	}
	var transpose strided.Copy
	packed := make([]byte, len(data))
	transpose.Plan(nil, ElementSize(how.half), w.Dims, []int{1, w.Dims[0]}, w.Strides)
	transpose.Run(nil, unsafe.Pointer(&packed[0]), unsafe.Pointer(&data[0]))
	return packed
}
