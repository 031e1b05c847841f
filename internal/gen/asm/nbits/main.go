// Command nbits generates the kernels for weights of 2, 4 and 8 bits with a scale for each block.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

const (
	vectors     = 2
	vectorBytes = 32
	lineBytes   = vectors * vectorBytes
	halfBits    = 16
	ways        = 4 // sets of sums, to hide the latency of FMA
	lookAhead   = 1024
)

var (
	lines, row, rowSums, out = RAX, RBX, RDX, RSI
	blocksLeft, wordsLeft    = R8, RCX
	scales, zeros            = R9, R10

	words = argblock.Y[12:14]
)

type file struct {
	*argblock.File
	bits  int
	masks []Mem // for each weight in half a word
}

func vectorAt(base Register, vector int) Mem { return Mem{Base: base, Disp: vector * vectorBytes} }

func main() {
	f := file{File: argblock.NewFile()}
	for f.bits = 2; f.bits <= 8; f.bits *= 2 {
		f.masks = nil
		for bit := 0; bit < halfBits; bit += f.bits {
			f.masks = append(f.masks, f.Constant(fmt.Sprintf("mask%dAt%d", f.bits, bit), (1<<f.bits-1)<<bit))
		}
		f.dot()
		f.expand()
	}
	nibbles, ones := f.Constant("nibbles", 0x0f0f0f0f), f.Constant("ones", 0x00010001)
	for rows := 1; rows <= 4; rows++ {
		f.coarse(rows, nibbles, ones)
	}
	f.Write()
}

// eachBlock leaves scales pointing at the block's, and lines at its first words.
func (f file) eachBlock(body func()) {
	f.MOVQ(f.Field("lines"), lines)
	f.MOVQ(f.Field("out"), out)
	f.MOVQ(f.Field("blocks"), blocksLeft)
	f.Repeat("blocks", blocksLeft, func() {
		f.PREFETCHT0(Mem{Base: lines, Disp: lookAhead})
		f.MOVQ(lines, scales)
		f.IMUL3Q(U8(lineBytes), f.Field("hasZeros"), zeros)
		f.ADDQ(lines, zeros)
		f.LEAQ(Mem{Base: zeros, Disp: lineBytes}, lines)
		body()
	})
}

func (f file) loadZeros(to []VecPhysical) {
	f.IfElse(f.Field("hasZeros"), func() {
		for v, zero := range to {
			f.VMOVUPS(vectorAt(zeros, v), zero)
		}
	}, func() {
		for _, zero := range to {
			f.VBROADCASTSS(f.Field("zero"), zero)
		}
	})
}

func (f file) eachWord(body func()) {
	f.MOVQ(f.Field("words"), wordsLeft)
	f.Repeat("words", wordsLeft, func() {
		f.PREFETCHT0(Mem{Base: lines, Disp: lookAhead})
		for v, word := range words {
			f.VMOVDQU(vectorAt(lines, v), word)
		}
		body()
		f.ADDQ(U8(lineBytes), lines)
	})
}

func (f file) dot() {
	f.Kernel(fmt.Sprintf("dotF32U%dPanel16AVX2", f.bits), "panelJob", "adds the products of one row and a panel to out.")
	sums, totals, mask, value, weight := argblock.Y[:ways*vectors], argblock.Y[8:10], Y11, Y14, Y15
	f.MOVQ(f.Field("row"), row)
	f.MOVQ(f.Field("rowSums"), rowSums)
	f.VZEROALL()
	f.eachBlock(func() {
		for _, sum := range sums {
			f.VXORPS(sum.AsX(), sum.AsX(), sum.AsX())
		}
		f.eachWord(func() {
			count := 2 * len(f.masks)
			for i := range count {
				f.VBROADCASTSS(Mem{Base: row, Disp: 4 * i}, value)
				f.VMOVDQU(f.masks[i%len(f.masks)], mask)
				for v, word := range words {
					if i == len(f.masks) {
						f.VPSRLD(U8(halfBits), word, word)
					}
					f.VPAND(mask, word, weight)
					f.VCVTDQ2PS(weight, weight)
					f.VFMADD231PS(value, weight, sums[i%ways*vectors+v])
				}
			}
			f.ADDQ(U8(4*count), row)
		})
		for half := len(sums) / 2; half >= vectors; half /= 2 {
			for i, sum := range sums[:half] {
				f.VADDPS(sums[half+i], sum, sum)
			}
		}
		f.VBROADCASTSS(Mem{Base: rowSums}, value)
		f.loadZeros(words)
		for v, total := range totals {
			f.VFNMADD231PS(value, words[v], sums[v])
			f.VFMADD231PS(vectorAt(scales, v), sums[v], total)
		}
		f.ADDQ(U8(4), rowSums)
	})
	for v, total := range totals {
		f.VADDPS(vectorAt(out, v), total, total)
		f.VMOVUPS(total, vectorAt(out, v))
	}
	f.Return()
}

func (f file) expand() {
	f.Kernel(fmt.Sprintf("expandU%dF32Panel16AVX2", f.bits), "panelJob", "writes some blocks of a panel as floats.")
	scale, zero, mask, weight := argblock.Y[0:2], argblock.Y[2:4], Y4, Y5
	f.VMOVDQU(f.masks[0], mask)
	f.eachBlock(func() {
		f.loadZeros(zero)
		for v := range vectors {
			f.VMOVUPS(vectorAt(scales, v), scale[v])
		}
		f.eachWord(func() {
			count := 2 * len(f.masks)
			for i := range count {
				for v, word := range words {
					f.VPSRLD(U8(i*f.bits), word, weight)
					f.VPAND(mask, weight, weight)
					f.VCVTDQ2PS(weight, weight)
					f.VSUBPS(zero[v], weight, weight)
					f.VMULPS(scale[v], weight, weight)
					f.VMOVUPS(weight, vectorAt(out, i*vectors+v))
				}
			}
			f.ADDQ(U32(count*lineBytes), out)
		})
	})
	f.Return()
}
