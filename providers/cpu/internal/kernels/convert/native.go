package convert

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/tensor"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

type number interface{ integer | float }

// native is a type that Go can compute with, as the source of conversions.
type native struct {
	to   func(tensor.DType) Func
	read func(src unsafe.Pointer, i int) float64
}

var natives = map[tensor.DType]native{
	tensor.Int8:    {fromInteger[int8], read[int8]},
	tensor.Int16:   {fromInteger[int16], read[int16]},
	tensor.Int32:   {fromInteger[int32], read[int32]},
	tensor.Int64:   {fromInteger[int64], readWide[int64]},
	tensor.Uint8:   {fromInteger[uint8], read[uint8]},
	tensor.Uint16:  {fromInteger[uint16], read[uint16]},
	tensor.Uint32:  {fromInteger[uint32], read[uint32]},
	tensor.Uint64:  {fromInteger[uint64], readWide[uint64]},
	tensor.Float32: {fromFloat[float32], read[float32]},
	tensor.Float64: {fromFloat[float64], read[float64]},
}

func fromInteger[S integer](to tensor.DType) Func {
	switch storage(to) {
	case tensor.Int8, tensor.Uint8:
		return toByte[S](to, plain[uint8, S])
	case tensor.Int16, tensor.Uint16:
		return plain[uint16, S]
	case tensor.Int32, tensor.Uint32:
		return plain[uint32, S]
	case tensor.Int64, tensor.Uint64:
		return plain[uint64, S]
	}
	return toFloat[S](to)
}

func fromFloat[S float](to tensor.DType) Func {
	switch storage(to) {
	case tensor.Int8, tensor.Uint8:
		return toByte[S](to, truncate[uint8, int32, S])
	case tensor.Int16, tensor.Uint16:
		return truncate[uint16, int32, S]
	case tensor.Int32:
		return truncate[int32, int32, S]
	case tensor.Uint32:
		return truncate[uint32, int64, S]
	case tensor.Int64:
		return truncate[int64, int64, S]
	case tensor.Uint64:
		return truncateToUint64[S]
	}
	return toFloat[S](to)
}

func toFloat[S number](to tensor.DType) Func {
	switch to {
	case tensor.Float32:
		return plain[float32, S]
	case tensor.Float64:
		return plain[float64, S]
	}
	return nil
}

// toByte derives the conversions to the types that are stored in a byte from the one that keeps 8 bits.
func toByte[S number](to tensor.DType, lowByte Func) Func {
	switch to {
	case tensor.Bool:
		return nonzero[S]
	case tensor.Int4, tensor.Uint4:
		return wrapped(lowByte, 4, to == tensor.Int4)
	case tensor.Int2, tensor.Uint2:
		return wrapped(lowByte, 2, to == tensor.Int2)
	}
	return lowByte
}

func wrapped(lowByte Func, bits uint, signed bool) Func {
	mask, sign := uint8(1<<bits-1), uint8(0)
	if signed {
		sign = 1 << (bits - 1)
	}
	return func(dst, src unsafe.Pointer, n int) {
		lowByte(dst, src, n)
		out := unsafe.Slice((*uint8)(dst), n)
		for i, x := range out {
			out[i] = (x&mask ^ sign) - sign
		}
	}
}

func plain[D, S number](dst, src unsafe.Pointer, n int) {
	out := unsafe.Slice((*D)(dst), n)
	for i, x := range unsafe.Slice((*S)(src), n) {
		out[i] = D(x)
	}
}

func nonzero[S number](dst, src unsafe.Pointer, n int) {
	out := unsafe.Slice((*bool)(dst), n)
	for i, x := range unsafe.Slice((*S)(src), n) {
		out[i] = x != 0
	}
}

func truncate[D integer, Via int32 | int64, S float](dst, src unsafe.Pointer, n int) {
	least := Via(-1) << (8*unsafe.Sizeof(Via(0)) - 1)
	out := unsafe.Slice((*D)(dst), n)
	for i, x := range unsafe.Slice((*S)(src), n) {
		whole := least
		if x > S(least) && x < -S(least) {
			whole = Via(x)
		}
		out[i] = D(whole)
	}
}

func truncateToUint64[S float](dst, src unsafe.Pointer, n int) {
	out := unsafe.Slice((*uint64)(dst), n)
	for i, x := range unsafe.Slice((*S)(src), n) {
		switch {
		case x >= 0 && x < 1<<64:
			out[i] = uint64(x)
		case x < 0 && x > math.MinInt64:
			out[i] = uint64(int64(x))
		default:
			out[i] = 1 << 63
		}
	}
}
