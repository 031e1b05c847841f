package pool

import "github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"

const (
	poolThreads = 128
	// MaxAxes is the most axes that a window slides along.
	MaxAxes   = 3
	packBytes = 16
)

// axis is a window.Axis.
type axis struct {
	Out                                               param.FastDivmod
	In, Kernel, Stride, Dilation, PadBefore, PadAfter int32
}

// poolParams describes images with their channels last. Each of Count threads makes one pack of a pixel's channels.
type poolParams struct {
	X, Y                    param.Pointer
	Count                   int64
	Packs                   param.FastDivmod
	Axes                    [MaxAxes]axis
	Averages, CountsPadding bool
	// Index64 says that Count needs 64-bit indices.
	Index64 bool
}

// Rounding says how a place between two inputs is read.
type Rounding int32

// All but Linear take the nearest input in some sense.
const (
	Linear Rounding = iota
	Floor
	Ceil
	RoundPreferFloor
	RoundPreferCeil
)

// tap is what an output reads along one axis: an input, and the weight of the next.
type tap struct {
	Index  int64
	Weight float32
}

// resizeAxis is a resized axis, with its resizing.Mapping.
type resizeAxis struct {
	Taps                                param.Pointer
	In                                  int64
	Out                                 param.FastDivmod
	Before, Per, Grown, Centring, After float64
	CoarseBelow                         float64
	Rounding                            Rounding
}

// resizeParams describes a tensor as outer × Axes[0] × Between × Axes[1] × Packs. Each of Count threads makes one pack.
type resizeParams struct {
	X, Y           param.Pointer
	Count          int64
	Between, Packs param.FastDivmod
	Axes           [2]resizeAxis
	Index64        bool
}
