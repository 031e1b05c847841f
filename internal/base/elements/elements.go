// Package elements reads and writes single elements of tensors of any type. It is for files and
// reports, and too slow for kernels.
package elements

import (
	"encoding/binary"
	"math"

	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/tensor"
)

// Class groups the element types by what their values are.
type Class int

// The classes.
const (
	Float Class = iota
	Signed
	Unsigned
	Bool
	String
	Complex
)

var smallFloats = map[tensor.DType]*minifloat.Format{
	tensor.Float16: minifloat.Float16, tensor.BFloat16: minifloat.BFloat16,
	tensor.Float8E4M3FN: minifloat.E4M3FN, tensor.Float8E4M3FNUZ: minifloat.E4M3FNUZ,
	tensor.Float8E5M2: minifloat.E5M2, tensor.Float8E5M2FNUZ: minifloat.E5M2FNUZ,
	tensor.Float8E8M0: minifloat.E8M0, tensor.Float4E2M1: minifloat.E2M1,
	tensor.Float6E2M3: minifloat.E2M3, tensor.Float6E3M2: minifloat.E3M2,
}

// FormatOf returns the format of a float of fewer than 32 bits, and nil for any other type.
func FormatOf(dtype tensor.DType) *minifloat.Format { return smallFloats[dtype] }

// Width is the number of bits that an element takes in a file.
func Width(dtype tensor.DType) int {
	switch dtype {
	case tensor.Int2, tensor.Uint2:
		return 2
	case tensor.Int4, tensor.Uint4, tensor.Float4E2M1:
		return 4
	case tensor.Float6E2M3, tensor.Float6E3M2:
		return 6
	}
	return 8 * dtype.Size()
}

// Named returns the element type whose String is name, or Undefined.
func Named(name string) tensor.DType {
	for dtype := tensor.Float32; dtype.Size() > 0; dtype++ {
		if dtype.String() == name {
			return dtype
		}
	}
	return tensor.Undefined
}

// ClassOf returns the class of an element type.
func ClassOf(dtype tensor.DType) Class {
	switch dtype {
	case tensor.Int2, tensor.Int4, tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64:
		return Signed
	case tensor.Uint2, tensor.Uint4, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64:
		return Unsigned
	case tensor.Bool:
		return Bool
	case tensor.String:
		return String
	case tensor.Complex64, tensor.Complex128:
		return Complex
	}
	return Float
}

// List is the elements of a tensor in row-major order. A complex number counts as two floats.
type List struct {
	Class   Class
	Len     int
	Strings []string // for the class String
	Bytes   []byte   // for all others

	dtype tensor.DType
	size  int
	small *minifloat.Format
}

// Of lists a tensor's elements. It shares the memory of a dense tensor, and copies any other.
func Of(t *tensor.Tensor) (l *List, err error) {
	if !t.IsDense() {
		t, err = t.Clone()
		if err != nil {
			return nil, err
		}
	}
	l = &List{Class: ClassOf(t.DType()), Len: t.Shape().Len(), dtype: t.DType(), size: t.DType().Size(), small: smallFloats[t.DType()]}
	switch l.Class {
	case String:
		l.Strings, err = tensor.Data[string](t)
		return l, err
	case Complex:
		l.Len, l.size = 2*l.Len, l.size/2
	}
	l.Bytes, err = t.Bytes()
	return l, err
}

// Bits returns a number as it is in memory.
func (l *List) Bits(i int) uint64 {
	var word [8]byte
	copy(word[:l.size], l.Bytes[i*l.size:])
	return binary.LittleEndian.Uint64(word[:])
}

// Int returns an element of the class Signed.
func (l *List) Int(i int) int64 {
	spare := 64 - 8*l.size
	return int64(l.Bits(i)) << spare >> spare
}

// Float returns the nearest float64 to a number.
func (l *List) Float(i int) float64 {
	switch {
	case l.Class == Signed:
		return float64(l.Int(i))
	case l.Class == Unsigned || l.Class == Bool:
		return float64(l.Bits(i))
	case l.small != nil:
		return l.small.Float64(uint16(l.Bits(i)))
	case l.size == 4:
		return float64(math.Float32frombits(uint32(l.Bits(i))))
	}
	return math.Float64frombits(l.Bits(i))
}

// At returns an element exactly, as an int64, uint64, bool, string, float32 or float64.
func (l *List) At(i int) any {
	switch {
	case l.Class == Signed:
		return l.Int(i)
	case l.Class == Unsigned:
		return l.Bits(i)
	case l.Class == Bool:
		return l.Bits(i) != 0
	case l.Class == String:
		return l.Strings[i]
	case l.size < 8:
		return float32(l.Float(i))
	}
	return l.Float(i)
}

// Set stores a number. For a type that is not floating-point, it must be whole and in range.
func (l *List) Set(i int, x float64) {
	bits := math.Float64bits(x)
	switch {
	case l.Class != Float && l.Class != Complex:
		bits = uint64(int64(x))
	case l.small != nil:
		bits = uint64(l.small.FromFloat64(x, true))
	case l.size == 4:
		bits = uint64(math.Float32bits(float32(x)))
	}
	l.setBits(i, bits)
}

// Index returns the position along each axis of the ith element of a shape.
func Index(i int, shape []int) []int {
	index := make([]int, len(shape))
	for axis := len(shape) - 1; axis >= 0; axis-- {
		index[axis], i = i%shape[axis], i/shape[axis]
	}
	return index
}
