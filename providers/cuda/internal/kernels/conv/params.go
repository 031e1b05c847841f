package conv

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const (
	blockThreads = 128
	// A thread of the depthwise kernel has some neighbouring pixels, which share its weights.
	depthwisePixels = 4
	packChannels    = 4
)

// repackParams describes a copy with the axes image, row, pixel, group and channel, whose groups are padded to whole vectors.
type repackParams struct {
	To, From param.Pointer
	// Count is the number of vectors in all.
	Count                          int64
	Vectors, Groups, Width, Height param.FastDivmod
	Channels                       int64
	Strides                        [5]int64
	// Index64 says that Count needs 64-bit indices.
	Index64 bool
}

type windowAxis struct{ In, Out, Kernel, Stride, Dilation, PadBefore int32 }

// threadGrid goes through the packs of channels, the strips of pixels, the rows and the images.
type threadGrid struct {
	Count               int64
	Packs, Strips, Rows param.FastDivmod
	Index64             bool
}

type col2imParams struct {
	Columns, Y, Bias param.Pointer
	Threads          threadGrid
	// GroupChannels counts the output channels of a group.
	GroupChannels, StrideY, StrideX param.FastDivmod
	Height, Width                   windowAxis
	Groups                          int32
	Activation                      param.Activation
}

type depthwiseParams struct {
	X, W, Y, Bias, Residual param.Pointer
	Threads                 threadGrid
	Multiplier              param.FastDivmod
	Height, Width           windowAxis
	In, Out, TapStride      int32
	Activation              param.Activation
}
