package qgemm

import (
	"unsafe"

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

// runBytes counts the adjacent bytes that a tap and its neighbours read.
func (s Shape) runBytes() int { return s.Groups * s.Depth * s.Adjacent }

func (s Shape) panelCount() int { return ceilDiv(s.Columns, width) }

// stripWidth is the number of columns that a kernel takes at once. The panels of a strip must read the same windows.
func (s Shape) stripWidth(kernels *kernelSet) int {
	if s.Groups > 1 && !s.depthwise() {
		return width
	}
	return kernels.NR
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// overreads reports whether a window may reach past the last byte that has a weight.
func (s Shape) overreads() bool { return s.runBytes()%groupDepth != 0 }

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
	// packed holds no pointers: the table of panels, and then the records of one strip after another.
	// How many patches there are depends on the weights, and the table says so.
	packed []step

	winograd winogradWeights
}

func (w *Weights) panels() []panel {
	return unsafe.Slice((*panel)(unsafe.Pointer(unsafe.SliceData(w.packed))), w.panelCount())
}

// stripPanels is the number of panels in the strip that has a given one, and that one's place among them.
func (w *Weights) stripPanels(index int) (count, within int) {
	most := w.stripWidth(w.kernels) / width
	within = index % most
	return min(most, w.panelCount()-(index-within)), within
}

// start is the index of the first step of a strip, given by its first panel. Past the last, it is that of the end.
func (w *Weights) start(index int) int {
	if index >= w.panelCount() {
		return len(w.packed)
	}
	return index*panelSteps + int(w.panels()[index].weights/stepBytes)
}
