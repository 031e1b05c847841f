package gemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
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
	deepestRounded = 768
	// deepestWindow is the most that a matrix with several taps may have, if its slab is the whole of K.
	deepestWindow = 12 << 10
	// Sums of squares outside this range may have lost their meaning in float32.
	mostSquare  = 1e37
	leastSquare = 1e-30
	// Slabs start at multiples of this, so that rounding whole vectors leaves the neighbours alone.
	slabGrain = 32
	// A slab ends in zeros up to a multiple of this, which pairwise kernels take at once.
	slabPadding = 8
)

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

func (s *kernelSet) newInt16(k, n, taps int, strips Strips) (rounded Packed, ok bool) {
	depth := slabDepthOf(k, deepestRounded)
	switch {
	case taps > 1 && roundsEachTap(k, n, taps):
		depth = slabDepthOf(k/taps, deepestRounded)
	case taps > 1:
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
	return best.packedLen(k/2+slabs*(slabGrain/2+headerRows), n) + 2*(k+1)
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
		job.perNorm, job.perPeak = 1/(columnNorm-float32(math.Sqrt(float64(end-first)))), 1/p.kernels.columnPeak
		job.leastScale = leastScale
		_, integers := p.locate(first, column)
		clear(p.data[integers:][ceilDiv(end-first, 2)*p.kernels.NR : roundUp(end-first, slabPadding)/2*p.kernels.NR])
		p.kernels.roundPanel(kernelarg.OnStack(&job))
		largest = max(largest, vmath.Largest(unsafe.Slice(job.scales, p.kernels.NR)))
	}
	return largest
}
