// Command resample generates the weighted sums of runs and of single elements that resize float32 images.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const lanes = 8

func main() {
	ConstraintExpr("amd64,!noasm")
	blend()
	for _, near := range []bool{false, true} {
		spread(near, false)
		spread(near, true)
	}
	pickRows()
	Generate()
}

func argument(name string) Register { return Load(Param(name), GP64()) }

func blend() {
	const name = "blendFloat32x32AVX2"
	TEXT(name, NOSPLIT, "func(dst, src *float32, index *int32, weights *float32, count, taps, n, stride int)")
	Pragma("noescape")
	Doc(name + " is blend for at least 8 elements, one run and one tap.")
	dst, src, index, weights := argument("dst"), argument("src"), argument("index"), argument("weights")
	count, taps, n, stride := argument("count"), argument("taps"), argument("n"), argument("stride")
	at, tap, from := GP64(), GP64(), GP64()
	sum := func(vectors int) {
		sums := make([]VecVirtual, vectors)
		for i := range sums {
			sums[i] = YMM()
		}
		term := func(instruction func(...Op)) {
			weight := YMM()
			MOVLQSX(Mem{Base: index}.Idx(tap, 4), from)
			IMULQ(stride, from)
			ADDQ(at, from)
			VBROADCASTSS(Mem{Base: weights}.Idx(tap, 4), weight)
			for i, s := range sums {
				instruction(Mem{Base: src, Disp: 4 * lanes * i}.Idx(from, 4), weight, s)
			}
			INCQ(tap)
			CMPQ(tap, taps)
		}
		loop := fmt.Sprint("taps", vectors)
		XORQ(tap, tap)
		term(VMULPS)
		JGE(LabelRef(loop + "Done"))
		Label(loop)
		term(VFMADD231PS)
		JL(LabelRef(loop))
		Label(loop + "Done")
		for i, s := range sums {
			VMOVUPS(s, Mem{Base: dst, Disp: 4 * lanes * i}.Idx(at, 4))
		}
		ADDQ(Imm(uint64(lanes*vectors)), at)
	}
	Label("run")
	XORQ(at, at)
	Label("wide")
	LEAQ(Mem{Base: at, Disp: 4 * lanes}, from)
	CMPQ(from, n)
	JG(LabelRef("narrow"))
	sum(4)
	JMP(LabelRef("wide"))
	Label("narrow")
	CMPQ(at, n)
	JGE(LabelRef("next"))
	Comment("The last vector overlaps the one before.")
	LEAQ(Mem{Base: n, Disp: -lanes}, from)
	CMPQ(at, from)
	CMOVQGT(from, at)
	sum(1)
	JMP(LabelRef("narrow"))
	Label("next")
	LEAQ(Mem{Base: dst}.Idx(n, 4), dst)
	LEAQ(Mem{Base: index}.Idx(taps, 4), index)
	LEAQ(Mem{Base: weights}.Idx(taps, 4), weights)
	DECQ(count)
	JG(LabelRef("run"))
	VZEROUPPER()
	RET()
}

// permute picks values from the window that a block's first entry names.
func permute(src, index Register, places, values VecVirtual) {
	start := GP64()
	MOVL(Mem{Base: index}, start.As32())
	SHRQ(Imm(3), start)
	VPERMPS(Mem{Base: src}.Idx(start, 4), places, values)
}

func pickRows() {
	const name = "pickRowsFloat32x8AVX2"
	TEXT(name, NOSPLIT, "func(dst, src *float32, rows, index *int32, count, in, out int)")
	Pragma("noescape")
	Doc(name + " is a rowsKernel.")
	dst, src, rows, first := argument("dst"), argument("src"), argument("rows"), argument("index")
	count, in, out := argument("count"), argument("in"), argument("out")
	row, index, last, twin := GP64(), GP64(), GP64(), GP64()
	block := func(to Register) {
		places, values := YMM(), YMM()
		VMOVDQU(Mem{Base: index}, places)
		permute(row, index, places, values)
		VMOVUPS(values, Mem{Base: to})
		VMOVUPS(values, Mem{Base: to}.Idx(twin, 4))
	}
	Label("row")
	MOVLQSX(Mem{Base: rows}, row)
	Comment("A row that repeats is written twice at once. Any other is its own twin.")
	XORQ(twin, twin)
	CMPQ(count, Imm(1))
	JE(LabelRef("start"))
	CMPL(row.As32(), Mem{Base: rows, Disp: 4})
	JNE(LabelRef("start"))
	MOVQ(out, twin)
	ADDQ(Imm(4), rows)
	DECQ(count)
	Label("start")
	IMULQ(in, row)
	LEAQ(Mem{Base: src}.Idx(row, 4), row)
	LEAQ(Mem{Base: dst, Disp: -4 * lanes}.Idx(out, 4), last)
	MOVQ(first, index)
	JMP(LabelRef("test"))
	Label("block")
	block(dst)
	ADDQ(Imm(4*lanes), index)
	ADDQ(Imm(4*lanes), dst)
	Label("test")
	CMPQ(dst, last)
	JB(LabelRef("block"))
	block(last)
	LEAQ(Mem{Base: last, Disp: 4 * lanes}.Idx(twin, 4), dst)
	ADDQ(Imm(4), rows)
	DECQ(count)
	JG(LabelRef("row"))
	VZEROUPPER()
	RET()
}

func spread(near, weighted bool) {
	name := map[bool]string{false: "pick", true: "mix"}[weighted] + map[bool]string{false: "Far", true: "Near"}[near] + "Float32x8AVX2"
	TEXT(name, NOSPLIT, "func(dst, src *float32, index *int32, weights *float32, blocks, taps int)")
	Pragma("noescape")
	Doc(name + " is a blockKernel.")
	dst, src, index, blocks := argument("dst"), argument("src"), argument("index"), argument("blocks")
	fetch := func() VecVirtual {
		places, values := YMM(), YMM()
		VMOVDQU(Mem{Base: index}, places)
		if near {
			permute(src, index, places, values)
		} else {
			mask := YMM()
			VPCMPEQD(places, places, mask)
			VPXOR(places, places, values)
			VGATHERDPS(mask, Mem{Base: src}.Idx(places, 4), values)
			// A use after the gather keeps its three registers apart.
			VPOR(places, mask, mask)
		}
		ADDQ(Imm(4*lanes), index)
		return values
	}
	var weights, taps Register
	if weighted {
		weights, taps = argument("weights"), argument("taps")
	}
	Label("block")
	sum := fetch()
	if weighted {
		left := GP64()
		VMULPS(Mem{Base: weights}, sum, sum)
		MOVQ(taps, left)
		JMP(LabelRef("test"))
		Label("tap")
		VFMADD231PS(Mem{Base: weights}, fetch(), sum)
		Label("test")
		ADDQ(Imm(4*lanes), weights)
		DECQ(left)
		JG(LabelRef("tap"))
	}
	VMOVUPS(sum, Mem{Base: dst})
	ADDQ(Imm(4*lanes), dst)
	DECQ(blocks)
	JG(LabelRef("block"))
	VZEROUPPER()
	RET()
}
