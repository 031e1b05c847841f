// Command pointwise generates the comparisons of float32 and the selection of 32-bit elements.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const lanes = 8

func main() {
	ConstraintExpr("amd64,!noasm")
	comparison("equal", 0x00)
	comparison("less", 0x11)
	comparison("lessOrEqual", 0x12)
	comparison("unequal", 0x04)
	selection()
	Generate()
}

func argument(name string) Register { return Load(Param(name), GP64()) }

// forVectors emits a loop over n elements that returns at its end.
func forVectors(name string, n Register, body func(index Register)) {
	index := GP64()
	XORQ(index, index)
	JMP(LabelRef(name + "Test"))
	Label(name)
	body(index)
	ADDQ(Imm(lanes), index)
	Label(name + "Test")
	CMPQ(index, n)
	JL(LabelRef(name))
	VZEROUPPER()
	RET()
}

func comparison(name string, predicate uint64) {
	name += "Float32x8AVX2"
	TEXT(name, NOSPLIT, "func(dst *bool, a, b *float32, n, stepA, stepB int)")
	Pragma("noescape")
	Doc(name + " compares n elements, a multiple of 8. An operand whose step is 0 is a single value.")
	dst, n := argument("dst"), argument("n")
	operands := [2]Mem{{Base: argument("a")}, {Base: argument("b")}}
	zero := XMM()
	VPXOR(zero, zero, zero)
	variants := []string{"singleA", "singleB", "vectors"}
	for i, step := range []Register{argument("stepA"), argument("stepB")} {
		TESTQ(step, step)
		JEQ(LabelRef(variants[i]))
	}
	for single := len(variants) - 1; single >= 0; single-- {
		Label(variants[single])
		v := [2]VecVirtual{YMM(), YMM()}
		if single < len(v) {
			VBROADCASTSS(operands[single], v[single])
		}
		forVectors(variants[single]+"Loop", n, func(index Register) {
			for i, operand := range operands {
				if i != single {
					VMOVUPS(operand.Idx(index, 4), v[i])
				}
			}
			mask, high := YMM(), XMM()
			VCMPPS(Imm(predicate), v[1], v[0], mask)
			VEXTRACTI128(Imm(1), mask, high)
			VPACKSSDW(high, mask.AsX(), high)
			VPACKSSWB(high, high, high)
			VPSUBB(high, zero, high)
			VMOVQ(high, Mem{Base: dst}.Idx(index, 1))
		})
	}
}

func selection() {
	const name = "select32x8AVX2"
	TEXT(name, NOSPLIT, "func(dst *uint32, condition *bool, yes, no *uint32, n int)")
	Pragma("noescape")
	Doc(name + " selects n elements, a multiple of 8.")
	dst, condition, yes, no := argument("dst"), argument("condition"), argument("yes"), argument("no")
	forVectors("loop", argument("n"), func(index Register) {
		mask, v := YMM(), YMM()
		VPMOVZXBD(Mem{Base: condition}.Idx(index, 1), mask)
		VPSLLD(Imm(31), mask, mask)
		VMOVUPS(Mem{Base: no}.Idx(index, 4), v)
		VBLENDVPS(mask, Mem{Base: yes}.Idx(index, 4), v, v)
		VMOVUPS(v, Mem{Base: dst}.Idx(index, 4))
	})
}
