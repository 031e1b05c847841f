package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/argblock"
)

// The layout of the kernel package's run.
const (
	runScale = 32
	runSum   = 36
	runBytes = 40
)

// coarse multiplies 4-bit weights by a few rows of signed bytes. The registers hold a run's 16-bit
// sums, and the totals stay in out.
func (f file) coarse(rows int, nibbles, ones Mem) {
	f.Kernel(fmt.Sprintf("gemmI8U4Tile%dx16AVX2", rows), "panelJob", "adds the products of rounded rows and a panel to out.")
	runs, cursor, runsLeft, one, three := RBX, RDX, R11, R12, R13
	sums, high, mask, value, product := argblock.Y[:rows*vectors], argblock.Y[8:10], Y11, Y14, Y15
	at := func(base Register, row, offset int) Mem {
		return []Mem{{Base: base}, {Base: base, Index: one, Scale: 1}, {Base: base, Index: one, Scale: 2}, {Base: base, Index: three, Scale: 1}}[row].Offset(offset)
	}
	f.MOVQ(f.Field("runs"), runs)
	f.MOVQ(f.Field("runStride"), one)
	f.IMUL3Q(U8(3), one, three)
	f.VMOVDQU(nibbles, mask)
	f.eachBlock(func() {
		f.MOVQ(f.Field("blockRuns"), runsLeft)
		f.Repeat("runs", runsLeft, func() {
			for _, sum := range sums {
				f.VPXOR(sum.AsX(), sum.AsX(), sum.AsX())
			}
			f.MOVQ(runs, cursor)
			f.eachWord(func() {
				for v, word := range words {
					f.VPSRLD(U8(4), word, high[v])
					f.VPAND(mask, word, word)
					f.VPAND(mask, high[v], high[v])
				}
				for half, weights := range [][]VecPhysical{words, high} {
					for row := range rows {
						f.VBROADCASTSS(at(cursor, row, 4*half), value)
						for v, w := range weights {
							f.VPMADDUBSW(value, w, product)
							f.VPADDW(product, sums[row*vectors+v], sums[row*vectors+v])
						}
					}
				}
				f.ADDQ(U8(8), cursor)
			})
			f.loadZeros(words)
			for row := range rows {
				f.VBROADCASTSS(at(runs, row, runScale), value)
				f.VBROADCASTSS(at(runs, row, runSum), product)
				for v, sum := range sums[row*vectors:][:vectors] {
					f.VPMADDWD(ones, sum, sum)
					f.VCVTDQ2PS(sum, sum)
					f.VMULPS(value, sum, sum)
					f.VFNMADD231PS(product, words[v], sum)
					f.VMOVUPS(vectorAt(scales, v), high[v])
					f.VFMADD213PS(vectorAt(out, row*vectors+v), high[v], sum)
					f.VMOVUPS(sum, vectorAt(out, row*vectors+v))
				}
			}
			f.ADDQ(U8(runBytes), runs)
		})
	})
	f.Return()
}
