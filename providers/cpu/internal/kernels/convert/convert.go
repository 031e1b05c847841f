// Package convert turns runs of elements of one type into another, by the rules of ONNX's Cast.
//
// Where those leave a float that fits no integer undefined, the result is that of x86 on every
// platform: the float is truncated to an int32, or to an int64 for uint32 and the 64-bit types, NaN
// and overflow give that type's minimum, and higher bits are then discarded.
package convert

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/tensor"
)

// Func converts n contiguous elements. The two runs may be the very same if their elements have one
// size, and may not overlap otherwise. It cannot be preempted, so callers keep n under about 64 Ki.
type Func func(dst, src unsafe.Pointer, n int)

// Rules are the choices in a conversion to a float8 type. The zero value is Cast's default.
type Rules struct {
	Overflow bool // do not saturate
	Rounding minifloat.Rounding
}

type pair struct{ from, to tensor.DType }

type vectorFuncs struct{ cached, streaming Func }

var vectorTable = map[isa.Set]map[pair]vectorFuncs{isa.Portable: nil}

// Between returns the conversion between two types, from any but String and the complex ones.
func Between(from, to tensor.DType, rules Rules) (Func, error) {
	if f := isa.Pick(vectorTable)[pair{storage(from), to}].cached; f != nil {
		return f, nil
	}
	if f := portable(from, to, rules); f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("%v cannot be converted to %v", from, to)
}

// Streaming returns a conversion that writes past the cache, or nil if the types have none. Like
// strided.Stream, it needs no fence.
func Streaming(from, to tensor.DType) Func {
	return isa.Pick(vectorTable)[pair{storage(from), to}].streaming
}

// storage is the Go type in which an element can be read with its value.
func storage(t tensor.DType) tensor.DType {
	switch t {
	case tensor.Bool, tensor.Uint4, tensor.Uint2:
		return tensor.Uint8
	case tensor.Int4, tensor.Int2:
		return tensor.Int8
	}
	return t
}

func portable(from, to tensor.DType, rules Rules) Func {
	switch {
	case from == to && from != tensor.String && from.Size() > 0:
		return copyElements(from.Size())
	case to == tensor.String:
		return toText(from)
	case elements.FormatOf(from) != nil || elements.FormatOf(to) != nil:
		return throughFloat64(reader(from), writer(to, rules))
	}
	if source, ok := natives[storage(from)]; ok {
		return source.to(to)
	}
	return nil
}

func copyElements(size int) Func {
	return func(dst, src unsafe.Pointer, n int) {
		copy(unsafe.Slice((*byte)(dst), n*size), unsafe.Slice((*byte)(src), n*size))
	}
}

// IsSmallFloat reports whether a type is a float of fewer than 32 bits.
func IsSmallFloat(t tensor.DType) bool { return elements.FormatOf(t) != nil }

// PassesThroughFloat32 reports whether two conversions, by way of float32, give the result of one and are faster.
func PassesThroughFloat32(from, to tensor.DType) bool {
	common := func(t tensor.DType) bool {
		return t == tensor.Bool || t == tensor.Int8 || t == tensor.Uint8 || t == tensor.Int32 || t == tensor.Int64
	}
	if from == tensor.Float16 || from == tensor.BFloat16 {
		return common(to) || to == tensor.Float64
	}
	// The integers that float32 rounds overflow a float16 either way.
	return common(from) && to == tensor.Float16
}
