package convert

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/tensor"
)

// The small floats meet every other type in float64, one element at a time.
type (
	readFunc  func(src unsafe.Pointer, i int) float64
	writeFunc func(dst unsafe.Pointer, i int, x float64)
)

func throughFloat64(read readFunc, write writeFunc) Func {
	if read == nil || write == nil {
		return nil
	}
	return func(dst, src unsafe.Pointer, n int) {
		for i := range n {
			write(dst, i, read(src, i))
		}
	}
}

func element[T any](run unsafe.Pointer, i int) *T {
	return (*T)(unsafe.Add(run, uintptr(i)*unsafe.Sizeof(*new(T))))
}

func read[S number](src unsafe.Pointer, i int) float64 { return float64(*element[S](src, i)) }

// readWide folds the bits that a float64 cannot hold into one that it can, so that the value is rounded only once.
func readWide[S int64 | uint64](src unsafe.Pointer, i int) float64 {
	const lost = 1<<11 - 1
	x := *element[S](src, i)
	if high := x >> 53; high != 0 && int64(high) != -1 && x&lost != 0 {
		x = x&^lost | (lost + 1)
	}
	return float64(x)
}

func reader(from tensor.DType) readFunc {
	format := elements.FormatOf(from)
	switch {
	case format == nil:
		return natives[storage(from)].read
	case from.Size() == 1:
		return func(src unsafe.Pointer, i int) float64 { return format.Float64(uint16(*element[uint8](src, i))) }
	}
	return func(src unsafe.Pointer, i int) float64 { return format.Float64(*element[uint16](src, i)) }
}

func writer(to tensor.DType, rules Rules) writeFunc {
	format := elements.FormatOf(to)
	switch {
	case format == nil:
		return nativeWriter(to)
	case format == minifloat.E8M0:
		return func(dst unsafe.Pointer, i int, x float64) {
			*element[uint8](dst, i) = uint8(minifloat.ToE8M0(x, rules.Rounding, !rules.Overflow))
		}
	case to.Size() == 1:
		return func(dst unsafe.Pointer, i int, x float64) {
			*element[uint8](dst, i) = uint8(format.FromFloat64(x, !rules.Overflow))
		}
	}
	return func(dst unsafe.Pointer, i int, x float64) { *element[uint16](dst, i) = format.FromFloat64(x, false) }
}

func nativeWriter(to tensor.DType) writeFunc {
	one, size := fromFloat[float64](to), to.Size()
	if one == nil {
		return nil
	}
	return func(dst unsafe.Pointer, i int, x float64) { convertValue(one, unsafe.Add(dst, i*size), x) }
}

// convertValue applies f to one value. No Func keeps its arguments, so x can stay on the stack.
func convertValue[T any](f Func, dst unsafe.Pointer, x T) {
	f(dst, unsafe.Pointer(kernelarg.OnStack(&x)), 1)
}
