package flash

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const (
	batchAxes  = 4
	chunkBytes = 16

	tileThreads = 128
	tileKeys    = 64
	// tensorQueries is 16 for each warp.
	tensorQueries = 64
	// The kernels without tensor cores give each query fmaLanes threads, and take half the keys at a time
	// for heads larger than fmaFullSize, to fit the shared memory of any device.
	fmaLanes    = 16
	fmaFullSize = 64

	decodeThreads = 512
	// decodeUnroll is the keys that each group of a single query's threads loads at once.
	decodeUnroll = 4
	decodePack   = 4
	mergeThreads = 128
)

// Matrices is a matrix for each head. Its strides count elements, and its address is 0 if it is omitted.
type Matrices struct {
	Data        param.Pointer
	Batch       [batchAxes]int64
	Row, Column int64
}

// AttentionParams describes Out = softmax(Scale·Q·Kᵀ + Mask)·V. The rows of Out are dense, and those of
// Mask and Flags are dense or one value. The options mean what they do for the operators.
type AttentionParams struct {
	Q, K, V, Out, Mask, Flags Matrices
	Lengths, Offsets, Sinks   Matrices
	Factors                   [2]param.Pointer
	// A block's index is its head's, times Tiles, plus its tile of queries.
	Sizes [batchAxes]param.FastDivmod
	Tiles param.FastDivmod
	// Partials has, if the keys are split into Splits, the sums of each split and then its maximum and weight.
	Partials      param.Pointer
	BadLength     param.Fault
	Behind, Ahead int64

	Queries, Keys, MaskWidth, Depth, Width int32
	Splits, SplitKeys, LaneBits            int32
	Scale, Softcap, Fill                   float32

	Keep, ChooseLast, NaNAsZero, MaskedAsZero bool
	// Vectorized says that the rows of Q, K, V and Out are whole aligned chunks, and PairedMask that
	// those of the mask are dense and start at multiples of 8 bytes.
	Half, Vectorized, PairedMask bool
	// OnlyNaN makes the kernel for single queries leave a row of Out alone unless it holds a NaN.
	OnlyNaN bool
}
