package gemm

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
)

// Format is the element type in which a matrix is kept and multiplied.
type Format int

// The formats. A matrix in either of the last two is called rounded.
const (
	Float32 Format = iota
	Int16
	BFloat16
)

// FormatFor returns the fastest format within a precision for a k by n matrix, whose A is gathered from some taps.
func FormatFor(level precision.Level, k, n, taps int) Format {
	if level >= precision.BF16 && best.gainsFrom(best.bfloat16) && min(k, n) >= best.NR {
		return BFloat16
	}
	if level < precision.TF32 || !best.gainsFrom(best.int16) || taps > 1 && (k/taps%2 != 0 || k > deepestWindow && !roundsEachTap(k, n, taps)) {
		return Float32
	}
	// In cycles for a row.
	columns := float64(roundUp(n, best.NR))
	saved, rounding, scaling := float64(k)*columns/64, float64(k/taps)/6+16, columns/12
	if saved > 1.3*(rounding+scaling) {
		return Int16
	}
	return Float32
}

// roundsEachTap reports whether an int16 matrix has slabs that lie within its taps. A product then rounds each pixel again
// for every tap that reads it, which costs little beside so many columns, and has the precision and the speed of dense rows.
func roundsEachTap(k, n, taps int) bool {
	const fewest = 192
	channels := k / taps
	return min(channels, n) >= fewest && channels%slabGrain == 0 && channels%slabDepthOf(channels, deepestRounded) == 0
}

// NeedsRoundedRows reports whether a product by the matrix must be given Rounded rows to gather from its taps.
func (p Packed) NeedsRoundedRows(taps int) bool {
	return taps > 1 && p.Format() == Int16 && p.slabDepth > p.k/taps
}

func (s *kernelSet) gainsFrom(narrow *kernelSet) bool {
	return narrow != nil && narrow.OpsPerNano > s.OpsPerNano
}

// NewRounded rounds a k by n matrix to a format that FormatFor has chosen. It fails for Float32, and if the weights
// are not finite, or too large or small for the format.
func NewRounded(format Format, k, n, taps int, strips Strips) (rounded Packed, ok bool) {
	return best.newRounded(format, k, n, taps, strips)
}

func (s *kernelSet) newRounded(format Format, k, n, taps int, strips Strips) (rounded Packed, ok bool) {
	switch format {
	case Int16:
		return s.newInt16(k, n, taps, strips)
	case BFloat16:
		return s.newBFloat16(k, n, strips)
	}
	return Packed{}, false
}

// Narrowed returns a float32 matrix in the fastest format that a precision and its values allow.
func (p Packed) Narrowed(level precision.Level) Packed {
	if rounded, ok := NewRounded(FormatFor(level, p.k, p.n, 1), p.k, p.n, 1, p.Columns); ok {
		return rounded
	}
	return p
}

// roundedLayout is what a rounded Packed has besides its panels. Its data is the slabs, one after another, and then
// the gains. A slab is panels, each a row of scales and a row of pairwise terms followed by rows of pairs.
type roundedLayout struct {
	narrow                *kernelSet // nil if the matrix is float32
	slabDepth, slabStride int
	firstRow              int  // of a view
	partial               bool // the view lacks some rows
	// Row k of B was divided by gains[k], and so column k of A is multiplied by it. That evens out the rows of B,
	// so that an input in large units, which meets small weights, cannot drown the others.
	gains []float32
}

const headerRows = 2

// Rounded reports whether the matrix is kept in 16 bits. Every run asks, so it does not copy the matrix.
func (l *roundedLayout) Rounded() bool { return l.narrow != nil }

// Format is the matrix's format.
func (p Packed) Format() Format {
	switch p.narrow {
	case nil:
		return Float32
	case p.kernels.int16:
		return Int16
	}
	return BFloat16
}

