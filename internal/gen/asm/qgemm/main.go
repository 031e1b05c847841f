// Command qgemm generates the kernels that multiply bytes by packed 8-bit weights.
package main

import (
	"math"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

const (
	tileRows   = 6
	width      = 16 // columns in a panel
	stepDepth  = 4
	stepBytes  = width * stepDepth
	groupSteps = 4
	patchSteps = 2
	panelBytes = 3 * stepBytes // in the table
)

var (
	vectorBytes  = target.VectorBytes
	panelVectors = stepBytes / vectorBytes
	widestStrip  = target.Choose(1, 4) // in panels
	hasDot       = target.Wide || target.AVXVNNI
	suffix       = target.DotSuffix()
)

type file struct {
	*argblock.File
	oneWords, oneBytes, ceiling, interleaved, transposition, inverseOfNine, widenHalves Mem
}

func main() {
	f := file{File: argblock.NewFile()}
	f.ceiling, f.inverseOfNine = f.Constant("ceiling", math.Float32bits(math.MaxInt16)), f.Constant("inverseOfNine", 0x38e38e39)
	if target.Wide {
		f.transposition = f.Constant("transposition", 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)
	} else {
		f.oneWords, f.oneBytes = f.Constant("oneWords", 0x00010001), f.Constant("oneBytes", 0x01010101)
		f.interleaved = f.Constant("interleaved", 0, 4, 1, 5, 2, 6, 3, 7)
		f.widenHalves = f.Constant("widenHalves", 0x80018000, 0x80038002, 0x80058004, 0x80078006, 0x80098008, 0x800b800a, 0x800d800c, 0x800f800e)
	}
	target.WriteTable(f.table("tiles", "tileJob", (*tile).generate) + f.table("wordTiles", "winogradJob", (*tile).generateWords))
	if !target.AVXVNNI {
		f.transformInput()
		f.transformOutput()
	}
	if hasDot {
		f.depthwise(1)
		f.depthwise(2)
	} else {
		f.packGroup("packGroupAVX2", false)
		f.packGroup("packCentredGroupAVX2", true)
	}
	if target.Wide {
		f.amx("AMX", f.AMX())
		f.amx("AMXTwin", f.AMXTwin("twinTiles"))
	}
	f.Write()
}

// table generates a kernel for every size of tile, and returns the declaration that lists them.
func (f file) table(name, job string, generate func(*tile) string) string {
	text := "var " + name + suffix + " = [][tileRows]func(*" + job + "){\n"
	for panels := 1; panels <= widestStrip; panels++ {
		text += "{\n"
		for rows := 1; rows <= tileRows; rows++ {
			text += generate(&tile{file: f, rows: rows, panels: panels}) + ",\n"
		}
		text += "},\n"
	}
	return text + "}\n\n"
}

func (f file) clear(registers ...VecPhysical) {
	for _, r := range registers {
		f.VXORPS(r.AsX(), r.AsX(), r.AsX())
	}
}

// packGroup checks that weights fit an int8 and, if they are centred, the limits that patches.go in the kernels' package explains.
func (f file) packGroup(name string, centred bool) {
	f.Kernel(name, "groupJob", "makes a group, and finds the columns that do not fit it.")
	flip, ones, pairLimit, zero, sum, size, faults, weight, scrap := Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8
	raw, zeros, weights, centres, fit := RAX, RBX, RCX, RDX, []GPPhysical{R8, R9}
	f.MOVQ(f.Field("raw"), raw)
	f.MOVQ(f.Field("zeros"), zeros)
	f.MOVQ(f.Field("weights"), weights)
	f.MOVQ(f.Field("centres"), centres)
	f.VPBROADCASTB(f.Field("flip"), flip)
	f.VMOVDQU(f.oneBytes, ones)
	f.VMOVDQU(f.oneWords, pairLimit)
	f.VPSLLW(U8(7), pairLimit, pairLimit)
	for vector := range panelVectors {
		f.clear(sum, size, faults)
		f.VMOVDQU(Mem{Base: zeros, Disp: vector * vectorBytes}, zero)
		for step := range groupSteps {
			at := step*stepBytes + vector*vectorBytes
			f.VPXOR(Mem{Base: raw, Disp: at}, flip, scrap)
			f.VPSUBB(zero, scrap, weight)
			f.VMOVDQU(weight, Mem{Base: weights, Disp: at})
			f.VPSUBSB(zero, scrap, scrap)
			f.VPXOR(weight, scrap, scrap)
			f.VPOR(scrap, faults, faults)
			if !centred {
				continue
			}

			f.VPMADDUBSW(weight, ones, scrap)
			f.VPSUBW(scrap, sum, sum)
			f.VPABSW(scrap, scrap)
			f.VPCMPGTW(pairLimit, scrap, scrap)
			f.VPOR(scrap, faults, faults)

			f.VPABSB(weight, scrap)
			f.VPMADDUBSW(ones, scrap, scrap)
			f.VPADDW(scrap, size, size)
		}
		f.VPSLLW(U8(7), sum, sum)
		f.VMOVDQU(sum, Mem{Base: centres, Disp: vector * vectorBytes})
		f.VPSRLW(U8(8), size, size)
		f.VPOR(size, faults, faults)
		f.clear(scrap)
		f.VPCMPEQD(scrap, faults, faults)
		f.VMOVMSKPS(faults, fit[vector].As32())
	}
	f.SHLQ(U8(8), fit[1])
	f.ORQ(fit[1], fit[0])
	f.XORQ(U32(math.MaxUint16), fit[0])
	f.MOVQ(fit[0], f.Field("unfit"))
	f.Return()
}
