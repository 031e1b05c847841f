package argblock

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// Tile is one of AMX's eight registers, which here always have 16 rows of 64 bytes.
type Tile int

// The size of a tile.
const (
	TileRows     = 16
	TileRowBytes = 64
	TileBytes    = TileRows * TileRowBytes
)

// Tiles writes AMX instructions, or their twins. A kernel configures the tiles when it starts and releases them before
// it returns. Go never moves a goroutine to another thread inside assembly, so no tile state outlives a thread's turn.
type Tiles interface {
	Configure()
	Release()
	Zero(t Tile)
	// Load and Store take the address of the first row, whose index register is the stride.
	Load(t Tile, from operand.Mem)
	Store(to operand.Mem, t Tile)
	// DotBF16 adds to float32 sums the products of rows of 32 bfloat16 in a and 16 columns of pairs in b.
	DotBF16(sums, a, b Tile)
	// DotBytes does so for int32 sums, rows of 64 unsigned bytes, and columns of signed quadruples.
	DotBytes(sums, a, b Tile)
}

// AMX returns the real instructions, which Go's assembler lacks. It must be called once, outside a kernel.
// Configure overwrites AX.
func (f *File) AMX() Tiles {
	const palette, rowBytesAt, rowsAt = 1, 16, 48
	var bytes [64]byte
	bytes[0] = palette
	for t := range 8 {
		bytes[rowBytesAt+2*t], bytes[rowsAt+t] = TileRowBytes, TileRows
	}
	config := f.StaticGlobal("tileConfig")
	f.DataAttributes(attr.RODATA | attr.NOPTR)
	for i, b := range bytes {
		f.AddDatum(i, operand.U8(b))
	}
	return amx{f, config}
}

type amx struct {
	*File
	config operand.Mem
}

// amxForm is an instruction of the class VEX.128.0F38.W0.
type amxForm struct {
	name           string
	prefix, opcode byte
}

var (
	ldTileCfg   = amxForm{"LDTILECFG", noPrefix, 0x49}
	tileRelease = amxForm{"TILERELEASE", noPrefix, 0x49}
	tileZero    = amxForm{"TILEZERO", prefixF2, 0x49}
	tileLoadD   = amxForm{"TILELOADD", prefixF2, 0x4b}
	tileStoreD  = amxForm{"TILESTORED", prefixF3, 0x4b}
	tdpBF16PS   = amxForm{"TDPBF16PS", prefixF3, 0x5c}
	tdpBUSD     = amxForm{"TDPBUSD", prefix66, 0x5e}
)

// encode takes a tile or an address, and two tiles. A field that is not used takes tile 0.
func (form amxForm) encode(first any, second, result Tile) []byte {
	// Tiles are numbered in the same fields as 128-bit vectors.
	vector := func(t Tile) reg.VecPhysical { return reg.Vector.Lookup(reg.Index(t), reg.S128).(reg.VecPhysical) }
	if t, ok := first.(Tile); ok {
		first = vector(t)
	}
	return encodePrefixed(form.prefix, form.opcode, first.(operand.Op), vector(second), vector(result))
}

func (a amx) emit(form amxForm, first any, second, result Tile, text string) {
	a.Comment(form.name + text)
	a.code(form.encode(first, second, result))
}

func (a amx) Configure() {
	a.LEAQ(a.config, reg.RAX)
	a.emit(ldTileCfg, operand.Mem{Base: reg.RAX}, 0, 0, " (AX)")
}

func (a amx) Release()    { a.emit(tileRelease, Tile(0), 0, 0, "") }
func (a amx) Zero(t Tile) { a.emit(tileZero, Tile(0), 0, t, fmt.Sprintf(" TMM%d", t)) }

func (a amx) Load(t Tile, from operand.Mem) {
	a.emit(tileLoadD, from, 0, t, fmt.Sprintf(" %s, TMM%d", from.Asm(), t))
}

func (a amx) Store(to operand.Mem, t Tile) {
	a.emit(tileStoreD, to, 0, t, fmt.Sprintf(" TMM%d, %s", t, to.Asm()))
}