// tilesFor returns the fastest kernels for some rows that a product rounds itself, and a range of K.
func (p *Packed) tilesFor(rows int, pass span) *kernelSet {
	const fewestRows, fewestWeights = 24, 6 << 10 // with fewer, a product waits for its weights or for rounding
	pairwise, whole := p.narrow.pairwise, !p.partial || (p.firstRow+pass.first)%p.slabDepth == 0 && pass.end-pass.first == p.slabDepth
	if p.narrow.gainsFrom(pairwise) && whole && rows >= fewestRows && (pass.end-pass.first)*p.n >= fewestWeights {
		return pairwise
	}
	return p.narrow
}

// Speedup is roughly how many times as fast the matrix's products are as those in float32.
func (p Packed) Speedup() float64 {
	if p.narrow == nil {
		return 1
	}
	return p.narrow.OpsPerNano / p.kernels.OpsPerNano
}

// Strips gives a float32 matrix some columns at a time. A strip need last only until the next call.
type Strips func(first, end int) Packed

// StripColumns is the most that Strips is asked for at once.
const StripColumns = 64

func eachPanel(n int, strips Strips, use func(column int, panel Packed)) {
	for first := 0; first < n; first += StripColumns {
		strip := strips(first, min(first+StripColumns, n))
		for column := 0; column < strip.n; column += strip.kernels.NR {
			use(first+column, strip.Columns(column, min(column+strip.kernels.NR, strip.n)))
		}
	}
}

func slabDepthOf(k, deepest int) int {
	if k <= deepest {
		return roundUp(k, slabPadding)
	}
	return ceilDiv(k, ceilDiv(k, deepest)*slabGrain) * slabGrain
}

func (s *kernelSet) roundedLen(k, n, slabDepth int) int {
	return ceilDiv(k, slabDepth) * s.packedLen(headerRows+slabDepth/2, n)
}

func (s *kernelSet) roundedIn(memory []float32, k, n, slabDepth int) Packed {
	layout := roundedLayout{narrow: s.int16, slabDepth: slabDepth, slabStride: s.packedLen(headerRows+slabDepth/2, n)}
	return Packed{data: memory[:s.roundedLen(k, n, slabDepth)], k: k, n: n, panelStride: (headerRows + slabDepth/2) * s.NR, kernels: s, roundedLayout: layout}
}

// locate returns where the slab that holds a row has the scales of a column's panel, and where it has that row.
func (p *Packed) locate(row, column int) (scales, integers int) {
	row += p.firstRow
	scales = row/p.slabDepth*p.slabStride + column>>p.kernels.widthShift()*p.panelStride
	return scales, scales + (headerRows+row%p.slabDepth/2)*p.kernels.NR
}

// slabEnd is the end of the slab that holds a row.
func (p *Packed) slabEnd(row int) int {
	return min(row+p.slabDepth-(p.firstRow+row)%p.slabDepth, p.k)
}

// element is what a rounded matrix stands for at one place.
func (p *Packed) element(row, column int) float32 {
	scales, integers := p.locate(row, column)
	lane := column & (p.kernels.NR - 1)
	half := (*[2]int16)(unsafe.Pointer(&p.data[integers+lane]))[row%2]
	if p.narrow != p.kernels.int16 {
		return fromBFloat16(half)
	}
	value := float32(half) * p.data[scales+lane]
	if p.gains != nil {
		value *= p.gains[row]
	}
	return value
}

// Expand fills a float32 matrix of the same size with what a rounded one stands for.
func (p Packed) Expand(target Packed) {
	width, paired := p.kernels.NR, 0
	if p.Format() == Int16 {
		paired = p.k - p.k%2
	}
	for column := 0; column < p.n; column += width {
		panel := target.Columns(column, column+1).data[:p.k*width]
		for first := 0; first < paired; first = p.slabEnd(first) {
			job := p.startPanel(panel[first*width:], first, p.slabEnd(first), column, p.gains)
			p.kernels.expandPanel(kernelarg.OnStack(&job))
		}
		for i := paired * width; i < len(panel); i++ {
			panel[i] = p.element(i/width, column+i%width)
		}
	}
}
