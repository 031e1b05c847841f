package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
)

// The vectors of a table, as in the kernels' package.
const (
	tableStart = 12 + 4*iota
	tableScale
	tableBias
	tableZero
)

// depthwise keeps the sums of three lines of the output: those that have met one line of the window, two, and all three.
// AVX-512 has registers for the weights and a line's three vectors as well.
func (f file) depthwise(stride int) {
	f.Kernel(fmt.Sprintf("depthwiseU8Stride%d%s", stride, suffix), "depthwiseJob", "convolves by a 3×3 window, a vector at a time down some lines.")
	table, data, out, from, to, channels, vectorsLeft, linesLeft := RAX, RBX, RCX, RDX, RSI, R8, R9, R10
	all := target.Vectors
	sums, pairs, thirds, quads := [3][]VecPhysical{all[0:4], all[4:8], all[8:12]}, all[12], all[13], all[14]
	entry := func(vector int) Mem { return Mem{Base: table, Disp: vector * vectorBytes} }
	held := func(register int, at Mem) Op {
		if !target.Wide {
			return at
		}
		f.VMOVUPS(at, all[register])
		return all[register]
	}
	for i, register := range []GPPhysical{table, data, out, channels, vectorsLeft} {
		f.MOVQ(f.Field([]string{"table", "data", "out", "channels", "count"}[i]), register)
	}
	var weights []Op
	for i := range tableStart {
		weights = append(weights, held(16+i, entry(i)))
	}
	unpackBytes, unpackWords := []func(...Op){f.VPUNPCKLBW, f.VPUNPCKHBW}, []func(...Op){f.VPUNPCKLWD, f.VPUNPCKHWD}

	// line multiplies the next line of the input by some lines of the window, the last first.
	line := func(windowLines ...int) {
		left, middle := held(28, Mem{Base: from}), held(29, Mem{Base: from, Index: channels, Scale: 1})
		right := held(30, Mem{Base: from, Index: channels, Scale: 2})
		for vector := range 4 {
			if vector%2 == 0 {
				f.VMOVUPS(left, pairs)
				unpackBytes[vector/2](middle, pairs, pairs)
				f.VMOVUPS(right, thirds)
				unpackBytes[vector/2](thirds, thirds, thirds)
			}
			unpackWords[vector%2](thirds, pairs, quads)
			for _, y := range windowLines {
				if y == 0 {
					f.VMOVUPS(entry(tableStart+vector), sums[y][vector])
				} else {
					f.VMOVUPS(sums[y-1][vector], sums[y][vector])
				}
				f.DotBytes(weights[4*y+vector], quads, sums[y][vector])
			}
		}
		f.ADDQ(f.Field("dataPitch"), from)
	}
	f.Repeat("vectors", vectorsLeft, func() {
		f.MOVQ(data, from)
		f.MOVQ(out, to)
		f.MOVQ(f.Field("lines"), linesLeft)
		line(0)
		if stride == 1 {
			line(1, 0)
		}
		f.Repeat("lines", linesLeft, func() {
			if stride == 1 {
				line(2, 1, 0)
			} else {
				line(1)
				line(2, 0)
			}
			f.VMOVUPS(f.narrow(sums[2], entry, quads), Mem{Base: to})
			f.ADDQ(f.Field("outPitch"), to)
		})
		f.ADDQ(f.Field("dataStep"), data)
		f.ADDQ(f.Field("outStep"), out)
	})
	f.Return()
}

// narrow turns four vectors of sums into bytes. Packing within lanes undoes the order that unpacking gave them.
func (f file) narrow(sums []VecPhysical, entry func(vector int) Mem, scrap VecPhysical) VecPhysical {
	for vector, sum := range sums {
		f.VCVTDQ2PS(sum, sum)
		f.VMOVUPS(entry(tableScale+vector), scrap)
		f.VFMADD213PS(entry(tableBias+vector), scrap, sum)
		f.VCVTPS2DQ(sum, sum)
	}
	for vector := 0; vector < len(sums); vector += 2 {
		f.VPACKSSDW(sums[vector+1], sums[vector], sums[vector])
		f.VPADDSW(entry(tableZero), sums[vector], sums[vector])
	}
	bytes := sums[0]
	f.VPACKUSWB(sums[2], bytes, bytes)
	f.VPMAXUB(entry(tableZero+1), bytes, bytes)
	f.VPMINUB(entry(tableZero+2), bytes, bytes)
	f.VXORPS(entry(tableZero+3), bytes, bytes)
	return bytes
}
