//go:build !noasm

package resample

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]kernelSet[uint8]) map[isa.Set]kernelSet[uint8] {
	sets[isa.AVX2] = kernelSet[uint8]{across: acrossAVX2, down: downAVX2, halves: true}
	return sets
}
