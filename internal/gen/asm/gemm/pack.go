package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

var (
	source, packed, stride = RSI, RBX, RDX
	scale                  = Y15
)

func startPacking(f *argblock.File, name, doc string) {
	f.Kernel(name, "packJob", doc)
	f.MOVQ(f.Field("source"), source)
	f.MOVQ(f.Field("target"), packed)
	f.MOVQ(f.Field("stride"), stride)
	f.MOVQ(f.Field("rows"), counter)
	f.VBROADCASTSS(f.Field("scale"), scale)
}

func packRows(f *argblock.File) {
	startPacking(f, "packF32Rows16AVX2", "copies rows of 16 adjacent values into a panel.")
	f.Repeat("rows", counter, func() {
		for vector, value := range vectorRegisters[:tileVectors] {
			f.VMULPS(Mem{Base: source, Disp: vector * vectorBytes}, scale, value)
			f.VMOVUPS(value, Mem{Base: packed, Disp: vector * vectorBytes})
		}
		f.ADDQ(stride, source)
		f.ADDQ(U8(panelBytes), packed)
	})
	f.Return()
}

func packColumns(f *argblock.File) {
	startPacking(f, "packF32Columns4x16AVX2", "transposes 16 dense columns into a panel, 4 rows at a time.")
	f.SHRQ(U8(2), counter)
	f.LEAQ(Mem{Base: stride, Index: stride, Scale: 2}, R8)
	four := []Mem{{Base: RAX}, {Base: RAX, Index: stride, Scale: 1}, {Base: RAX, Index: stride, Scale: 2}, {Base: RAX, Index: R8, Scale: 1}}
	f.Repeat("rows", counter, func() {
		f.MOVQ(source, RAX)
		for vector := range tileVectors {
			v := vectorRegisters
			for i, at := range four {
				f.VMOVUPS(at, v[i].AsX())
			}
			f.LEAQ(Mem{Base: RAX, Index: stride, Scale: 4}, RAX)
			for i, at := range four {
				f.VINSERTF128(U8(1), at, v[i], v[i])
			}
			f.LEAQ(Mem{Base: RAX, Index: stride, Scale: 4}, RAX)
			f.VUNPCKLPS(v[1], v[0], v[4])
			f.VUNPCKHPS(v[1], v[0], v[5])
			f.VUNPCKLPS(v[3], v[2], v[6])
			f.VUNPCKHPS(v[3], v[2], v[7])
			for row := range 4 {
				f.VSHUFPS([]U8{0x44, 0xee}[row%2], v[6+row/2], v[4+row/2], v[row])
				f.VMULPS(scale, v[row], v[row])
				f.VMOVUPS(v[row], Mem{Base: packed, Disp: row*panelBytes + vector*vectorBytes})
			}
		}
		f.ADDQ(U8(16), source)
		f.ADDQ(U32(4*panelBytes), packed)
	})
	f.Return()
}
