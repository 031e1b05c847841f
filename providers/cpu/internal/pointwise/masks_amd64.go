//go:build !noasm

package pointwise

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/isa"
)

const maskLanes = 8

func init() {
	maskTable[isa.AVX2] = maskLoops{
		select32: func(dst, condition, a, b unsafe.Pointer, n int, _ side) error {
			whole := n &^ (maskLanes - 1)
			select32x8AVX2((*uint32)(dst), (*bool)(condition), (*uint32)(a), (*uint32)(b), whole)
			if whole == n {
				return nil
			}
			return selectEach[uint32](unsafe.Add(dst, 4*whole), unsafe.Add(condition, whole), unsafe.Add(a, 4*whole), unsafe.Add(b, 4*whole), n-whole, neither)
		},
		tests: map[Op]loop{
			Equal:       comparison(equalFloat32x8AVX2, func(x, y float32) bool { return x == y }),
			Less:        comparison(lessFloat32x8AVX2, func(x, y float32) bool { return x < y }),
			LessOrEqual: comparison(lessOrEqualFloat32x8AVX2, func(x, y float32) bool { return x <= y }),
			IsNaN:       withItself(comparison(unequalFloat32x8AVX2, func(x, y float32) bool { return x != y })),
		},
	}
}

func comparison(kernel func(dst *bool, a, b *float32, n, stepA, stepB int), tail func(x, y float32) bool) loop {
	return func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		whole, stepA, stepB := n&^(maskLanes-1), 4, 4
		switch single {
		case left:
			stepA = 0
		case right:
			stepB = 0
		}
		kernel((*bool)(dst), (*float32)(a), (*float32)(b), whole, stepA, stepB)
		if whole == n {
			return nil
		}
		return zip(unsafe.Add(dst, whole), unsafe.Add(a, whole*stepA), unsafe.Add(b, whole*stepB), n-whole, single, tail)
	}
}

func withItself(run loop) loop {
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error { return run(dst, a, a, nil, n, neither) }
}
