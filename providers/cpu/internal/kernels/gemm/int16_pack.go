package gemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/precision"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Products in int16 scale each row of A and each column of B to a fixed Euclidean norm before rounding them.
// By the Cauchy-Schwarz inequality no sum exceeds the product of the two norms, which is below 2^31. So a whole
// slab of K is summed in int32 whatever the values are, and the two scales are applied once, afterwards.
const (
	rowNorm    = 32700 // which no element can exceed either
	columnNorm = 65400
	// The error grows with the root of the depth. At this one it is about that of rounding to float16.
	deepestRounded = 1024
	// DeepestWindow is the most that a matrix with several taps may have, since its slab is the whole of K.
	DeepestWindow = 12 << 10
	// Sums of squares outside this range may have lost their meaning in float32.
	mostSquare  = 1e37
	leastSquare = 1e-30
	// Slabs start at multiples of this, so that rounding whole vectors leaves the neighbours alone.
	slabGrain = 32
)

// int16Layout is what a rounded Packed has besides its panels. Its data is the slabs, one after another, and then
// the gains. A slab is panels, each a row of scales followed by rows of pairs.
type int16Layout struct {
	slabDepth, slabStride int // zero if the matrix is float32
	firstRow              int // of a view
	// Row k of B was divided by gains[k], and so column k of A is multiplied by it. That evens out the rows of B,
	// so that an input in large units, which meets small weights, cannot drown the others.
	gains []float32
}

// Rounded reports whether the matrix is kept in int16.
func (p Packed) Rounded() bool { return p.slabDepth > 0 }

// RoundingPays reports whether products by a k by n matrix may use int16, and are faster if they do.
// Each element of A is rounded once for every so many times that it is read.
func RoundingPays(level precision.Level, k, n, reads int) bool {
	if level < precision.TF32 || best.int16 == nil || best.int16.OpsPerNano <= best.OpsPerNano {
		return false
	}
	// In cycles for a row.
	columns := float64(ceilDiv(n, best.NR) * best.NR)
	saved, rounding, scaling := float64(k)*columns/64, float64(k/reads)/6+16, columns/12
	return saved > 1.3*(rounding+scaling)
}

