//go:build !noasm

package planar

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]mergers) map[isa.Set]mergers {
	sets[isa.AVX2] = mergers{addRunsAVX2, maxRunsAVX2}
	return sets
}
