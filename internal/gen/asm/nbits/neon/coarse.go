package main

import (
	"fmt"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

// coarse multiplies 4-bit weights by a few rows of signed bytes. The registers hold a run's sums, and
// the totals stay in out.
func coarse(f *File, rows int) {
	f.Kernel(fmt.Sprintf("gemmI8U4Tile%dx16NEONDot", rows), "panelJob", "adds the products of rounded rows and a panel to out.")
	k := &kernel{File: f, lines: f.Variable("lines"), out: f.Variable("out")}
	sums, halves, inputs := Vectors(8, 8+rows*vectors), Vectors(24, 26), Vectors(26, 26+rows)
	const nibbles V = 31
	runs, offset, runsLeft := f.Registers(rows), f.Register(), f.Register()
	f.Get(f.Field("runs"), runs[0])
	for i, run := range runs[1:] {
		f.Go("ADD", f.Get(f.Field("runStride"), Temp), runs[i], run)
	}
	f.Splat(f.Constants(Temp), 0x0f0f0f0f, nibbles)
	k.defaultZeros()
	k.eachBlock(func(scales R, eachWord func(func())) {
		f.Repeat("runs", f.Get(f.Field("blockRuns"), runsLeft), func() {
			f.Clear(sums...)
			f.Get("$run_bytes", offset)
			eachWord(func() {
				for row, run := range runs {
					f.Go("FMOVD", fmt.Sprintf("(%v)(%v)", run, offset), inputs[row])
				}
				f.Go("ADD", 8, offset)
				for vector, word := range words {
					f.Do(AND, halves[0], word, nibbles)
					f.Do(USHRBytes, halves[1], word, 4)
					for half, weights := range halves {
						for row, input := range inputs {
							f.Do(SDOTLane, sums[row*vectors+vector], weights, input, half)
						}
					}
				}
			})
			f.Load(scales.At(0), words...)
			for row, run := range runs {
				k.addRun(run, sums[row*vectors:][:vectors], k.out.At(row*lineBytes))
			}
		})
	})
	f.Go("RET")
}

// addRun adds one row's sums to its totals, with the block's scales in words, and moves on to the next run.
func (k *kernel) addRun(run R, sums []V, at Mem) {
	const scale, inputSum V = 24, 25
	totals := Vectors(26, 26+vectors)
	k.Go("FMOVS", fmt.Sprintf("run_scale(%v)", run), scale)
	k.Go("FMOVS", fmt.Sprintf("run_sum(%v)", run), inputSum)
	k.Go("ADD", "$run__size", run)
	k.Load(at, totals...)
	for i, sum := range sums {
		k.Do(SCVTF, sum, sum)
		k.Do(FMULLane, sum, sum, scale, 0)
		k.Do(FMLSLane, sum, zeros[i], inputSum, 0)
		k.Do(FMLA, totals[i], sum, words[i])
	}
	k.Store(at, totals...)
}
