package rows

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const (
	maxThreads = 512
	// A thread that holds its share of a row in registers has cachedPacks packs of packLength elements.
	cachedPacks = 4
	packLength  = 4
	// stateBytes is the size of the largest partial result of a reduction.
	stateBytes = 16
)

// rowSet is a tensor as outer × length × inner. A row runs along the middle axis, and has a group of threads.
type rowSet struct {
	Count, Length int64
	Inner         param.FastDivmod
	// The bits of a thread's index from Low up to High number it in its group. The others choose the row.
	Low, High int32
	// Index64 says that Count needs 64-bit indices.
	Index64 bool
}

// Operand is a tensor of the rows' shape. Its strides count elements, and its address is 0 if it is omitted.
type Operand struct {
	Data                param.Pointer
	Outer, Along, Inner int64
	Half                bool
}

// NormParams normalises X + Residual + ResidualBias, which Sum gets. Only X and Y are needed.
type NormParams struct {
	Rows                                   rowSet
	X, Scale, Bias, Residual, ResidualBias Operand
	Y, Mean, InvStdDev, Sum                Operand
	Epsilon                                float32
	RMS                                    bool
}

// SoftmaxParams is for LogSoftmax too.
type SoftmaxParams struct {
	Rows rowSet
	X, Y Operand
	Log  bool
}

// PreOp is what a reduction makes of each element.
type PreOp int32

// PostOp is what a reduction makes of its result.
type PostOp int32

// The PreOps.
const (
	PreNone PreOp = iota
	PreNegate
	PreAbs
	PreSquare
)

// The PostOps.
const (
	PostNone PostOp = iota
	PostNegate
	PostMean
	PostSqrt
	PostLog
)

// ReduceParams with Partials splits each row into parts of SplitLength, and leaves a state for each there.
// A second launch, with Merges set, reads those as its rows.
type ReduceParams struct {
	Rows               rowSet
	X, Y               Operand
	Partials           param.Pointer
	SplitLength, Terms int64
	Pre                PreOp
	Post               PostOp
	Merges, Last       bool
}

// GroupParams serves three launches. The first leaves moments in Partials for each part of each sample's
// channel, the second joins those of a group into Affine for each of its channels, and the third applies that.
type GroupParams struct {
	Rows                                     rowSet
	X, Y                                     Operand
	Scale, Bias, Partials, Affine            param.Pointer
	SplitLength, Splits                      int64
	Channels, GroupSize, ChannelsToParameter int64
	Epsilon                                  float32
	Activation                               param.Activation
}
