package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// dot has several sets of sums, to hide the latency of FMA.
func (f file) dot() (name string) {
	name = fmt.Sprintf("dotF32U%dStrip%d%s", f.bits, panels*width, target.Suffix)
	f.Kernel(name, "stripJob", "adds the products of one row and a strip to out.")
	row, rowSums, all := RBX, RDX, target.Vectors
	sums, totals, loaded := all[:8], all[8:][:vectors], all[8+vectors:][:vectors]
	mask, value, weight := all[len(all)-3], all[len(all)-2], all[len(all)-1]
	f.MOVQ(f.Field("row"), row)
	f.MOVQ(f.Field("rowSums"), rowSums)
	f.MOVQ(f.Field("out"), out)
	f.clear(totals...)
	f.eachBlock(panels, func() {
		f.clear(sums...)
		f.eachWord(panels, func() {
			for v, word := range loaded {
				f.VMOVUPS(vectorAt(words, v), word)
			}
			perHalf := halfBits / f.bits
			for i := range 2 * perHalf {
				f.VBROADCASTSS(Mem{Base: row, Disp: 4 * i}, value)
				f.VMOVUPS(f.constant((1<<f.bits-1)<<(i%perHalf*f.bits)), mask)
				for v, word := range loaded {
					if i == perHalf {
						f.VPSRLD(U8(halfBits), word, word)
					}
					f.and(mask, word, weight)
					f.VCVTDQ2PS(weight, weight)
					f.VFMADD231PS(value, weight, sums[(i*vectors+v)%len(sums)])
				}
			}
			f.ADDQ(U8(4*2*perHalf), row)
		})
		for half := len(sums) / 2; half >= vectors; half /= 2 {
			for i, sum := range sums[:half] {
				f.VADDPS(sums[half+i], sum, sum)
			}
		}
		f.VBROADCASTSS(Mem{Base: rowSums}, value)
		f.loadZeros(loaded)
		for v, zero := range loaded {
			f.VFNMADD231PS(value, zero, sums[v])
		}
		f.load(scales, "halfScales", loaded)
		for v, scale := range loaded {
			f.VFMADD231PS(scale, sums[v], totals[v])
		}
		f.ADDQ(U8(4), rowSums)
	})
	for v, total := range totals {
		f.VADDPS(vectorAt(out, v), total, total)
		f.VMOVUPS(total, vectorAt(out, v))
	}
	f.Return()
	return name
}

func (f file) expand() (name string) {
	name = fmt.Sprintf("expandU%dF32Panel16%s", f.bits, target.Suffix)
	f.Kernel(name, "stripJob", "writes some blocks of a panel as floats.")
	all, count, perWord := target.Vectors, width/target.Lanes, 2*halfBits/f.bits
	scale, zero, loaded, mask, weight := all[0:count], all[2:][:count], all[4:][:count], all[6], all[7]
	f.VMOVUPS(f.constant(1<<f.bits-1), mask)
	f.MOVQ(f.Field("out"), out)
	f.eachBlock(1, func() {
		f.loadZeros(zero)
		f.load(scales, "halfScales", scale)
		f.eachWord(1, func() {
			for v, word := range loaded {
				f.VMOVUPS(vectorAt(words, v), word)
			}
			for i := range perWord {
				for v, word := range loaded {
					f.VPSRLD(U8(i*f.bits), word, weight)
					f.and(mask, weight, weight)
					f.VCVTDQ2PS(weight, weight)
					f.VSUBPS(zero[v], weight, weight)
					f.VMULPS(scale[v], weight, weight)
					f.VMOVUPS(weight, vectorAt(out, i*count+v))
				}
			}
			f.ADDQ(U32(perWord*4*width), out)
		})
	})
	f.Return()
	return name
}
