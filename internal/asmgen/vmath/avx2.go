package main

import (
	"fmt"
	"maps"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	suffix      = "AVX2"
	lanes       = 8
	vectorBytes = 4 * lanes
)

var vectors = []VecPhysical{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11, Y12, Y13, Y14, Y15}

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

// constants holds the offset of each value in the constant table, which starts with the tail masks.
var constants = map[uint32]int{}

const tableName = "constants"

func tableAt(offset int) Mem { return NewDataAddr(NewStaticSymbol(tableName), offset) }

func loadConstant(dst VecPhysical, value uint32) {
	if value == 0 {
		VXORPS(dst, dst, dst)
		return
	}
	if _, known := constants[value]; !known {
		constants[value] = 2*vectorBytes + 4*len(constants)
	}
	broadcast(dst, tableAt(constants[value]))
}

func emitConstants() {
	GLOBL(tableName, RODATA|NOPTR)
	for offset := 0; offset < vectorBytes; offset += 8 {
		DATA(offset, U64(1<<64-1))
	}
	for offset := vectorBytes; offset < 2*vectorBytes; offset += 8 {
		DATA(offset, U64(0))
	}
	byOffset := func(a, b uint32) int { return constants[a] - constants[b] }
	for _, value := range slices.SortedFunc(maps.Keys(constants), byOffset) {
		DATA(constants[value], U32(value))
	}
}

// loadTailMask sets the first count lanes.
func loadTailMask(dst VecPhysical, count Register) {
	address, back := GP64(), GP64()
	LEAQ(tableAt(vectorBytes), address)
	MOVQ(count, back)
	NEGQ(back)
	VMOVUPS(Mem{Base: address, Index: back, Scale: 4}, dst)
}

func loadVector(dst VecPhysical, from Mem)     { VMOVUPS(from, dst) }
func loadTail(dst, mask VecPhysical, from Mem) { VMASKMOVPS(from, mask, dst) }
func storeVector(to Mem, value VecPhysical)    { VMOVUPS(value, to) }

// storeTail writes count lanes in pieces, because a masked store takes AMD cores dozens of cycles.
func storeTail(to Mem, value, spare VecPhysical, count Register) {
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
	VPERM2F128(U8(1), value, value, spare)
	plain[op](spare, value, value)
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
