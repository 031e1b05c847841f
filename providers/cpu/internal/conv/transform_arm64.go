//go:build !noasm

package conv

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]*transformSet) map[isa.Set]*transformSet {
	sets[isa.NEON] = &transformsNEON
	return sets
}
