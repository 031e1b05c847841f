//go:build !noasm

package stencil

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	// Two registers count as one vector, which then holds a whole group of Octets.
	sets[isa.NEON] = &kernelSet{lanes: 8, runs: true, tiles: tilesNEON}
	return sets
}
