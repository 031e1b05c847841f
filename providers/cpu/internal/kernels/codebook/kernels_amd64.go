//go:build !noasm

package codebook

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]kernel) map[isa.Set]kernel {
	sets[isa.AVX2] = expandCodesF32Strip16AVX2
	return sets
}
