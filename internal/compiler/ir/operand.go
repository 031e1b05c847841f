package ir

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/strided"
	"github.com/ortgo/ortgo/tensor"
)

// Call is a node with the operands of one runner. Omitted operands are nil.
type Call struct {
	*Node
	In  []*Operand
	Out []*Operand
	// Temp is room for a shape rule's working, kept between calls so that rules need not allocate.
	Temp [3][]int
}

// Buffer is memory that operands share. Its address may change between any two runs.
type Buffer struct {
	Base unsafe.Pointer
	// OnDevice says that the memory is an accelerator's, which the host cannot read.
	OnDevice bool
	// Block is set if the memory is that of a tensor on a device or pinned.
	Block *header.Block
	// Owner is the runtime's own record of the buffer.
	Owner any
}

// Wrap makes the buffer stand for a tensor's memory.
func (b *Buffer) Wrap(t *tensor.Tensor) {
	h := tensor.Header(t)
	b.Base, b.OnDevice, b.Block = h.Data, h.Block.OnDevice(), h.Block
}

// Alias makes the buffer start at an operand's first element.
func (b *Buffer) Alias(o *Operand) {
	b.Base, b.OnDevice, b.Block = o.Ptr(), o.Buffer.OnDevice, o.Buffer.Block
}

// Operand is a value while a graph runs. Its layout is in its strides: Dims are always the logical ones.
type Operand struct {
	Buffer  *Buffer
	Offset  int // bytes from the buffer's base to the element whose indices are all zero
	Dims    []int
	Strides []int // in elements; may be zero or negative
	DType   tensor.DType
	// Object is the value of a sequence, map or optional. It owns its tensors, and is never changed.
	Object tensor.Value
}

// Ptr is the address of the first element. It is valid while the kernel runs.
func (o *Operand) Ptr() unsafe.Pointer { return unsafe.Add(o.Buffer.Base, o.Offset) }

// Rank is the number of dimensions.
func (o *Operand) Rank() int { return len(o.Dims) }

// Count is the number of elements.
func (o *Operand) Count() int { return dims.Count(o.Dims) }

// SetDims copies the dimensions in.
func (o *Operand) SetDims(dimensions ...int) { o.Dims = append(o.Dims[:0], dimensions...) }

// Packed reports whether the elements lie without gaps in the given order of axes; nil is row-major.
func (o *Operand) Packed(order []int) bool { return dims.Packed(o.Dims, o.Strides, order) }

// CopySize is the element size as package strided wants it.
func (o *Operand) CopySize() int {
	if o.DType == tensor.String {
		return strided.String
	}
	return o.DType.Size()
}

// Data returns the memory of a packed operand, or nil for an omitted one. T must have the element's size.
func Data[T any](o *Operand) []T {
	if o == nil {
		return nil
	}
	return unsafe.Slice((*T)(o.Ptr()), o.Count())
}

// At is the address of the element with a row-major index, whatever the layout.
func (o *Operand) At(index int) unsafe.Pointer {
	offset := 0
	for axis := len(o.Dims) - 1; axis > 0; axis-- {
		offset += index % o.Dims[axis] * o.Strides[axis]
		index /= o.Dims[axis]
	}
	if index > 0 {
		offset += index * o.Strides[0]
	}
	return unsafe.Add(o.Ptr(), offset*o.DType.Size())
}

// Int64 reads one element of any real type. It is for small operands such as shapes and axes.
func (o *Operand) Int64(index int) int64 {
	switch p := o.At(index); o.DType {
	case tensor.Int64, tensor.Uint64:
		return *(*int64)(p)
	default:
		return int64(read(o.DType, p))
	}
}

// Int is Int64 clamped to the range of an int.
func (o *Operand) Int(index int) int { return ClampInt(o.Int64(index)) }

// ClampInt converts to int without wrapping on a 32-bit platform.
func ClampInt(n int64) int { return int(min(max(n, math.MinInt), math.MaxInt)) }

// Ints reads all the elements into dst. An omitted operand has none.
func (o *Operand) Ints(dst []int) []int {
	dst = dst[:0]
	if o != nil {
		for i := range o.Count() {
			dst = append(dst, o.Int(i))
		}
	}
	return dst
}

// Float reads one element of any real type of 8 bits or more, except the float8 types.
func (o *Operand) Float(index int) float64 { return read(o.DType, o.At(index)) }

func read(dtype tensor.DType, p unsafe.Pointer) float64 {
	switch dtype {
	case tensor.Float32:
		return float64(*(*float32)(p))
	case tensor.Float64:
		return *(*float64)(p)
	case tensor.Float16:
		return float64((*tensor.F16)(p).Float32())
	case tensor.BFloat16:
		return float64((*tensor.BF16)(p).Float32())
	case tensor.Int8, tensor.Int4, tensor.Int2:
		return float64(*(*int8)(p))
	case tensor.Uint8, tensor.Uint4, tensor.Uint2, tensor.Bool:
		return float64(*(*uint8)(p))
	case tensor.Int16:
		return float64(*(*int16)(p))
	case tensor.Uint16:
		return float64(*(*uint16)(p))
	case tensor.Int32:
		return float64(*(*int32)(p))
	case tensor.Uint32:
		return float64(*(*uint32)(p))
	case tensor.Int64:
		return float64(*(*int64)(p))
	case tensor.Uint64:
		return float64(*(*uint64)(p))
	default:
		return math.NaN()
	}
}

// String formats the type and shape, as in "float32[1 3]".
func (o *Operand) String() string {
	switch {
	case o == nil:
		return "none"
	case o.DType == tensor.Undefined:
		return fmt.Sprintf("%T", o.Object)
	}
	return fmt.Sprintf("%v%v", o.DType, o.Dims)
}

// Wrap makes the operand, which has a buffer of its own, stand for a tensor's memory.
func (o *Operand) Wrap(t *tensor.Tensor) {
	h := tensor.Header(t)
	o.DType, o.Offset = t.DType(), 0
	o.Buffer.Wrap(t)
	o.SetDims(h.Shape.Dims()...)
	if h.Strides == nil {
		o.Strides = dims.Strides(o.Strides, o.Dims, nil)
	} else {
		o.Strides = append(o.Strides[:0], h.Strides...)
	}
}

// OperandOf returns an operand that stands for a tensor's memory.
func OperandOf(t *tensor.Tensor) *Operand {
	o := &Operand{Buffer: new(Buffer)}
	o.Wrap(t)
	return o
}

// AsTensor makes t a view of the operand, valid for as long as the operand's memory and strides are.
func (o *Operand) AsTensor(t *tensor.Tensor) *tensor.Tensor {
	h := tensor.Header(t)
	h.Data, h.Block, h.DType, h.Strides = o.Ptr(), o.Buffer.Block, int32(o.DType), nil
	h.Shape.Set(o.Dims)
	if !o.Packed(nil) {
		h.Strides = o.Strides
	}
	return t
}

// Clone returns a dense tensor with a copy of the elements, for an Object to own.
func (o *Operand) Clone() (*tensor.Tensor, error) { return o.AsTensor(new(tensor.Tensor)).Clone() }
