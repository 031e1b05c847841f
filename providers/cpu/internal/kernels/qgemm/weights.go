package qgemm

import (
	"sync"

	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
)

// Shape is the size of a matrix or of a convolution's filter.
type Shape struct {
	Columns int // output channels
	Groups  int
	Depth   int // input channels in a group
	Taps    int
	// Adjacent divides Taps. It counts the taps that read neighbouring pixels, and is 1 if there are groups.
	Adjacent int
}

// MatrixShape is the shape of a plain matrix.
func MatrixShape(depth, columns int) Shape {
	return Shape{Columns: columns, Groups: 1, Depth: depth, Taps: 1, Adjacent: 1}
}

func (s Shape) depthwise() bool { return s.Depth == 1 && s.Groups == s.Columns && s.Groups > 1 }

// overreads reports whether a window may reach past the last byte that has a weight.
func (s Shape) overreads() bool { return s.Groups*s.Depth*s.Adjacent%groupDepth != 0 }

// channels returns the range of input channels, in whole windows, that the columns of a panel read.
func (s Shape) channels(column int) (first, end int) {
	perGroup := s.Columns / s.Groups
	first, end = column/perGroup*s.Depth, ((min(column+width, s.Columns)-1)/perGroup+1)*s.Depth*s.Adjacent
	return first &^ (groupDepth - 1), (end + groupDepth - 1) &^ (groupDepth - 1)
}

// windows counts those that cover a panel.
func (s Shape) windows(column int) int {
	first, end := s.channels(column)
	return s.Taps / s.Adjacent * (end - first) / groupDepth
}

// Source is unpacked weights. That of a column, channel and tap is at column·ColumnStride + channel·DepthStride + tap.
type Source struct {
	Shape
	Data                      []byte
	ColumnStride, DepthStride int
	Signed                    bool
	Zeros                     []byte // none, one, or one for each column
}

func (s *Source) zero(column int) byte {
	if len(s.Zeros) == 0 {
		return 0
	}
	return s.Zeros[min(column, len(s.Zeros)-1)]
}

// flip makes the weights signed.
func (s *Source) flip() byte {
	if s.Signed {
		return 0
	}
	return quant.SignBit
}

// Weights are packed weights, less their zero points.
type Weights struct {
	Shape
	// Constant says that they are packed only once, so that other forms of them are worth making.
	Constant bool

	kernels *kernelSet
	panels  []panel
	memory  []step

	transforming sync.Mutex
	order        polled.Allocation
	spread       []int16
	spreadPanels int  // that are whole
	tooLarge     bool // to be transformed
}
