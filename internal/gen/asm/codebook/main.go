// Command codebook generates the kernel that turns 4-bit codes into the floats that they stand for.
package main

import (
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

const (
	vectorBytes = 32
	lineBytes   = 2 * vectorBytes
	wordCodes   = 8
)

func vectorAt(base Register, vector int) Mem { return Mem{Base: base, Disp: vector * vectorBytes} }

func main() {
	f := argblock.NewFile()
	lines, out, blocksLeft, wordsLeft := RAX, RSI, R8, RCX
	levels, scales, words := argblock.Y[0:2], argblock.Y[2:4], argblock.Y[4:6]
	code, upper, low, high := Y6, Y7, Y8, Y9
	loadLine := func(to []VecPhysical) {
		for v, register := range to {
			f.VMOVUPS(vectorAt(lines, v), register)
		}
		f.ADDQ(U8(lineBytes), lines)
	}

	f.Kernel("expandCodesF32Strip16AVX2", "expandJob", "writes some blocks of a strip as floats.")
	f.MOVQ(f.Field("levels"), lines)
	loadLine(levels)
	f.MOVQ(f.Field("lines"), lines)
	f.MOVQ(f.Field("out"), out)
	f.MOVQ(f.Field("blocks"), blocksLeft)
	f.Repeat("blocks", blocksLeft, func() {
		loadLine(scales)
		f.MOVQ(f.Field("words"), wordsLeft)
		f.Repeat("words", wordsLeft, func() {
			loadLine(words)
			for i := range wordCodes {
				for v, word := range words {
					// A permutation reads the three low bits of a code, and the fourth chooses between two of them.
					f.VPSRLD(U8(4*i), word, code)
					f.VPSLLD(U8(28-4*i), word, upper)
					f.VPERMPS(levels[0], code, low)
					f.VPERMPS(levels[1], code, high)
					f.VBLENDVPS(upper, high, low, low)
					f.VMULPS(scales[v], low, low)
					f.VMOVUPS(low, vectorAt(out, 2*i+v))
				}
			}
			f.ADDQ(U32(wordCodes*lineBytes), out)
		})
	})
	f.Return()
	f.Write()
}
