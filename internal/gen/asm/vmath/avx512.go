package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The mask registers.
var tailMask, condition = K1, K2

// wideInstruction emits the operations that AVX-512 spells differently, and reports whether this is one.
func wideInstruction(e *expr, dst VecPhysical, in []VecPhysical) bool {
	switch e.op {
	case opRound, opFloor, opCeil:
		VRNDSCALEPS(roundings[e.op], in[0], dst)
	case opEqual, opUnordered, opLess:
		VCMPPS(predicates[e.op], in[1], in[0], condition)
		VPMOVM2D(condition, dst)
	case opSelect:
		if _, wholeLanes := predicates[e.args[0].op]; wholeLanes {
			selectBits(dst, in)
		} else {
			VPMOVD2M(in[0], condition)
			VBLENDMPS(in[1], in[2], condition, dst)
		}
	default:
		return false
	}
	return true
}

// selectBits takes bits from the second operand where the first has them set, and else from the third.
func selectBits(dst VecPhysical, in []VecPhysical) {
	first := slices.Index(in, dst)
	if first < 0 {
		first = 0
		move(dst, in[0])
	}
	// An operand's place in the instruction decides its column in the truth table.
	var columns [3]U8
	for place, column := range []U8{0xf0, 0xcc, 0xaa} {
		columns[(first+place)%3] = column
	}
	VPTERNLOGD(columns[0]&columns[1]|^columns[0]&columns[2], in[(first+2)%3], in[(first+1)%3], dst)
}

func loadWideTailMask(dst VecPhysical, count Register) {
	set := GP64()
	MOVQ(I32(-1), set)
	BZHIQ(count, set, set)
	KMOVW(set.As32(), tailMask)
	VPMOVM2D(tailMask, dst)
}

// acrossQuarters combines the four 128-bit parts, and leaves the result in each.
func acrossQuarters(op opcode, value, spare VecPhysical) {
	for _, order := range []U8{0x4e, 0xb1} {
		VSHUFF32X4(order, value, value, spare)
		plain[op](spare, value, value)
	}
}
