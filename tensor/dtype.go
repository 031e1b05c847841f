package tensor

import (
	"strconv"
	"unsafe"
)

// DType is an element type. Its values are those of ONNX's TensorProto.DataType.
type DType int32

// The element types. In memory, those narrower than a byte take a whole byte for each element.
const (
	Undefined DType = iota
	Float32
	Uint8
	Int8
	Uint16
	Int16
	Int32
	Int64
	String
	Bool
	Float16
	Float64
	Uint32
	Uint64
	Complex64
	Complex128
	BFloat16
	Float8E4M3FN
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
	Float6E2M3
	Float6E3M2
)

var dtypes = [...]struct {
	name string
	size int
}{
	Undefined: {"undefined", 0}, Bool: {"bool", 1}, String: {"string", int(unsafe.Sizeof(""))},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
	Int2: {"int2", 1}, Int4: {"int4", 1}, Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint2: {"uint2", 1}, Uint4: {"uint4", 1}, Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Complex64: {"complex64", 8}, Complex128: {"complex128", 16},
	Float8E4M3FN: {"float8e4m3fn", 1}, Float8E4M3FNUZ: {"float8e4m3fnuz", 1},
	Float8E5M2: {"float8e5m2", 1}, Float8E5M2FNUZ: {"float8e5m2fnuz", 1},
	Float8E8M0: {"float8e8m0", 1}, Float4E2M1: {"float4e2m1", 1},
	Float6E2M3: {"float6e2m3", 1}, Float6E3M2: {"float6e3m2", 1},
}

// Size is the number of bytes that one element takes in memory, or 0 for an unknown type.
func (d DType) Size() int {
	if uint(d) >= uint(len(dtypes)) {
		return 0
	}
	return dtypes[d].size
}

func (d DType) alignment() uintptr {
	if d == Complex64 {
		return unsafe.Alignof(complex64(0))
	}
	return min(uintptr(d.Size()), unsafe.Alignof(int64(0)))
}

// String returns the type's name, such as "float32".
func (d DType) String() string {
	if uint(d) >= uint(len(dtypes)) {
		return "element type " + strconv.Itoa(int(d))
	}
	return dtypes[d].name
}

// Element is a Go type that a tensor can hold. Tensors of the types narrower than 16 bits that Go
// lacks are reached through FromBytes and Tensor.Bytes.
type Element interface {
	float32 | float64 | F16 | BF16 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 |
		bool | string | complex64 | complex128
}

// DTypeOf returns the element type that T stands for.
func DTypeOf[T Element]() DType {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *F16:
		return Float16
	case *BF16:
		return BFloat16
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	case *bool:
		return Bool
	case *string:
		return String
	case *complex64:
		return Complex64
	default:
		return Complex128
	}
}
