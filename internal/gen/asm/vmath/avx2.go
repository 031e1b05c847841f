package main

import (
	"maps"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// AVX-512 spells most instructions alike, and avx512.go has the rest.
var (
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

func (x86) instruction(e *expr, result vector, operands []vector) {
	dst, in := vectors[result], make([]VecPhysical, len(operands))
	for i, operand := range operands {
		in[i] = vectors[operand]
	}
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

func (x86) broadcastParameter(dst vector, name string) {
	VBROADCASTSS(address(Param(name)), vectors[dst])
}
func (x86) broadcast(dst vector, at register) { VBROADCASTSS(Mem{Base: at.(Register)}, vectors[dst]) }

// constants holds the offset of each value in the constant table, which starts with AVX2's tail masks.
var (
	constants = map[uint32]int{}
	maskBytes = target.Choose(vectorBytes, 0)
)

const tableName = "constants"

func tableAt(offset int) Mem { return NewDataAddr(NewStaticSymbol(tableName), offset) }

func (x86) loadConstant(into vector, value uint32) {
	dst := vectors[into]
	if value == 0 {
		VXORPS(dst, dst, dst)
		return
	}
	if _, known := constants[value]; !known {
		constants[value] = 2*maskBytes + 4*len(constants)
	}
	VBROADCASTSS(tableAt(constants[value]), dst)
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

func (x86) loadTailMask(dst vector, count register) {
	if target.Wide {
		loadWideTailMask(vectors[dst], count.(Register))
		return
	}
	address, back := GP64(), GP64()
	LEAQ(tableAt(vectorBytes), address)
	MOVQ(count.(Register), back)
	NEGQ(back)
	VMOVUPS(Mem{Base: address, Index: back, Scale: 4}, vectors[dst])
}

func (x86) load(dst []vector, from place) {
	for i, v := range dst {
		VMOVUPS(memory(from, i), vectors[v])
	}
}

func (x86) store(to place, values []vector) {
	for i, v := range values {
		VMOVUPS(vectors[v], memory(to, i))
	}
}

func (x86) loadTail(dst, mask vector, from place, _ register) {
	if target.Wide {
		VMOVUPS_Z(memory(from, 0), tailMask, vectors[dst])
	} else {
		VMASKMOVPS(memory(from, 0), vectors[mask], vectors[dst])
	}
}

// storeTail writes count lanes in pieces, because AVX2's masked store takes AMD cores dozens of cycles.
func (x86) storeTail(to place, source, spare vector, count register) {
	if target.Wide {
		VMOVUPS(vectors[source], tailMask, memory(to, 0))
		return
	}
	address, value, piece := GP64(), vectors[source], vectors[spare].AsX()
	at := Mem{Base: address}
	LEAQ(memory(to, 0), address)
	VMOVAPS(value.AsX(), piece)
	ifBit := func(bit U32, emit func()) {
		skip := newLabel("stored")
		TESTQ(bit, count.(Register))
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

func (x86) acrossLanes(op opcode, combined, free vector) {
	value, spare := vectors[combined], vectors[free]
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

func (x86) storeFirstLane(at register, value vector) {
	VMOVSS(vectors[value].AsX(), Mem{Base: at.(Register)})
}
func (x86) returnFirstLane(result int, value vector) {
	VMOVSS(vectors[value].AsX(), address(ReturnIndex(result)))
}

func (x86) leave() {
	VZEROUPPER()
	RET()
}
