//go:build !noasm

package nms

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]kernel) map[isa.Set]kernel {
	sets[isa.AVX2] = overlapsAnyFloat32x8AVX2
	return sets
}
