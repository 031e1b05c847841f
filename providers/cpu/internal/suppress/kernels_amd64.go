//go:build !noasm

package suppress

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]kernel) map[isa.Set]kernel {
	sets[isa.AVX2] = overlapsAnyFloat32x8AVX2
	return sets
}
