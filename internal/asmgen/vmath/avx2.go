package main

import (
	"fmt"
	"maps"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/asmgen/target"
)

// AVX-512 spells most instructions alike, and avx512.go has the rest.
var (
	suffix      = target.Suffix
	lanes       = target.Lanes
	vectorBytes = target.VectorBytes
	vectors     = target.Vectors
)

var plain = map[opcode]func(...Op){
	opAdd: VADDPS, opSub: VSUBPS, opMul: VMULPS, opDiv: VDIVPS, opMin: VMINPS, opMax: VMAXPS,
	opAnd: VANDPS, opOr: VORPS, opXor: VXORPS, opIntAdd: VPADDD, opIntSub: VPSUBD, opIntMin: VPMINSD,
}

var (
	predicates = map[opcode]U8{opEqual: 0x00, opUnordered: 0x03, opLess: 0x11}
	roundings  = map[opcode]U8{opRound: 8, opFloor: 9, opCeil: 10}
	// Each has the form that overwrites a factor, then the form that overwrites the term.
	fused = map[opcode][2]func(...Op){
		opMulAdd:    {VFMADD213PS, VFMADD231PS},
		opMulSub:    {VFMSUB213PS, VFMSUB231PS},
		opNegMulAdd: {VFNMADD213PS, VFNMADD231PS},
	}
)

// instruction sets dst to an operation on registers, one of which dst may be.
func instruction(e *expr, dst VecPhysical, in []VecPhysical) {
	if target.Wide && wideInstruction(e, dst, in) {
		return
	}
	switch e.op {
	case opSqrt:
		VSQRTPS(in[0], dst)
	case opIntToFloat:
		VCVTDQ2PS(in[0], dst)
	case opRound, opFloor, opCeil:
		VROUNDPS(roundings[e.op], in[0], dst)
	case opShiftLeft:
		VPSLLD(U8(e.bits), in[0], dst)
	case opShiftRight:
		VPSRAD(U8(e.bits), in[0], dst)
	case opEqual, opUnordered, opLess:
		VCMPPS(predicates[e.op], in[1], in[0], dst)
	case opSelect:
		VBLENDVPS(in[0], in[1], in[2], dst)
	case opMulAdd, opMulSub, opNegMulAdd:
		switch forms := fused[e.op]; dst {
		case in[2]:
			forms[1](in[1], in[0], dst)
		case in[1]:
			forms[0](in[2], in[0], dst)
		default:
			move(dst, in[0])
			forms[0](in[2], in[1], dst)
		}
	default:
		plain[e.op](in[1], in[0], dst)
	}
}

func move(dst, src VecPhysical) {
	if dst != src {
		VMOVAPS(src, dst)
	}
}

func broadcast(dst VecPhysical, value Mem) { VBROADCASTSS(value, dst) }

// constants holds the offset of each value in the constant table, which starts with AVX2's tail masks.
var (
	constants = map[uint32]int{}
	maskBytes = target.Choose(vectorBytes, 0)
)

const tableName = "constants"

func tableAt(offset int) Mem { return NewDataAddr(NewStaticSymbol(tableName), offset) }

func loadConstant(dst VecPhysical, value uint32) {
	if value == 0 {
		VXORPS(dst, dst, dst)
		return
	}
	if _, known := constants[value]; !known {
		constants[value] = 2*maskBytes + 4*len(constants)
	}
	broadcast(dst, tableAt(constants[value]))
}

func emitConstants() {
	GLOBL(tableName, RODATA|NOPTR)
	for offset := 0; offset < maskBytes; offset += 8 {
		DATA(offset, U64(1<<64-1))
	}
	for offset := maskBytes; offset < 2*maskBytes; offset += 8 {
		DATA(offset, U64(0))
	}
	byOffset := func(a, b uint32) int { return constants[a] - constants[b] }
	for _, value := range slices.SortedFunc(maps.Keys(constants), byOffset) {
		DATA(constants[value], U32(value))
	}
}

// loadTailMask sets the first count lanes.
func loadTailMask(dst VecPhysical, count Register) {
	if target.Wide {
		loadWideTailMask(dst, count)
		return
	}
	address, back := GP64(), GP64()
	LEAQ(tableAt(vectorBytes), address)
	MOVQ(count, back)
	NEGQ(back)
	VMOVUPS(Mem{Base: address, Index: back, Scale: 4}, dst)
}

func loadVector(dst VecPhysical, from Mem)  { VMOVUPS(from, dst) }
func storeVector(to Mem, value VecPhysical) { VMOVUPS(value, to) }

func loadTail(dst, mask VecPhysical, from Mem) {
	if target.Wide {
		VMOVUPS_Z(from, tailMask, dst)
	} else {
		VMASKMOVPS(from, mask, dst)
	}
}

// storeTail writes count lanes in pieces, because AVX2's masked store takes AMD cores dozens of cycles.
func storeTail(to Mem, value, spare VecPhysical, count Register) {
	if target.Wide {
		VMOVUPS(value, tailMask, to)
		return
	}
	address, piece := GP64(), spare.AsX()
	at := Mem{Base: address}
	LEAQ(to, address)
	VMOVAPS(value.AsX(), piece)
	ifBit := func(bit U32, emit func()) {
		skip := newLabel("stored")
		TESTQ(bit, count)
		JZ(LabelRef(skip))
		emit()
		Label(skip)
	}
	ifBit(4, func() {
		VMOVUPS(piece, at)
		VEXTRACTF128(U8(1), value, piece)
		ADDQ(U8(16), address)
	})
	ifBit(2, func() {
		VMOVSD(piece, at)
		VMOVHLPS(piece, piece, piece)
		ADDQ(U8(8), address)
	})
	ifBit(1, func() { VMOVSS(piece, at) })
}

// acrossLanes leaves the combination of all lanes in each of them.
func acrossLanes(op opcode, value, spare VecPhysical) {
	if target.Wide {
		acrossQuarters(op, value, spare)
	} else {
		VPERM2F128(U8(1), value, value, spare)
		plain[op](spare, value, value)
	}
	for _, order := range []U8{0x4e, 0xb1} {
		VPERMILPS(order, value, spare)
		plain[op](spare, value, value)
	}
}

func storeFirstLane(to Mem, value VecPhysical) { VMOVSS(value.AsX(), to) }

func leave() {
	VZEROUPPER()
	RET()
}

var labels int

func newLabel(name string) string {
	labels++
	return fmt.Sprintf("%s%d", name, labels)
}
