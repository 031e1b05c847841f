// Command nms generates the test of one box against many.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	vectorBytes = 32
	greater     = 0x1e // false for NaN
)

func main() {
	ConstraintExpr("amd64,!noasm")
	const name = "overlapsAnyFloat32x8AVX2"
	TEXT(name, NOSPLIT, "func(blocks *[5][8]float32, n int, b *[5]float32, threshold float32) bool")
	Pragma("noescape")
	Doc(name + " is overlapsAny for at least one block.")
	blocks, n, b := Load(Param("blocks"), GP64()), Load(Param("n"), GP64()), Load(Param("b"), GP64())
	threshold, zero := YMM(), YMM()
	VBROADCASTSS(Load(Param("threshold"), XMM()), threshold)
	VXORPS(threshold, threshold, zero)
	var box [5]VecVirtual
	for i := range box {
		box[i] = YMM()
		VBROADCASTSS(Mem{Base: b, Disp: 4 * i}, box[i])
	}
	field := func(i int) Mem { return Mem{Base: blocks, Disp: vectorBytes * i} }
	extent := func(axis int) VecVirtual {
		low, high := YMM(), YMM()
		VMAXPS(field(axis), box[axis], low)
		VMINPS(field(axis+2), box[axis+2], high)
		VSUBPS(low, high, high)
		VMAXPS(zero, high, high)
		return high
	}
	Label("block")
	shared, union, found := extent(0), YMM(), GP32()
	VMULPS(extent(1), shared, shared)
	VADDPS(field(4), box[4], union)
	VSUBPS(shared, union, union)
	VDIVPS(union, shared, shared)
	VCMPPS(Imm(greater), threshold, shared, shared)
	VMOVMSKPS(shared, found)
	TESTL(found, found)
	JNE(LabelRef("done"))
	ADDQ(Imm(uint64(vectorBytes*len(box))), blocks)
	DECQ(n)
	JG(LabelRef("block"))
	Label("done")
	result := GP8()
	SETNE(result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
	Generate()
}