// Narrowed returns the matrix in int16 if RoundingPays and its values allow that, and otherwise as it is.
func (p Packed) Narrowed(level precision.Level) Packed {
	if p.k*p.n > 0 && RoundingPays(level, p.k, p.n, 1) {
		if rounded, ok := NewRounded(p.k, p.n, 1, p.Columns); ok {
			return rounded
		}
	}
	return p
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

// Gains measures how much each input weighs in a k by n matrix whose rows go through the same inputs once for each
// tap: the norm of an input's weights, with every column scaled to a norm of one. A weight that is not finite gives NaN.
func Gains(k, n, taps int, strips Strips) []float32 {
	const rowsAtOnce = 32
	gains, squares := make([]float32, k/taps), make([]float32, k)
	var sums, lanes, zeros [rowsAtOnce * StripWidth]float32
	eachPanel(n, strips, func(_ int, panel Packed) {
		width := panel.kernels.NR
		clear(lanes[:])
		for rest := panel.data[:k*width]; len(rest) > 0; rest = rest[min(len(rest), rowsAtOnce*width):] {
			vmath.AddDeviations(sums[:], lanes[:], rest[:min(len(rest), rowsAtOnce*width)], zeros[:])
		}
		factors := lanes[:width]
		vmath.AddRows(factors, &lanes[width], rowsAtOnce-1, width)
		for i, square := range factors {
			factors[i] = float32(1 / math.Sqrt(max(float64(square), leastSquare)))
		}
		vmath.SquaredNorms(squares, &panel.data[0], factors, width, width)
		vmath.AddRows(gains, &squares[0], taps, len(gains))
	})
	for i, square := range gains {
		gains[i] = float32(math.Sqrt(max(float64(square), leastSquare)))
	}
	return gains
}

// NewRounded rounds a k by n matrix to int16. Products may gather A from several taps only if it is given them here.
// It fails if the weights are not finite, or so large or small that their squares are not.
func NewRounded(k, n, taps int, strips Strips) (rounded Packed, ok bool) {
	return best.newRounded(k, n, taps, strips)
}

func (s *kernelSet) newRounded(k, n, taps int, strips Strips) (rounded Packed, ok bool) {
	depth := slabDepthOf(k, deepestRounded)
	if taps > 1 {
		depth = slabDepthOf(k, k)
	}
	panels := s.roundedLen(k, n, depth)
	memory := aligned.Make[float32](panels + k + 1)
	rounded = s.roundedIn(memory, k, n, depth)
	rounded.gains = memory[panels:]
	gains, inverses := Gains(k, n, taps, strips), make([]float32, k)
	for i := range k {
		rounded.gains[i], inverses[i] = gains[i%len(gains)], 1/gains[i%len(gains)]
	}
	var largest float32
	eachPanel(n, strips, func(column int, panel Packed) {
		largest = max(largest, rounded.roundPanel(column, panel, inverses))
	})
	return rounded, usable(largest)
}

// deepestVarying is the slab of a matrix that RoundIn rounds. Attention's weights are all positive, so the errors
// of those that round to zero add up, and short slabs keep them few.
const deepestVarying = 256

// RoundedLen is the number of elements that RoundIn needs for a k by n matrix.
func RoundedLen(k, n int) int {
	// The size of the slabs is not monotonic, so this allows for the most that they can be padded.
	slabs := k/deepestVarying + 1
	return best.packedLen(k/2+slabs*(slabGrain/2+1), n) + 2*(k+1)
}

// RoundIn is NewRounded for a float32 matrix that changes from run to run. It does not allocate. With evenRows,
// the gains are the norms of the rows, and without it there are none.
func (p Packed) RoundIn(memory []float32, evenRows bool) (rounded Packed, ok bool) {
	width := p.kernels.NR
	rounded = p.kernels.roundedIn(memory, p.k, p.n, slabDepthOf(p.k, deepestVarying))
	var inverses []float32
	if evenRows {
		rounded.gains, inverses = memory[len(rounded.data):][:p.k+1], memory[len(rounded.data)+p.k+1:][:p.k]
		gains := rounded.gains[:p.k]
		clear(gains)
		for column := 0; column < p.n; column += width {
			vmath.SquaredNorms(inverses, &p.Columns(column, p.n).data[0], nil, width, width)
			vmath.AddRuns(gains, gains, inverses)
		}
		vmath.ScaleShift(gains, gains, 1, leastSquare)
		vmath.SqrtRun(gains, gains)
		vmath.Reciprocal(&inverses[0], &gains[0], p.k)
		if !(vmath.Largest(gains) <= math.MaxFloat32) {
			return rounded, false
		}
	}
	var largest float32
	for column := 0; column < p.n; column += width {
		largest = max(largest, rounded.roundPanel(column, p.Columns(column, min(column+width, p.n)), inverses))
	}
	return rounded, usable(largest)
}

// usable reports whether a matrix with the given largest scale stands for its values.
func usable(largestScale float32) bool {
	return largestScale > leastScale && largestScale <= math.MaxFloat32
}

func slabDepthOf(k, deepest int) int {
	if k <= deepest {
		return k + k%2
	}
	return ceilDiv(k, ceilDiv(k, deepest)*slabGrain) * slabGrain
}

func (s *kernelSet) roundedLen(k, n, slabDepth int) int {
	return ceilDiv(k, slabDepth) * s.packedLen(1+slabDepth/2, n)
}

func (s *kernelSet) roundedIn(memory []float32, k, n, slabDepth int) Packed {
	layout := int16Layout{slabDepth: slabDepth, slabStride: s.packedLen(1+slabDepth/2, n)}
	return Packed{data: memory[:s.roundedLen(k, n, slabDepth)], k: k, n: n, panelStride: (1 + slabDepth/2) * s.NR, kernels: s, int16Layout: layout}
}

// panelJob is the argument of the kernels that convert one panel between float32 and int16.
type panelJob struct {
	floats, integers, scales *float32
	rowFactors               *float32 // each row of floats is multiplied by one
	factorStep               int      // bytes from one pair of factors to the next
	pairs, oddRow            int

	// A column's scale is the largest of its norm times perNorm, its largest magnitude times perPeak, and leastScale.
	perNorm, perPeak, leastScale float32
}

const leastScale = 1e-15 / columnNorm // the root of leastSquare

var ones = [2]float32{1, 1}

// locate returns where the slab that holds a row has the scales of a column's panel, and where it has that row.
func (p *Packed) locate(row, column int) (scales, integers int) {
	row += p.firstRow
	scales = row/p.slabDepth*p.slabStride + column>>p.kernels.widthShift()*p.panelStride
	return scales, scales + (1+row%p.slabDepth/2)*p.kernels.NR
}

// slabEnd is the end of the slab that holds a row.
func (p *Packed) slabEnd(row int) int {
	return min(row+p.slabDepth-(p.firstRow+row)%p.slabDepth, p.k)
}

// startPanel sets a job up for some rows of one slab. The factors are by row, or nil.
func (p *Packed) startPanel(floats []float32, first, end, column int, factors []float32) panelJob {
	scales, integers := p.locate(first, column)
	job := panelJob{floats: &floats[0], integers: &p.data[integers], scales: &p.data[scales], rowFactors: &ones[0]}
	job.pairs, job.oddRow = (end-first)/2, (end-first)%2
	if factors != nil {
		job.rowFactors, job.factorStep = &factors[first], 8
	}
	return job
}

// roundPanel fills the panel at a column, and returns its largest scale, which is NaN if any is.
func (p *Packed) roundPanel(column int, panel Packed, inverses []float32) (largest float32) {
	for first := 0; first < p.k; first += p.slabDepth {
		end := p.slabEnd(first)
		job := p.startPanel(panel.Rows(first, end).data, first, end, column, inverses)
		// Rounding moves each element by less than one.
		job.perNorm, job.perPeak = 1/(columnNorm-float32(math.Sqrt(float64(end-first)))), 1.0/rowNorm
		job.leastScale = leastScale
		p.kernels.roundPanel(kernelarg.OnStack(&job))
		largest = max(largest, vmath.Largest(unsafe.Slice(job.scales, p.kernels.NR)))
	}
	return largest
}

// Expand fills a float32 matrix of the same size with what a rounded one stands for.
func (p Packed) Expand(target Packed) {
	width := p.kernels.NR
	for column := 0; column < p.n; column += width {
		panel := target.Columns(column, column+1).data[:p.k*width]
		for first := 0; first < p.k; first = p.slabEnd(first) {
			job := p.startPanel(panel[first*width:], first, p.slabEnd(first), column, p.gains)
			if job.pairs > 0 {
				p.kernels.expandPanel(kernelarg.OnStack(&job))
			}
		}
		for lane := 0; lane < width && p.k%2 == 1; lane++ {
			panel[(p.k-1)*width+lane] = p.element(p.k-1, column+lane)
		}
	}
}

// element is what a rounded matrix stands for at one place.
func (p *Packed) element(row, column int) float32 {
	scales, integers := p.locate(row, column)
	lane := column & (p.kernels.NR - 1)
	value := float32((*[2]int16)(unsafe.Pointer(&p.data[integers+lane]))[row%2]) * p.data[scales+lane]
	if p.gains != nil {
		value *= p.gains[row]
	}
	return value
}
