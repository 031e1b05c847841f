// Command pointwise generates comparisons, the selection of 32-bit elements, and the arithmetic that vmath lacks.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/typed"
)

const lanes = 8

func main() {
	ConstraintExpr("amd64,!noasm")
	for _, c := range []struct {
		name      string
		predicate uint64
	}{{"equal", 0x00}, {"less", 0x11}, {"lessOrEqual", 0x12}, {"unequal", 0x04}} {
		comparison(c.name+"Float32", 4, false, func(b, a, mask Op) { VCMPPS(Imm(c.predicate), b, a, mask) })
		comparison(c.name+"Float64", 8, false, func(b, a, mask Op) { VCMPPD(Imm(c.predicate), b, a, mask) })
	}
	for _, t := range []struct {
		name           string
		size           int
		equal, greater func(...Op)
	}{{"Int32", 4, VPCMPEQD, VPCMPGTD}, {"Int64", 8, VPCMPEQQ, VPCMPGTQ}} {
		comparison("equal"+t.name, t.size, false, func(b, a, mask Op) { t.equal(b, a, mask) })
		comparison("less"+t.name, t.size, false, func(b, a, mask Op) { t.greater(a, b, mask) })
		comparison("lessOrEqual"+t.name, t.size, true, func(b, a, mask Op) { t.greater(b, a, mask) })
	}
	selection()
	arithmetic()
	Generate()
}

var argument = typed.Argument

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
	typed.Leave()
}

// comparison takes a test that sets all the bits of a lane where it holds, or if inverted, where it does not.
func comparison(name string, size int, inverted bool, test func(b, a, mask Op)) {
	name += "x8AVX2"
	TEXT(name, NOSPLIT, "func(dst *bool, a, b *byte, n, stepA, stepB int)")
	Pragma("noescape")
	Doc(name + " compares n elements, a multiple of 8. An operand whose step is 0 is a single value.")
	dst, n := argument("dst"), argument("n")
	operands := [2]Mem{{Base: argument("a")}, {Base: argument("b")}}
	ones, eightTrues := XMM(), GP64()
	MOVQ(U64(0x0101010101010101), eightTrues)
	VMOVQ(eightTrues, ones)
	variants := []string{"singleA", "singleB", "vectors"}
	for i, step := range []Register{argument("stepA"), argument("stepB")} {
		TESTQ(step, step)
		JEQ(LabelRef(variants[i]))
	}
	for single := len(variants) - 1; single >= 0; single-- {
		Label(variants[single])
		v := [2]VecVirtual{YMM(), YMM()}
		if single < len(v) {
			map[int]func(...Op){4: VPBROADCASTD, 8: VPBROADCASTQ}[size](operands[single], v[single])
		}
		forVectors(variants[single]+"Loop", n, func(index Register) {
			masks := make([]VecVirtual, size/4)
			for part := range masks {
				for i, operand := range operands {
					if i != single {
						VMOVDQU(operand.Idx(index, uint8(size)).Offset(32*part), v[i])
					}
				}
				masks[part] = YMM()
				test(v[1], v[0], masks[part])
			}
			bytes := narrow(masks)
			if inverted {
				VPANDN(ones, bytes, bytes)
			} else {
				VPAND(ones, bytes, bytes)
			}
			VMOVQ(bytes, Mem{Base: dst}.Idx(index, 1))
		})
	}
}

// narrow packs the masks of 8 elements, in one vector or two, into bytes.
func narrow(masks []VecVirtual) VecVirtual {
	mask, bytes := masks[0], XMM()
	if len(masks) == 2 {
		VPACKSSDW(masks[1], mask, mask)
		VPERMQ(Imm(0b11_01_10_00), mask, mask)
	}
	VEXTRACTI128(Imm(1), mask, bytes)
	VPACKSSDW(bytes, mask.AsX(), bytes)
	VPACKSSWB(bytes, bytes, bytes)
	return bytes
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
