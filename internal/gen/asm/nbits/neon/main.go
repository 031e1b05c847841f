// Command neon generates the arm64 kernels for weights of a few bits.
package main

import (
	"fmt"
	"os"

	. "github.com/ortgo/ortgo/internal/gen/asm/arm64"
)

const (
	vectors   = 4 // in a panel's width
	lineBytes = vectors * VectorBytes
	halfBits  = 16
)

var (
	words, zeros = Vectors(0, 4), Vectors(4, 8)
	masks        = Vectors(24, 32)
)

type kernel struct {
	*File
	bits int
	out  R
}

func main() {
	f := new(File)
	for _, bits := range []int{2, 4, 8} {
		(&kernel{File: f, bits: bits}).dot()
		(&kernel{File: f, bits: bits}).expand()
		for rows := 1; rows <= 4; rows++ {
			(&kernel{File: f, bits: bits}).tile(rows)
		}
	}
	f.Write(os.Args[1], "nbits")
}

// start loads a mask for each of the first few weights in a word.
func (k *kernel) start(name, doc string, few int) {
	k.Kernel(fmt.Sprintf(name+"Panel16NEON", k.bits), "stripJob", doc)
	k.out = k.Variable("out")
	for i, mask := range masks[:few] {
		k.Splat(k.Constants(Temp), (1<<k.bits-1)<<(i*k.bits), mask)
	}
	for _, zero := range zeros {
		k.Broadcast(k.Field("zero"), zero)
	}
}

// load reads scales or zero points, which are float16 if a field says so.
func (k *kernel) load(from R, half string, to []V) {
	k.IfElse(k.Field(half), func() {
		k.Load(from.At(0), to[2:]...)
		for i, value := range to {
			k.Do(FCVTL[2][i%2], value, to[2+i/2])
		}
	}, func() { k.Load(from.At(0), to...) })
}

// eachBlock loads a block's zero points, if it has any, and hands body the loading of its scales and a loop over its words.
func (k *kernel) eachBlock(body func(loadScales func(to []V), eachWord func(do func()))) {
	scales, zeroPoints, lines, wordsLeft := k.Variable("scales"), k.Variable("zeros"), k.Variable("words"), k.Register()
	k.Times("blocks", k.Variable("blocks"), func() {
		k.If(k.Field("hasZeros"), func() { k.load(zeroPoints, "halfZeros", zeros) })
		body(func(to []V) { k.load(scales, "halfScales", to) }, func(do func()) {
			k.Repeat("words", k.Get(k.Field("wordCount"), wordsLeft), func() {
				k.Load(lines.At(0), words...)
				k.Go("ADD", lineBytes, lines)
				do()
			})
		})
		k.Advance(scales, "blockBytes", 1)
		k.Advance(zeroPoints, "blockBytes", 1)
		k.Advance(lines, "headerBytes", 1)
	})
}

// dot has two sets of sums, since one would make each FMA wait for the last.
func (k *kernel) dot() {
	perHalf := halfBits / k.bits
	k.start("dotF32U%d", "adds one row's products with a panel to out.", perHalf)
	row, rowSums := k.Variable("row"), k.Variable("rowSums")
	sums, totals := Vectors(8, 16), Vectors(16, 20)
	const inputs, weights V = 20, 21
	k.Load(k.out.At(0), totals...)
	k.eachBlock(func(loadScales func([]V), eachWord func(func())) {
		k.Clear(sums...)
		eachWord(func() {
			for i := range 2 * perHalf {
				if i%4 == 0 {
					k.Load(row.At(4*i), inputs)
				}
				for vector, word := range words {
					if i == perHalf {
						k.Do(SSHR, word, word, halfBits)
					}
					k.Do(AND, weights, word, masks[i%perHalf])
					k.Do(SCVTF, weights, weights)
					k.Do(FMLALane, sums[i%2*vectors+vector], weights, inputs, i%4)
				}
			}
			k.Go("ADD", 4*2*perHalf, row)
		})
		k.Go("FMOVS.P", rowSums.At(4), inputs)
		loadScales(words)
		for i, total := range totals {
			k.Do(FADD, sums[i], sums[i], sums[vectors+i])
			k.Do(FMLSLane, sums[i], zeros[i], inputs, 0)
			k.Do(FMLA, total, sums[i], words[i])
		}
	})
	k.Store(k.out.At(0), totals...)
	k.Go("RET")
}

func (k *kernel) expand() {
	k.start("expandU%dF32", "writes a panel's weights to out.", 1)
	factors, weights := Vectors(8, 12), Vectors(12, 16)
	k.eachBlock(func(loadScales func([]V), eachWord func(func())) {
		loadScales(factors)
		eachWord(func() {
			for bit := 0; bit < 2*halfBits; bit += k.bits {
				for i, weight := range weights {
					if bit > 0 {
						k.Do(SSHR, words[i], words[i], k.bits)
					}
					k.Do(AND, weight, words[i], masks[0])
					k.Do(SCVTF, weight, weight)
					k.Do(FSUB, weight, weight, zeros[i])
					k.Do(FMUL, weight, weight, factors[i])
				}
				k.Store(k.out.At(0), weights...)
				k.Go("ADD", lineBytes, k.out)
			}
		})
	})
	k.Go("RET")
}
