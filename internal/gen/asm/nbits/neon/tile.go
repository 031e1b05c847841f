package main

import (
	"fmt"
	"math"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

// tile multiplies a panel by a few rows of signed bytes. The registers hold a run's sums, and the totals stay in memory.
// SDOT takes signed bytes, so 128 is taken from weights of 8 bits, and from their zero points.
func (k *kernel) tile(rows int) {
	k.Kernel(fmt.Sprintf("gemmI8U%dTile%dx16NEONDot", k.bits, rows), "stripJob", "multiplies quantised rows by a panel.")
	sums, inputs := Vectors(8, 8+rows*vectors), Vectors(26, 26+rows)
	const weights, mask V = 24, 31
	runs, runsLeft, totals := k.Registers(rows), k.Register(), k.Variable("totals")
	k.Get(k.Field("input"), runs[0])
	for i, run := range runs[1:] {
		k.Go("ADD", k.Get(k.Field("inputStride"), Temp), runs[i], run)
	}
	k.Load(k.Get(k.Field("bias"), Temp).At(0), words...)
	for row := range rows {
		k.Store(totals.At(row*lineBytes), words...)
	}
	// The rows' sums already carry a zero point that is the same for all.
	bits, factor := uint32(1<<k.bits-1)*0x01010101, float32(1)
	if k.bits == 8 {
		bits, factor = 0x80808080, 0
	}
	k.Splat(k.Constants(Temp), bits, mask)
	for _, zero := range zeros {
		k.Splat(k.Constants(Temp), math.Float32bits(factor), zero)
	}
	k.eachBlock(func(loadScales func([]V), eachWord func(func())) {
		if k.bits == 8 {
			k.If(k.Field("hasZeros"), func() {
				k.Splat(k.Constants(Temp), math.Float32bits(128), weights)
				k.Apply(FSUB, zeros, weights)
			})
		}
		k.Repeat("runs", k.Get(k.Field("blockRuns"), runsLeft), func() {
			k.Clear(sums...)
			eachWord(func() {
				fields := 8 / k.bits
				for row, run := range runs {
					k.Go(map[int]string{1: "FMOVS.P", 2: "FMOVD.P", 4: "FMOVQ.P"}[fields], run.At(4*fields), inputs[row])
				}
				for vector, word := range words {
					for field := range fields {
						k.unpack(weights, word, mask, field)
						for row, input := range inputs {
							k.Do(SDOTLane, sums[row*vectors+vector], weights, input, field)
						}
					}
				}
			})
			loadScales(words)
			for row, run := range runs {
				k.addRun(run, sums[row*vectors:][:vectors], totals.At(row*lineBytes))
			}
		})
	})
	out := k.Variable("out")
	for row := range rows {
		k.Load(totals.At(row*lineBytes), words...)
		k.Store(out.At(0), words...)
		k.Advance(out, "outStride", 1)
	}
	k.Go("RET")
}

// unpack takes one field from every byte of a word.
func (k *kernel) unpack(to, word, mask V, field int) {
	switch {
	case k.bits == 8:
		k.Do(EOR, to, word, mask)
	case field == 0:
		k.Do(AND, to, word, mask)
	default:
		k.Do(USHRBytes, to, word, field*k.bits)
		if (field+1)*k.bits < 8 {
			k.Do(AND, to, to, mask)
		}
	}
}

// addRun adds one row's sums to its totals, with the block's scales in words, and moves on to the next run.
func (k *kernel) addRun(run R, sums []V, at Mem) {
	const tail V = 25 // the scale, and then the sum
	totals := Vectors(26, 26+vectors)
	k.Go("FMOVD.P", run.At(8), tail)
	k.Load(at, totals...)
	for i, sum := range sums {
		k.Do(SCVTF, sum, sum)
		k.Do(FMLSLane, sum, zeros[i], tail, 1)
		k.Do(FMULLane, sum, sum, tail, 0)
		k.Do(FMLA, totals[i], sum, words[i])
	}
	k.Store(at, totals...)
}
