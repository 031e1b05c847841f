package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// x86 is the machine for AVX2 or AVX-512, as package target says. Its vector instructions are in avx2.go.
type x86 struct{}

func (x86) traits() traits {
	return traits{name: target.Suffix, lanes: target.Lanes, vectors: len(vectors)}
}

func (x86) begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func (x86) write(table string) {
	ConstraintExpr("amd64,!noasm")
	emitConstants()
	Generate()
	target.WriteTable("import \"math\"\n\n" + table)
}

func (x86) integer(parameter string) register { return Load(Param(parameter), GP64()) }
func (x86) newRegister() register             { return GP64() }
func (x86) set(to, from register)             { MOVQ(from.(Register), to.(Register)) }

func (x86) newZero() register {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

func (x86) increase(r register, by int) {
	if by < 0 {
		SUBQ(U8(-by), r.(Register))
	} else {
		ADDQ(U8(by), r.(Register))
	}
}

func (x86) skip(to, from, elements register) { LEAQ(memory(place{from, elements}, 0), to.(Register)) }

func (x86) label(name string) { Label(name) }
func (x86) jump(label string) { JMP(LabelRef(label)) }

func (x86) jumpIfZero(r register, label string) {
	TESTQ(r.(Register), r.(Register))
	JZ(LabelRef(label))
}

func (x86) jumpIfBelow(r register, limit int, label string) {
	CMPQ(r.(Register), U8(limit))
	JL(LabelRef(label))
}

func (x86) jumpUnlessBelow(r register, limit int, label string) {
	CMPQ(r.(Register), U8(limit))
	JGE(LabelRef(label))
}

func (x86) jumpUnlessPositive(r register, label string) {
	TESTQ(r.(Register), r.(Register))
	JLE(LabelRef(label))
}

func (x86) countDown(r register, label string) {
	DECQ(r.(Register))
	JL(LabelRef(label))
}

func memory(p place, vector int) Mem {
	return Mem{Base: p.base.(Register), Index: p.index.(Register), Scale: 4, Disp: vector * vectorBytes}
}

func address(c gotypes.Component) Mem {
	resolved, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}
