package pointwise

import (
	endian "encoding/binary"
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/tensor"
)

// eightTrues is eight bools in a word.
const eightTrues = 0x0101010101010101

func boolOps() opTable {
	return opTable{
		primitive.And:   logic(func(x, y uint64) uint64 { return x & y }),
		primitive.Or:    logic(func(x, y uint64) uint64 { return x | y }),
		primitive.Xor:   logic(func(x, y uint64) uint64 { return x ^ y }),
		primitive.Equal: logic(func(x, y uint64) uint64 { return x ^ y ^ eightTrues }),
	}
}

// complement makes Not of Xor.
func complement(xor implementation) implementation {
	truth := new(true)
	return implementation{cost: xor.cost, run: func(dst, a, _, _ unsafe.Pointer, n int, _ side) error {
		return xor.run(dst, a, unsafe.Pointer(truth), nil, n, right)
	}}
}

// logic makes an operation of a function that is symmetric in its operands.
func logic(f func(x, y uint64) uint64) implementation {
	return implementation{cost: 4 * costVector, run: func(dst, a, b, _ unsafe.Pointer, n int, single side) error {
		if single == left {
			a, b, single = b, a, right
		}
		return eightAtOnce(dst, a, b, n, single, f)
	}}
}

func eightAtOnce(dst, a, b unsafe.Pointer, n int, single side, f func(x, y uint64) uint64) error {
	out, first, second := unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(a), n), []byte(nil)
	y := uint64(*(*byte)(b)) * eightTrues
	if single == neither {
		second = unsafe.Slice((*byte)(b), n)
	}
	i := 0
	for ; i+8 <= n; i += 8 {
		if second != nil {
			y = endian.NativeEndian.Uint64(second[i:])
		}
		endian.NativeEndian.PutUint64(out[i:], f(endian.NativeEndian.Uint64(first[i:]), y))
	}
	for ; i < n; i++ {
		if second != nil {
			y = uint64(second[i])
		}
		out[i] = byte(f(uint64(first[i]), y))
	}
	return nil
}

func selectLoop(dtype tensor.DType) loop {
	if dtype == tensor.String {
		return selectEach[string]
	}
	return map[int]loop{
		1:  selectEach[uint8],
		2:  selectEach[uint16],
		4:  isa.Pick(vectorTable).select32,
		8:  selectEach[uint64],
		16: selectEach[complex128],
	}[dtype.Size()]
}

func selectEach[T any](dst, condition, a, b unsafe.Pointer, n int, _ side) error {
	out, yes, no := unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(a), n), unsafe.Slice((*T)(b), n)
	for i, chosen := range unsafe.Slice((*bool)(condition), n) {
		x, other := no[i], yes[i]
		if chosen {
			x = other
		}
		out[i] = x
	}
	return nil
}

// vectorLoops are those that an instruction set speeds up, besides the float32 kernels of package vmath.
type vectorLoops struct {
	select32   loop
	tests      map[test]loop
	arithmetic []arithmetic
}

// test is a predicate of one element type.
type test struct {
	dtype tensor.DType
	op    primitive.Op
}

var vectorTable = map[isa.Set]vectorLoops{isa.Portable: {select32: selectEach[uint32]}}
