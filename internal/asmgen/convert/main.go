// Command convert generates the vector conversions to and from float32.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const (
	lanes  = 8
	unroll = 4
	line   = 64
	ahead  = 2048 // bytes; the processor's own prefetching stops at every page
)

// A step converts the given number of vectors, 1 or unroll.
type step func(dst, src Mem, vectors int)

func main() {
	ConstraintExpr("amd64,!noasm")
	for _, t := range []struct {
		name          string
		size          int
		widen, narrow func() step // each loads its constants and returns the body of the loop
	}{
		{"Uint8", 1, extendIntegers(VPMOVZXBD, 1), narrowToBytes},
		{"Int8", 1, extendIntegers(VPMOVSXBD, 1), nil}, // narrowing keeps the low byte, as for uint8
		{"Int32", 4, extendIntegers(func(ops ...Op) { VMOVDQU(ops[0], ops[1]) }, 4), narrowToInt32},
		{"Int64", 8, widenInt64, narrowToInt64},
		{"Float16", 2, widenFloat16, narrowToFloat16},
		{"BFloat16", 2, widenBFloat16, narrowToBFloat16},
	} {
		kernel("cast"+t.name+"ToFloat32x8AVX2", 4, t.size, t.widen)
		if t.narrow != nil {
			kernel("castFloat32To"+t.name+"x8AVX2", t.size, 4, t.narrow)
		}
	}
	Generate()
}

func kernel(name string, dstSize, srcSize int, prepare func() step) {
	TEXT(name, NOSPLIT, "func(dst, src *byte, n int)")
	Pragma("noescape")
	Doc(name + " converts n elements, a multiple of 8.")
	dst, src, n := Load(Param("dst"), GP64()), Load(Param("src"), GP64()), Load(Param("n"), GP64())
	body := prepare()
	for _, vectors := range []int{unroll, 1} {
		loop, done := newLabel("loop"), newLabel("done")
		CMPQ(n, Imm(uint64(vectors*lanes)))
		JL(LabelRef(done))
		Label(loop)
		for at := 0; vectors == unroll && srcSize > 1 && at < vectors*lanes*srcSize; at += line {
			PREFETCHT0(Mem{Base: src, Disp: ahead + at})
		}
		body(Mem{Base: dst}, Mem{Base: src}, vectors)
		ADDQ(U32(vectors*lanes*dstSize), dst)
		ADDQ(U32(vectors*lanes*srcSize), src)
		SUBQ(Imm(uint64(vectors*lanes)), n)
		CMPQ(n, Imm(uint64(vectors*lanes)))
		JGE(LabelRef(loop))
		Label(done)
	}
	VZEROUPPER()
	RET()
}
