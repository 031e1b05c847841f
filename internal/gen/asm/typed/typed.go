// Package typed writes AVX2 code over vectors of one element type, for the generators whose kernels
// differ only in that type. Each operation returns a new register.
package typed

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// VectorBytes is the size of a register.
const VectorBytes = 32

// Value is a register.
type Value = VecVirtual

// Type is an element type with its instructions. Name is its name in package tensor.
type Type struct {
	Name                string
	Size                int
	broadcast, add, sub func(...Op)
	Min, Max            func(a, b Value) Value // they pass on NaN
}

// The element types. Uint8 goes by words of four, since no smaller lane can be masked.
var (
	Uint8   = Type{"Uint8", 4, VPBROADCASTB, VPADDB, VPSUBB, Binary(VPMINUB), Binary(VPMAXUB)}
	Int32   = Type{"Int32", 4, VPBROADCASTD, VPADDD, VPSUBD, Binary(VPMINSD), Binary(VPMAXSD)}
	Int64   = Type{"Int64", 8, VPBROADCASTQ, VPADDQ, VPSUBQ, minInt64, maxInt64}
	Float32 = Type{"Float32", 4, VBROADCASTSS, VADDPS, VSUBPS, keepingNaN(VMINPS, VCMPPS), keepingNaN(VMAXPS, VCMPPS)}
	Float64 = Type{"Float64", 8, VBROADCASTSD, VADDPD, VSUBPD, keepingNaN(VMINPD, VCMPPD), keepingNaN(VMAXPD, VCMPPD)}
)

// Add is a + b.
func (t Type) Add(a, b Value) Value { return Do(t.add, a, b) }

// Sub is a - b.
func (t Type) Sub(a, b Value) Value { return Do(t.sub, a, b) }

// Broadcast spreads an element in memory over all lanes.
func (t Type) Broadcast(at Mem) Value { return Do(t.broadcast, at) }

// Do emits an instruction whose operands are given in Intel's order, without the destination.
func Do(instruction func(...Op), operands ...Op) Value {
	result := YMM()
	reversed := []Op{result}
	for _, operand := range operands {
		reversed = append([]Op{operand}, reversed...)
	}
	instruction(reversed...)
	return result
}

// Binary makes an operation of an instruction.
func Binary(instruction func(...Op)) func(a, b Value) Value {
	return func(a, b Value) Value { return Do(instruction, a, b) }
}

// The predicates of floating-point comparisons.
const (
	IsEqual     U8 = 0x00
	IsUnordered U8 = 0x03
	IsUnequal   U8 = 0x04
	IsLess      U8 = 0x11
)

func keepingNaN(extreme, compare func(...Op)) func(a, b Value) Value {
	return func(a, b Value) Value { return Do(VORPS, Do(extreme, a, b), Do(compare, a, b, IsUnordered)) }
}

func minInt64(a, b Value) Value { return Select(Do(VPCMPGTQ, a, b), b, a) }
func maxInt64(a, b Value) Value { return Select(Do(VPCMPGTQ, a, b), a, b) }

// Select takes yes in the lanes where a mask is all ones, and no where it is all zeros.
func Select(mask Value, yes Op, no Value) Value {
	result := YMM()
	VBLENDVPS(mask, yes, no, result)
	return result
}

// Held returns a constant in a register.
func Held(constant Mem) Value { return Do(VMOVUPS, constant) }

var constants = map[string]Mem{}

func constant(name string, words ...uint64) Mem {
	if _, known := constants[name]; !known {
		constants[name] = GLOBL(name, RODATA|NOPTR)
		for i, word := range words {
			DATA(8*i, U64(word))
		}
	}
	return constants[name]
}

// Bits is a vector in memory that repeats 64 bits.
func Bits(word uint64) Mem { return constant(fmt.Sprintf("bits%x", word), word, word, word, word) }

// Double is a vector in memory that repeats a float64.
func Double(x float64) Mem { return Bits(math.Float64bits(x)) }
