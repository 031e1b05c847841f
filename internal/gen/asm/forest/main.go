// Command forest generates the kernels of tree ensembles.
package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

const (
	lanes = 8
	// The offsets of a node's words from its threshold.
	columnByte, childByte = 8, 16
)

var perLane = [lanes]GPPhysical{R8, R9, R10, R11, R12, R13, R14, R15}

type file struct{ *argblock.File }

func main() {
	f := file{argblock.NewFile()}
	f.walk("walkRowsUint32x8AMD64", "walks eight rows through one tree.", 0, 4)
	f.walk("walkTreesUint32x8AMD64", "walks one row through eight trees.", 4, 0)
	f.keys()
	f.addRows()
	f.Write()
}

// walk is scalar, since gathers are slower than separate loads on many processors.
func (f file) walk(name, doc string, rootStep, keyStep int) {
	f.Kernel(name, "walkJob", doc)
	nodes, keys, steps := RSI, RDX, RCX
	groups, leaves := f.Variable("groups"), f.Variable("leaves")
	word := func(lane, offset int) Mem { return Mem{Base: nodes, Index: perLane[lane], Scale: 4, Disp: offset} }
	f.MOVQ(f.Field("nodes"), nodes)
	f.MOVQ(f.Field("keys"), keys)
	f.Repeat("group", groups, func() {
		again, arrived := f.NewLabel("again"), f.NewLabel("arrived")
		f.MOVQ(f.Field("roots"), RAX)
		for lane, at := range perLane {
			f.MOVL(Mem{Base: RAX, Disp: lane * rootStep}, at.As32())
		}
		f.MOVQ(f.Field("steps"), steps)
		f.TESTQ(steps, steps)
		f.JE(arrived)
		f.Place(again)
		f.Repeat("step", steps, func() {
			for lane, at := range perLane {
				f.MOVL(word(lane, columnByte), EAX)
				f.MOVL(word(lane, 0), EBX)
				f.MOVL(word(lane, childByte), at.As32())
				f.CMPL(EBX, Mem{Base: keys, Index: RAX, Scale: 4, Disp: lane * keyStep})
				f.ADCL(U8(0), at.As32())
			}
		})
		f.If(f.Field("unfinished"), func() {
			f.MOVL(U32(2), steps.As32())
			f.MOVL(word(0, columnByte), EAX)
			for lane := 1; lane < lanes; lane++ {
				f.ORL(word(lane, columnByte), EAX)
			}
			f.JNE(again)
		})
		f.Place(arrived)
		f.MOVQ(leaves, RBX)
		for lane := range perLane {
			f.MOVL(word(lane, 0), EAX)
			f.MOVL(EAX, Mem{Base: RBX, Disp: 4 * lane})
		}
		f.ADDQ(U8(4*lanes), leaves)
		f.ADDQ(f.Field("groupBytes"), keys)
	})
	f.RET()
}

// keys lets spare lanes repeat the last row.
func (f file) keys() {
	f.Kernel("keysFloat32x8AVX2", "keyJob", "converts a group of rows to keys.")
	keys, columns, count := RDX, RSI, RCX
	signBit, magnitude := Y14, Y15
	f.MOVQ(f.Field("x"), perLane[0])
	for lane := 1; lane < lanes; lane++ {
		f.MOVQ(perLane[lane-1], perLane[lane])
		f.ADDQ(f.Field("rowBytes"), perLane[lane])
		f.CMPQ(f.Field("rows"), U8(lane))
		f.CMOVQLE(perLane[lane-1], perLane[lane])
	}
	f.MOVQ(f.Field("keys"), keys)
	f.MOVQ(f.Field("columns"), columns)
	f.MOVQ(f.Field("count"), count)
	f.VPCMPEQD(magnitude, magnitude, magnitude)
	f.VPSLLD(U8(31), magnitude, signBit)
	f.VPSRLD(U8(1), magnitude, magnitude)
	field := func(name string) Mem { return Mem{Symbol: Symbol{Name: "column_" + name}, Base: columns} }
	f.Repeat("column", count, func() {
		f.MOVQ(field("feature"), RAX)
		f.VBROADCASTSS(Mem{Base: perLane[0], Index: RAX, Scale: 4}, Y0)
		for lane := 1; lane < lanes; lane++ {
			f.VBROADCASTSS(Mem{Base: perLane[lane], Index: RAX, Scale: 4}, Y1)
			f.VBLENDPS(U8(1<<lane), Y1, Y0, Y0)
		}
		const unordered = 3
		f.VCMPPS(U8(unordered), Y0, Y0, Y2)
		f.VPAND(magnitude, Y0, Y1)
		f.VPSIGND(Y0, Y1, Y1)
		f.VPXOR(signBit, Y1, Y1)
		f.VBROADCASTSS(field("missing"), Y3)
		f.VBLENDVPS(Y2, Y3, Y1, Y1)
		f.VMOVDQU(Y1, Mem{Base: keys})
		f.ADDQ(U8(4*lanes), keys)
		f.LEAQ(field("_size"), columns)
	})
	f.Return()
}

func (f file) addRows() {
	f.Kernel("addRowsFloat32x8AVX2", "rowsJob", "adds the weights of leaves to rows of scores.")
	weights, leaves, row, step, offset, left := RSI, RDX, RBX, R8, R9, RCX
	f.MOVQ(f.Field("weights"), weights)
	f.MOVQ(f.Field("step"), step)
	f.SHLQ(U8(2), step)
	f.XORQ(offset, offset)
	next := f.NewLabel("vector")
	f.Place(next)
	f.MOVQ(f.Field("scores"), row)
	f.LEAQ(Mem{Base: row, Index: offset, Scale: 4}, row)
	f.MOVQ(f.Field("leaves"), leaves)
	f.MOVQ(f.Field("count"), left)
	f.Repeat("leaf", left, func() {
		f.MOVL(Mem{Base: leaves}, EAX)
		f.VMOVUPS(Mem{Base: row}, Y0)
		f.VADDPS(Mem{Base: weights, Index: RAX, Scale: 4}, Y0, Y0)
		f.VMOVUPS(Y0, Mem{Base: row})
		f.ADDQ(U8(4), leaves)
		f.ADDQ(step, row)
	})
	f.ADDQ(U8(4*lanes), weights)
	f.ADDQ(U8(lanes), offset)
	f.CMPQ(offset, f.Field("width"))
	f.JLT(next)
	f.Return()
}
