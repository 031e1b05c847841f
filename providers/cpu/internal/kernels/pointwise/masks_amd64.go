//go:build !noasm

package pointwise

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/tensor"
)

const maskLanes = 8

func init() {
	vectorTable[isa.AVX2] = vectorLoops{
		select32: func(dst, condition, a, b unsafe.Pointer, n int, _ side) error {
			whole := n &^ (maskLanes - 1)
			select32x8AVX2((*uint32)(dst), (*bool)(condition), (*uint32)(a), (*uint32)(b), whole)
			if whole == n {
				return nil
			}
			return selectEach[uint32](unsafe.Add(dst, 4*whole), unsafe.Add(condition, whole), unsafe.Add(a, 4*whole), unsafe.Add(b, 4*whole), n-whole, neither)
		},
		tests: map[test]loop{
			{tensor.Float32, primitive.IsNaN}: withItself(comparison(unequalFloat32x8AVX2, func(x, y float32) bool { return x != y })),
			{tensor.Float64, primitive.IsNaN}: withItself(comparison(unequalFloat64x8AVX2, func(x, y float64) bool { return x != y })),
		},
		arithmetic: arithmeticAVX2,
	}
	addComparisons[float32](equalFloat32x8AVX2, lessFloat32x8AVX2, lessOrEqualFloat32x8AVX2)
	addComparisons[float64](equalFloat64x8AVX2, lessFloat64x8AVX2, lessOrEqualFloat64x8AVX2)
	addComparisons[int32](equalInt32x8AVX2, lessInt32x8AVX2, lessOrEqualInt32x8AVX2)
	addComparisons[int64](equalInt64x8AVX2, lessInt64x8AVX2, lessOrEqualInt64x8AVX2)
}

type comparisonKernel func(dst *bool, a, b *byte, n, stepA, stepB int)

func addComparisons[T float32 | float64 | int32 | int64](equal, less, lessOrEqual comparisonKernel) {
	tests, dtype := vectorTable[isa.AVX2].tests, tensor.DTypeOf[T]()
	tests[test{dtype, primitive.Equal}] = comparison(equal, func(x, y T) bool { return x == y })
	tests[test{dtype, primitive.Less}] = comparison(less, func(x, y T) bool { return x < y })
	tests[test{dtype, primitive.LessOrEqual}] = comparison(lessOrEqual, func(x, y T) bool { return x <= y })
}

func comparison[T any](kernel comparisonKernel, tail func(x, y T) bool) loop {
	size := int(unsafe.Sizeof(*new(T)))
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		whole, stepA, stepB := n&^(maskLanes-1), size, size
		switch single {
		case left:
			stepA = 0
		case right:
			stepB = 0
		}
		kernel((*bool)(dst), (*byte)(a), (*byte)(b), whole, stepA, stepB)
		if whole == n {
			return nil
		}
		return zip(unsafe.Add(dst, whole), unsafe.Add(a, whole*stepA), unsafe.Add(b, whole*stepB), n-whole, single, tail)
	}
}

func withItself(run loop) loop {
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error { return run(dst, a, a, nil, n, neither) }
}
