package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

// The tiles of the bfloat16 kernel: 2 by 2 of sums, two of A above each other, and two of B side by side.
var (
	amxSums    = [2][2]argblock.Tile{{0, 1}, {2, 3}}
	amxA, amxB = [2]argblock.Tile{4, 5}, [2]argblock.Tile{6, 7}
)

const (
	amxSide     = 2 * argblock.TileRows     // rows and columns that are summed at once
	amxRowBytes = 2 * argblock.TileRowBytes // of those sums, once they are stored
)

// amxKernel covers a whole block. It reads rows of A up to a multiple of 32, and its depth is a multiple of 16 pairs.
type amxKernel struct {
	*argblock.File
	tiles argblock.Tiles

	row, column Mem // where the sums under way start
}

func amxKernels(f *argblock.File) {
	(&amxKernel{File: f, tiles: f.AMX()}).generate("AMX")
	(&amxKernel{File: f, tiles: f.AMXTwin("twinTiles")}).generate("AMXTwin")
}

func (k *amxKernel) generate(name string) {
	k.Kernel("gemmBF16Block"+name, "blockJob", "multiplies a block of any size, 32 rows and columns at a time.")
	k.row, k.column = k.AllocLocal(8), k.AllocLocal(8)
	k.tiles.Configure()
	k.each(k.column, "columns", func() {
		k.each(k.row, "tiles", func() {
			k.multiply()
			k.finish()
		})
	})
	k.tiles.Release()
	k.Return()
}

// each counts from 0 up to a field, a side at a time.
func (k *amxKernel) each(index Mem, end string, body func()) {
	top := k.NewLabel(end)
	k.MOVQ(U32(0), index)
	k.Place(top)
	body()
	k.ADDQ(U8(amxSide), index)
	k.MOVQ(index, RAX)
	k.CMPQ(RAX, k.Field(end))
	k.JL(top)
}

// left sets a register to what remains of a field after an index, or to a side if that is less.
func (k *amxKernel) left(end string, index Mem, to GPPhysical) {
	k.MOVQ(k.Field(end), to)
	k.SUBQ(index, to)
	k.MOVQ(U32(amxSide), RAX)
	k.CMPQ(to, RAX)
	k.CMOVQGT(RAX, to)
}

func (k *amxKernel) multiply() {
	a, b, strideA, strideB := []GPPhysical{R8, R9}, []GPPhysical{R10, R11}, R12, R13
	k.MOVQ(k.Field("strideA"), strideA)
	k.MOVQ(k.row, a[0])
	k.IMULQ(strideA, a[0])
	k.ADDQ(k.Field("a"), a[0])
	k.IMUL3Q(U8(argblock.TileRows), strideA, a[1])
	k.ADDQ(a[0], a[1])

	k.MOVQ(U32(panelBytes), strideB)
	k.MOVQ(k.column, b[0])
	k.SHRQ(U8(4), b[0])
	k.IMULQ(k.Field("panelStride"), b[0])
	k.ADDQ(k.Field("b"), b[0])
	// Where there is no second panel, the first is read twice.
	k.MOVQ(b[0], b[1])
	k.ADDQ(k.Field("panelStride"), b[1])
	k.left("columns", k.column, RBX)
	k.CMPQ(RBX, U8(lanes))
	k.CMOVQLE(b[0], b[1])

	for _, row := range amxSums {
		k.tiles.Zero(row[0])
		k.tiles.Zero(row[1])
	}
	k.MOVQ(k.Field("depth"), counter)
	k.SHRQ(U8(4), counter)
	k.Repeat("steps", counter, func() {
		for i := range 2 {
			k.tiles.Load(amxA[i], Mem{Base: a[i], Index: strideA, Scale: 1})
			for j := range 2 {
				if i == 0 {
					k.tiles.Load(amxB[j], Mem{Base: b[j], Index: strideB, Scale: 1})
					k.ADDQ(U32(argblock.TileBytes), b[j])
				}
				k.tiles.DotBF16(amxSums[i][j], amxA[i], amxB[j])
			}
			k.ADDQ(U8(argblock.TileRowBytes), a[i])
		}
	})
}

// finish stores the tiles in the job's sums, and takes them from there through the epilogue a row at a time.
func (k *amxKernel) finish() {
	sums, c, residual, offset := R8, R9, R10, R11
	masks := []Register{K1, K2}
	values, bias, addend, low, high := vectorRegisters[0:2], vectorRegisters[2:4], vectorRegisters[4], vectorRegisters[5], vectorRegisters[6]
	k.MOVQ(k.Field("sums"), sums)
	k.MOVQ(U32(amxRowBytes), RBX)
	for i, row := range amxSums {
		for j, tile := range row {
			k.tiles.Store(Mem{Base: sums, Index: RBX, Scale: 1, Disp: i*argblock.TileRows*amxRowBytes + j*vectorBytes}, tile)
		}
	}

	k.left("columns", k.column, RBX)
	k.MOVQ(I32(-1), RAX)
	k.BZHIQ(RBX, RAX, RAX)
	k.KMOVD(EAX, K1)
	k.KSHIFTRD(U8(lanes), K1, K2)
	k.MOVQ(k.column, offset)
	k.SHLQ(U8(2), offset)
	start := func(to GPPhysical, field, stride string) {
		k.MOVQ(k.row, to)
		k.IMULQ(k.Field(stride), to)
		k.ADDQ(k.Field(field), to)
	}
	start(c, "c", "strideC")
	start(residual, "residual", "strideResidual")
	at := func(row GPPhysical, vector int) Mem {
		return Mem{Base: row, Index: offset, Scale: 1, Disp: vector * vectorBytes}
	}
	k.If(k.Field("bias"), func() {
		k.MOVQ(k.Field("bias"), RAX)
		for j := range 2 {
			k.VMOVUPS_Z(at(RAX, j), masks[j], bias[j])
		}
	})
	k.VBROADCASTSS(k.Field("min"), low)
	k.VBROADCASTSS(k.Field("max"), high)
	k.left("tiles", k.row, counter)
	k.Repeat("finish", counter, func() {
		for j, value := range values {
			k.VMOVUPS(Mem{Base: sums, Disp: j * vectorBytes}, value)
			k.If(k.Field("bias"), func() { k.VADDPS(bias[j], value, value) })
			k.If(k.Field("residual"), func() {
				k.VMOVUPS_Z(at(residual, j), masks[j], addend)
				k.VADDPS(addend, value, value)
			})
			k.If(k.Field("hasMin"), func() { k.VMAXPS(value, low, value) })
			k.If(k.Field("hasMax"), func() { k.VMINPS(value, high, value) })
			k.VMOVUPS(value, masks[j], at(c, j))
		}
		k.ADDQ(U32(amxRowBytes), sums)
		k.ADDQ(k.Field("strideC"), c)
		k.ADDQ(k.Field("strideResidual"), residual)
	})
}
