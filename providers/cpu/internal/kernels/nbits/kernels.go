package nbits

import (
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/blocking"
)

//go:generate go -C ../../../../../internal/gen/asm run ./nbits/neon ../../../providers/cpu/internal/kernels/nbits/neon
//go:generate go -C ../../../../../internal/gen/asm run ./nbits -pkg nbits -out ../../../providers/cpu/internal/kernels/nbits/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/nbits/avx2_amd64.go
//go:generate go -C ../../../../../internal/gen/asm run ./nbits avxvnni -pkg nbits -out ../../../providers/cpu/internal/kernels/nbits/avxvnni_amd64.s -stubs ../../../providers/cpu/internal/kernels/nbits/avxvnni_amd64.go
//go:generate go -C ../../../../../internal/gen/asm run ./nbits avx512 -pkg nbits -out ../../../providers/cpu/internal/kernels/nbits/avx512_amd64.s -stubs ../../../providers/cpu/internal/kernels/nbits/avx512_amd64.go

// stripJob is the argument of a kernel, which works on some blocks of one strip.
type stripJob struct {
	// The parts of the first block. From one block to the next is blockBytes, of which headerBytes are not words.
	scales, zeros, words    *byte
	blockBytes, headerBytes int
	blocks, wordCount       int // the words of a column in a block or, for a tile kernel, in a run
	// Each is 1 or 0.
	hasZeros, halfScales, halfZeros int
	zero                            float32 // for weights that have none

	// A dot kernel adds one row's products to out. It reads the row as prescale leaves it.
	row, rowSums *float32
	// An expanding kernel writes the weights of one panel to out.
	out *float32

	// A tile kernel multiplies a few quantised rows. Their sums grow in totals, which has NR for each row,
	// from the NR values of bias, and then go to out.
	input                             *byte
	bias, totals                      *float32
	blockRuns, inputStride, outStride int

	// The kernel prefetches at ahead, and moves on by aheadStep each time: for each panel, once in a word and twice in a block.
	ahead     uintptr
	aheadStep int
}

// quantizeJob is the argument of the kernel that rounds whole blocks of a row.
type quantizeJob struct {
	floats                      *float32
	runs                        *byte
	blocks, blockRuns, runDepth int
	sumFactor                   float32
	order                       [pieceDepth]byte // of a piece's bytes
}

// byBits has something for weights of 2, 4 and 8 bits.
type byBits[T any] [3]T

type kernelSet struct {
	blocking.Descriptor // of the tile kernels
	dot, expand         byBits[func(*stripJob)]
	// In float32, up to fewRows read the narrow weights, each for itself. More share an expanded copy.
	fewRows    int
	tiles      byBits[[]func(*stripJob)] // by rows-1; nil where bytes are no faster than floats
	quantize   func(*quantizeJob)
	longestRun int // that the tile kernels can add up in integers
}

func describe(set isa.Set, rows, columns int, opsPerNano float64) blocking.Descriptor {
	return blocking.Descriptor{Format: "blocks", ISA: set, MR: rows, NR: columns, KR: pieceDepth, InputBytes: 4, OpsPerNano: opsPerNano}
}

var (
	kernelSets = withAssembly(map[isa.Set]*kernelSet{isa.Portable: portableKernels()})
	best       = isa.Pick(kernelSets)
)