func (a amx) dot(form amxForm, sums, x, y Tile) {
	a.emit(form, x, y, sums, fmt.Sprintf(" TMM%d, TMM%d, TMM%d", y, x, sums))
}

func (a amx) DotBF16(sums, x, y Tile)  { a.dot(tdpBF16PS, sums, x, y) }
func (a amx) DotBytes(sums, x, y Tile) { a.dot(tdpBUSD, sums, x, y) }

// AMXTwin does what each instruction does with AVX-512 and VNNI, to tiles in the 8 KiB that a field points to.
// So a kernel's logic can be tested without the hardware. It overwrites R14, R15, Z27 to Z31 and the flags.
func (f *File) AMXTwin(field string) Tiles { return amxTwin{f, field} }

type amxTwin struct {
	*File
	field string
}

var twinState, twinCursor = reg.R15, reg.R14

func twinRow(t Tile, row int) operand.Mem {
	return operand.Mem{Base: twinState, Disp: int(t)*TileBytes + row*TileRowBytes}
}

func (a amxTwin) Configure() { a.MOVQ(a.Field(a.field), twinState) }
func (a amxTwin) Release()   {}

func (a amxTwin) Zero(t Tile) {
	a.VXORPS(reg.Z31, reg.Z31, reg.Z31)
	for row := range TileRows {
		a.VMOVUPS(reg.Z31, twinRow(t, row))
	}
}

func (a amxTwin) eachRow(first operand.Mem, do func(row int, at operand.Mem)) {
	a.LEAQ(operand.Mem{Base: first.Base, Disp: first.Disp}, twinCursor)
	for row := range TileRows {
		do(row, operand.Mem{Base: twinCursor})
		a.LEAQ(operand.Mem{Base: twinCursor, Index: first.Index, Scale: first.Scale}, twinCursor)
	}
}

func (a amxTwin) Load(t Tile, from operand.Mem) {
	a.eachRow(from, func(row int, at operand.Mem) {
		a.VMOVUPS(at, reg.Z31)
		a.VMOVUPS(reg.Z31, twinRow(t, row))
	})
}

func (a amxTwin) Store(to operand.Mem, t Tile) {
	a.eachRow(to, func(row int, at operand.Mem) {
		a.VMOVUPS(twinRow(t, row), reg.Z31)
		a.VMOVUPS(reg.Z31, at)
	})
}

// dot has step add the products of one word of a row of x, in every lane, and a row of y.
func (a amxTwin) dot(sums, x, y Tile, step func(word, row, sum reg.VecPhysical)) {
	inRow := func(t Tile, bytes int) operand.Mem {
		return operand.Mem{Base: twinState, Index: twinCursor, Scale: 1, Disp: int(t)*TileBytes + bytes - TileRowBytes}
	}
	top := a.NewLabel("tileRows")
	a.MOVQ(operand.U32(TileBytes), twinCursor)
	a.Place(top)
	a.VMOVUPS(inRow(sums, 0), reg.Z31)
	for k := range TileRows {
		a.VPBROADCASTD(inRow(x, 4*k), reg.Z30)
		a.VMOVUPS(twinRow(y, k), reg.Z29)
		step(reg.Z30, reg.Z29, reg.Z31)
	}
	a.VMOVUPS(reg.Z31, inRow(sums, 0))
	a.SUBQ(operand.U8(TileRowBytes), twinCursor)
	a.JNE(top)
}

func (a amxTwin) DotBF16(sums, x, y Tile) {
	a.dot(sums, x, y, func(word, row, sum reg.VecPhysical) {
		low := target.Vectors[27:29]
		for i, pair := range []reg.VecPhysical{word, row} {
			a.VPSLLD(operand.U8(16), pair, low[i])
			a.VPSRLD(operand.U8(16), pair, pair)
			a.VPSLLD(operand.U8(16), pair, pair)
		}
		a.VFMADD231PS(low[0], low[1], sum)
		a.VFMADD231PS(word, row, sum)
	})
}

func (a amxTwin) DotBytes(sums, x, y Tile) {
	a.dot(sums, x, y, func(word, row, sum reg.VecPhysical) { a.VPDPBUSD(row, word, sum) })
}
