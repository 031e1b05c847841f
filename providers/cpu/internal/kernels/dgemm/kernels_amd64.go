//go:build !noasm

package dgemm

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]kernel) map[isa.Set]kernel {
	sets[isa.AVX2], sets[isa.AVX512] = kernel{8, tileAVX2}, kernel{32, tileAVX512}
	return sets
}
