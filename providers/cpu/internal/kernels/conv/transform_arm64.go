//go:build !noasm

package conv

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*transformSet) map[isa.Set]*transformSet {
	sets[isa.NEON] = &transformsNEON
	return sets
}
