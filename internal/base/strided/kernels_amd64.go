//go:build amd64 && !noasm

package strided

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet {
	sets[isa.AVX2] = &kernelSet{
		copyRuns:   copyRunsAVX2,
		streamRuns: streamRunsAVX2,
		fillRuns:   [...]kernel{fillRuns8AVX2, fillRuns16AVX2, fillRuns32AVX2, fillRuns64AVX2, fillRuns128AVX2},
		streamFill: [...]kernel{streamFill8AVX2, streamFill16AVX2, streamFill32AVX2, streamFill64AVX2, streamFill128AVX2},
		transposers: [sizeClasses][]transposer{
			{{16, 32, transpose8Tile16x32AVX2}, {16, 16, transpose8Tile16x16AVX2}, {8, 8, transpose8Tile8x8AVX2}},
			{{8, 16, transpose16Tile8x16AVX2}, {8, 8, transpose16Tile8x8AVX2}},
			{{4, 8, transpose32Tile4x8AVX2}, {4, 4, transpose32Tile4x4AVX2}},
			{{2, 4, transpose64Tile2x4AVX2}, {2, 2, transpose64Tile2x2AVX2}},
		},
		streamTranspose: [sizeClasses]kernel{2: streamTranspose32Tile4x8AVX2, 3: streamTranspose64Tile2x4AVX2},
		split: [...]kernel{
			2: split2ChannelsAVX2, split3ChannelsAVX2, split4ChannelsAVX2, split5ChannelsAVX2, split6ChannelsAVX2, split7ChannelsAVX2,
		},
		join: [...]kernel{
			2: join2ChannelsAVX2, join3ChannelsAVX2, join4ChannelsAVX2, join5ChannelsAVX2, join6ChannelsAVX2, join7ChannelsAVX2,
		},
	}
	return sets
}
