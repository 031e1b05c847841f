//go:build !noasm

package matmul

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		dots: dotsF32x8AVX2, halves: gemvF16x64AVX2, choose: chooseF32AVX2, turn: turnF32AVX2,
		combine: []combiner{{64, combineF32x64AVX2}, {32, combineF32x32AVX2}, {8, combineF32x8AVX2}},
	}
	return sets
}
