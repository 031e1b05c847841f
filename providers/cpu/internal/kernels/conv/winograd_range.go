package conv

import (
	"math"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Winograd's method mixes all the inputs of a tile, and relies on most of them cancelling in each output. What is
// left of a value is its rounding error, and NaN or infinity never cancels. So a tile is computed directly if its
// largest pixel is far larger than one of its windows. Both are measured by their squared norm, with each
// channel weighted by its gain in the filter.
const (
	widestRange      = 32 * 32
	widestRangeInt16 = 4 * 4
)

// directRows pixels are computed at once, from a copy of their windows.
const directRows = 6

// wideRange reports whether the largest pixel, of which NaN is the largest, would disturb the smallest window.
func (w *transformedFilter) wideRange(largestPixel, smallestWindow float32) bool {
	ratio := float32(widestRange)
	if w.rounded != nil {
		ratio = widestRangeInt16
	}
	return !(largestPixel <= ratio*smallestWindow && largestPixel <= math.MaxFloat32)
}

// sumWindows sets each sum to that of some squares, a step apart.
func sumWindows(sums, squares []float32, taps, step int) {
	_ = squares[len(sums)-1+(taps-1)*step]
	clear(sums)
	vmath.AddRows(sums, &squares[0], taps, step)
}

// directLength is the scratch memory that computeDirectly needs.
func (p *Plan) directLength() int { return directRows * p.filter.shape.Taps * p.filter.shape.In }

// computeDirectly finishes some consecutive pixels of the output, in a band's channels.
func (p *Plan) computeDirectly(b *tileBand, first, count int) {
	channels, depth := p.filter.shape.In, p.filter.shape.Taps*p.filter.shape.In
	inPixels, outPixels, _ := window.Sizes(p.axes)
	product := gemm.Product{
		A: b.scratch, StrideA: depth, B: p.filter.matrix(0).Columns(b.firstChannel, b.endChannel), Team: p.team, Thread: b.thread,
	}
	for end := first + count; first < end; first += product.M {
		p.team.Poll()
		product.M = min(directRows, end-first)
		clear(b.scratch[:product.M*depth])
		for i := range product.M {
			image, row := p.In[(first+i)/outPixels*inPixels*channels:], b.scratch[i*depth:]
			window.Visit(p.axes, (first+i)%outPixels, func(pixel, tap int) {
				copy(row[tap*channels:][:channels], image[pixel*channels:])
			})
		}
		p.aim(&product, p.Out[first*p.pitch():], first, b.firstChannel)
		product.Run()
	}
}

// rangeLength is the memory that markWide needs.
func (w *winogradPlan) rangeLength() int {
	return 3 * tilings[w.down].size() * ((w.segment-1)*tilings[w.across].outputs + tilings[w.across].size())
}

// markWide says which of some tiles of one row are to be computed directly.
func (w *winogradPlan) markWide(wide []bool, memory []float32, tile int) {
	channels, v, h := w.filter.shape.In, &tilings[w.down], &tilings[w.across]
	s := w.segmentAt(tile, len(wide))
	size := v.size() * s.columns
	squares, columnSums, windows := memory[:size], memory[size:][:v.outputs*s.columns], memory[2*size:][:v.outputs*s.columns-h.taps+1]
	clear(squares)
	for i := range v.size() {
		if row := w.inputRow(&s, i); row != nil {
			vmath.SquaredNorms(squares[i*s.columns:][s.first:s.end], &row[0], w.filter.gains, channels, channels)
		}
	}
	sumWindows(columnSums, squares, v.taps, s.columns)
	sumWindows(windows, columnSums, h.taps, 1)

	// Floats that are not negative are ordered as their bits are, with NaN last.
	rows := min(v.outputs, w.axes[0].Out-s.row)
	for i := range wide {
		left, largest, smallest := i*h.outputs, uint32(0), uint32(math.MaxUint32)
		for row := range v.size() {
			for _, square := range squares[row*s.columns+left:][:h.size()] {
				largest = max(largest, math.Float32bits(square))
			}
		}
		for row := range rows {
			for _, sum := range windows[row*s.columns+left:][:min(h.outputs, w.axes[1].Out-s.column-left)] {
				smallest = min(smallest, math.Float32bits(sum))
			}
		}
		wide[i] = w.weights.wideRange(math.Float32frombits(largest), math.Float32frombits(smallest))
	}
}

// markWide says which blocks are to be computed directly, given the input that they read and their outputs' number.
func (l *winograd1DPlan) markWide(wide []bool, memory, source []float32, outputs int) {
	channels, dilation := l.filter.shape.In, l.axes[0].Dilation
	squares := memory[:len(source)/channels]
	windows := memory[len(squares):][:outputs]
	vmath.SquaredNorms(squares, &source[0], l.filter.gains, channels, channels)
	sumWindows(windows, squares, l.filter.shape.Taps, dilation)
	clear(wide)
	if !l.weights.wideRange(vmath.Largest(squares), vmath.Smallest(windows)) {
		return
	}
	block, span := tilings[l.tiling].outputs*dilation, l.span(len(l.pieceOffsets))
	for i := range wide {
		own := windows[i*block : min((i+1)*block, outputs)]
		wide[i] = l.weights.wideRange(vmath.Largest(squares[i*block:][:span]), vmath.Smallest(own))
	}
}
