// Command qgemm generates the kernels that multiply bytes by packed 8-bit weights.
package main

import (
	"math"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/asmgen/argblock"
)

const (
	tileRows    = 6
	vectors     = 2 // in a row of a tile
	vectorBytes = 32
	stepBytes   = vectors * vectorBytes
	stepDepth   = 4
	groupSteps  = 4
)

type file struct {
	*argblock.File
	oneWords, oneBytes, ceiling, interleaved Mem
}

func main() {
	f := file{File: argblock.NewFile()}
	f.oneWords, f.oneBytes = f.Constant("oneWords", 0x00010001), f.Constant("oneBytes", 0x01010101)
	f.ceiling, f.interleaved = f.Constant("ceiling", math.Float32bits(math.MaxInt16)), f.Constant("interleaved", 0, 4, 1, 5, 2, 6, 3, 7)
	for rows := 1; rows <= tileRows; rows++ {
		(&tile{file: f, rows: rows}).generate()
	}
	f.survey()
	f.Write()
}

func (f file) clear(registers ...VecPhysical) {
	for _, r := range registers {
		f.VPXOR(r.AsX(), r.AsX(), r.AsX())
	}
}

// survey finds which steps are safe for VPMADDUBSW, and whether their sums together fit 16 bits.
// With bytes from 0 to 255 and weights w, a sum lies within 128·Σ|w| of 128·Σw, whose negative is the centre.
func (f file) survey() {
	f.Kernel("surveyI8AVX2", "surveyJob", "centres four steps, and checks how large their sums can be.")
	weights, sums, sizes := argblock.Y[0:2], argblock.Y[2:4], argblock.Y[4:6]
	flip, ones, pairLimit, faults, scrap, other := Y6, Y7, Y8, Y9, Y10, Y11
	raw, zeros, out, large, used := RAX, RBX, RCX, RDX, RSI
	f.MOVQ(f.Field("raw"), raw)
	f.MOVQ(f.Field("zeros"), zeros)
	f.MOVQ(f.Field("weights"), out)
	f.XORQ(large, large)
	f.XORQ(used, used)
	f.VPBROADCASTB(f.Field("flip"), flip)
	f.VMOVDQU(f.oneBytes, ones)
	f.VMOVDQU(f.oneWords, pairLimit)
	f.VPSLLW(U8(7), pairLimit, pairLimit)
	f.clear(argblock.Y[2:6]...)
	for step := range groupSteps {
		f.clear(faults)
		for v, w := range weights {
			zero := Mem{Base: zeros, Disp: v * vectorBytes}
			f.VPXOR(Mem{Base: raw, Disp: step*stepBytes + v*vectorBytes}, flip, scrap)
			f.VPSUBB(zero, scrap, w)
			f.VPSUBSB(zero, scrap, scrap)
			f.VPXOR(w, scrap, scrap)
			f.VPOR(scrap, faults, faults)
			f.VPMADDUBSW(w, ones, scrap)
			f.VPABSW(scrap, scrap)
			f.VPCMPGTW(pairLimit, scrap, scrap)
			f.VPOR(scrap, faults, faults)
		}
		safe, omit, store := f.NewLabel("safe"), f.NewLabel("omit"), f.NewLabel("store")
		f.VPTEST(faults, faults)
		f.JE(safe)
		f.ORQ(U8(1<<step), large)
		f.Place(omit)
		f.clear(weights...)
		f.JMP(store)
		f.Place(safe)
		f.TESTB(U8(1<<step), f.Field("skip"))
		f.JNE(omit)
		f.VPOR(weights[0], weights[1], scrap)
		f.VPTEST(scrap, scrap)
		f.JE(store)
		f.ORQ(U8(1<<step), used)
		f.Place(store)
		for v, w := range weights {
			f.VMOVDQU(w, Mem{Base: out, Disp: step*stepBytes + v*vectorBytes})
			f.VPMADDUBSW(w, ones, scrap)
			f.VPSUBW(scrap, sums[v], sums[v])
			f.VPABSB(w, other)
			f.VPMADDUBSW(ones, other, other)
			f.VPADDW(other, sizes[v], sizes[v])
		}
	}
	f.MOVQ(large, f.Field("large"))
	f.MOVQ(used, f.Field("used"))
	f.MOVQ(f.Field("centres"), out)
	for v, sum := range sums {
		f.VPSLLW(U8(7), sum, sum)
		f.VMOVDQU(sum, Mem{Base: out, Disp: v * vectorBytes})
	}
	f.VPOR(sizes[0], sizes[1], scrap)
	f.VPSRLW(U8(8), scrap, scrap)
	f.XORQ(RAX, RAX)
	f.VPTEST(scrap, scrap)
	f.SETNE(AL)
	f.MOVQ(RAX, f.Field("overflows"))
	f.Return()
}
