// Package tensor holds the values that models take and return: tensors and views of them,
// sequences, maps and optionals. Every program that runs a model needs it: [Of] makes an input of a
// slice, and [Data] gives the elements of an output.
//
// Tensors wrap memory and never copy it unless asked to. To reuse one, write new values into the
// slice that it wraps. One in ordinary memory needs no [Tensor.Close].
package tensor

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/platform/machine"
)

// ErrMoved is the error for using a tensor that is nil, was never made, or has been moved or closed.
var ErrMoved = errors.New("tensor is nil or has been moved or closed")

var errNotDense = errors.New("tensor: the elements of this view are not in row-major order; Clone it first")

// Tensor is an n-dimensional array. It is used by pointer and must not be copied; see Move.
type Tensor struct {
	_ noCopy
	h header.Tensor
}

// Header returns the inside of a tensor, which ortgo's own packages read and rewrite in place.
// It is not for other programs: its result may change in any release.
func Header(t *Tensor) *header.Tensor { return &t.h }

// noCopy makes go vet report copies.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Of wraps a slice, in row-major order, without copying it. With no dimensions it makes a scalar.
func Of[T Element](data []T, dimensions ...int) (*Tensor, error) {
	return wrap(DTypeOf[T](), unsafe.Pointer(unsafe.SliceData(data)), len(data), dimensions)
}

// FromBytes wraps the memory of elements of any type but String, without copying it. It must be aligned
// as a slice of those elements would be.
func FromBytes(dtype DType, data []byte, dimensions ...int) (*Tensor, error) {
	return FromPointer(dtype, unsafe.Pointer(unsafe.SliceData(data)), len(data), dimensions...)
}

// FromPointer wraps memory that Go did not allocate, such as a mapped file or a C buffer, given its
// length in bytes. The memory must stay valid for as long as the tensor or a view of it is in use,
// which includes being bound to a Runner that still runs. It is never freed by this package.
func FromPointer(dtype DType, data unsafe.Pointer, bytes int, dimensions ...int) (*Tensor, error) {
	switch {
	case dtype == String || dtype.Size() == 0:
		return nil, fmt.Errorf("tensor: raw memory cannot hold %v", dtype)
	case bytes%dtype.Size() != 0:
		return nil, fmt.Errorf("tensor: %d bytes are not a whole number of %v elements", bytes, dtype)
	case data == nil && bytes != 0:
		return nil, errors.New("tensor: the pointer is nil")
	case bytes > 0 && uintptr(data)%dtype.alignment() != 0:
		return nil, fmt.Errorf("tensor: the memory of %v must be aligned to %d bytes", dtype, dtype.alignment())
	}
	return wrap(dtype, data, bytes/dtype.Size(), dimensions)
}

// New returns a tensor of zeros. A large one is aligned as the kernels like it best. One that is larger
// than the machine's memory is an error.
func New(dtype DType, dimensions ...int) (*Tensor, error) {
	count, err := dims.Check(dimensions)
	if err != nil {
		return nil, fmt.Errorf("tensor: %w", err)
	}
	if dtype.Size() == 0 {
		return nil, fmt.Errorf("tensor: cannot make a tensor of %v", dtype)
	}
	if bytes := int64(count * dtype.Size()); bytes > machine.Memory() {
		return nil, fmt.Errorf("tensor: %d bytes are needed, and the process can have %d", bytes, machine.Memory())
	}
	if dtype == String {
		return Of(make([]string, count), dimensions...)
	}
	return wrap(dtype, aligned.Alloc(count*dtype.Size()), count, dimensions)
}

func wrap(dtype DType, data unsafe.Pointer, length int, dimensions []int) (*Tensor, error) {
	count, err := dims.Check(dimensions)
	if err != nil {
		return nil, fmt.Errorf("tensor: %w", err)
	}
	if count != length {
		return nil, fmt.Errorf("tensor: shape %v needs %d elements, but the data has %d", slices.Clone(dimensions), count, length)
	}
	t := &Tensor{h: header.Tensor{Data: data, DType: int32(dtype)}}
	t.h.Shape.Set(dimensions)
	return t, nil
}

// Data returns the elements of a dense tensor on the host, without copying them.
func Data[T Element](v Value) ([]T, error) {
	t, ok := v.(*Tensor)
	if !ok {
		return nil, fmt.Errorf("tensor: the value is %T, not a tensor", v)
	}
	if err := t.checkReadable(); err != nil {
		return nil, err
	}
	if want := DTypeOf[T](); t.DType() != want {
		return nil, fmt.Errorf("tensor: the elements are %v, not %v", t.DType(), want)
	}
	return unsafe.Slice((*T)(t.h.Data), dims.Count(t.dims())), nil
}

// Bytes returns the memory of a dense tensor of any type but String, without copying it.
func (t *Tensor) Bytes() ([]byte, error) {
	if err := t.checkReadable(); err != nil {
		return nil, err
	}
	if t.DType() == String {
		return nil, errors.New("tensor: strings have no raw bytes; use Data[string]")
	}
	return unsafe.Slice((*byte)(t.h.Data), dims.Count(t.dims())*t.DType().Size()), nil
}

// DType is the type of the elements. It is Undefined once the tensor has been moved or closed.
func (t *Tensor) DType() DType {
	if t == nil || t.h.Block.Closed() {
		return Undefined
	}
	return DType(t.h.DType)
}

// Shape returns the dimensions.
func (t *Tensor) Shape() Shape {
	if t == nil {
		return Shape{}
	}
	return Shape{list: t.h.Shape}
}

// IsDense reports whether the elements follow one another in row-major order. Only views can be otherwise.
func (t *Tensor) IsDense() bool { return t.checkDense() == nil }

// Move hands the shape and the memory to a new tensor. Using the old one is then an ErrMoved.
func (t *Tensor) Move() *Tensor {
	if t == nil {
		return nil
	}
	moved := &Tensor{h: t.h}
	t.h.Block.Adopt()
	t.h = header.Tensor{}
	return moved
}

// String formats the type and shape, as in "float32[1 1000]".
func (t *Tensor) String() string {
	if t.check() != nil {
		return "moved tensor"
	}
	return t.DType().String() + t.Shape().String()
}

func (t *Tensor) dims() []int { return t.h.Shape.Dims() }

func (t *Tensor) check() error {
	if t.DType() == Undefined {
		return ErrMoved
	}
	return nil
}

func (t *Tensor) checkReadable() error {
	if err := t.checkHost(); err != nil {
		return err
	}
	return t.checkDense()
}

func (t *Tensor) checkDense() error {
	if t != nil && t.h.Strides != nil {
		return errNotDense
	}
	return t.check()
}
