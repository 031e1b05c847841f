//go:build !noasm

package strided

import "github.com/ortgo/ortgo/internal/platform/isa"

// Runs are left to Go's copy. Nothing streams: arm64 cores notice long writes by themselves, and stop caching them.
func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	set := *sets[isa.Portable]
	set.transposers = [sizeClasses][]transposer{
		{{16, 16, transpose8Tile16x16NEON}, {8, 8, transpose8Tile8x8NEON}},
		{{8, 16, transpose16Tile8x16NEON}, {8, 8, transpose16Tile8x8NEON}},
		{{4, 8, transpose32Tile4x8NEON}, {4, 4, transpose32Tile4x4NEON}},
		{{2, 4, transpose64Tile2x4NEON}, {2, 2, transpose64Tile2x2NEON}},
	}
	copy(set.split[2:], []kernel{split2ChannelsNEON, split3ChannelsNEON, split4ChannelsNEON})
	copy(set.join[2:], []kernel{join2ChannelsNEON, join3ChannelsNEON, join4ChannelsNEON})
	sets[isa.NEON] = &set
	return sets
}
