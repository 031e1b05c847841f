package gemm

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// roundJob is the argument of the kernels that measure and round rows of A. Rounding completes a row's last pair with
// zero, and may write up to RoundingSlack elements past it.
type roundJob struct {
	source  *float32
	target  *int16
	gains   *float32 // by column, or nil
	factors *float32 // by row
	terms   *float32 // if set, gets what each row adds to pairwise sums, as a negated int32

	rows, columns                          int
	sourceStride, targetStride, factorStep int // in bytes

	// What is left of a row after its pairs of vectors.
	oddVector, tail int
	mask            *int32

	// Measuring fills scales and factors up to a multiple of four rows. A row's square is its squared norm, or peakWeight
	// times a bound on its largest squared element if that is more. If it is out of range, the scale is NaN and unrounded is set.
	scales                                       *float32
	peakWeight, leastSquare, mostSquare, perNorm float32
	unrounded                                    int

	// Rounding prefetches at ahead for each pair of vectors, and moves it on by aheadStep.
	ahead     uintptr
	aheadStep int
}

// RoundingSlack is the number of elements that rounding may overwrite after a row.
const RoundingSlack = 16

func (s *kernelSet) startRounding(gains []float32, columns int) roundJob {
	lanes := s.roundedLanes
	job := roundJob{columns: columns, oddVector: columns / lanes % 2, tail: columns % lanes}
	job.mask = kernelarg.Mask(job.tail % 8)
	if gains != nil {
		job.gains = &gains[:columns][0]
	}
	return job
}

// normFor is what rows of some depth are scaled to. Rounding adds up to a half to each element.
func normFor(depth int) float32 { return rowNorm - float32(math.Sqrt(float64(depth)))/2 }

// notRounded is the scale of a row that int16 cannot stand for, and that is multiplied in float32 instead.
var notRounded = float32(math.NaN())

// InputGains are what the columns of A are multiplied by before they are measured and rounded.
func (p Packed) InputGains() []float32 { return p.gains }

// ScaleFor returns the scale for rows of A whose squared norms are at most the given one.
// It is NaN if they cannot be rounded.
func (p Packed) ScaleFor(square float32) float32 {
	if square >= leastSquare && square <= mostSquare {
		return float32(math.Sqrt(float64(square))) / normFor(p.k)
	}
	return notRounded
}

// RoundPixels rounds the runs from which rows of A are gathered, all by one scale. They are a stride apart in both
// the source and the target.
func (p Packed) RoundPixels(target []int16, source []float32, pixels, channels, stride int, scale float32) {
	_, _ = target[(pixels-1)*stride+channels+RoundingSlack-1], source[(pixels-1)*stride+channels-1]
	factor := 1 / scale
	job := p.kernels.startRounding(p.gains, channels)
	job.source, job.target, job.factors, job.rows = &source[0], &target[0], &factor, pixels
	job.sourceStride, job.targetStride, job.ahead = 4*stride, 2*stride, uintptr(unsafe.Pointer(&source[0]))
	p.kernels.roundRows(kernelarg.OnStack(&job))
}

// roundedAtOnce elements of A are measured and then rounded, while they are in the first-level cache.
const roundedAtOnce = 5 << 10

// roundRows rounds the part of some rows of A that meets one slab, and finds their scales. Meanwhile it prefetches ahead.
func (p *Product) roundRows(target []int16, a *passRows, row int, pass span, ahead []float32) {
	var gains []float32
	if p.B.gains != nil {
		gains = p.B.gains[pass.first:pass.end]
	}
	depth, set, offset := pass.end-pass.first, p.B.kernels, p.offsetInRow(pass.first)
	job := set.startRounding(gains, depth)
	job.peakWeight, job.perNorm = rowNorm/set.rowPeak*rowNorm/set.rowPeak, 1/normFor(depth)
	job.leastSquare, job.mostSquare = leastSquare, mostSquare
	job.targetStride, job.factorStep, job.ahead = 2*a.stride, 4, uintptr(unsafe.Pointer(&target[0]))
	if len(ahead) > 0 {
		job.ahead, job.aheadStep = uintptr(unsafe.Pointer(&ahead[0])), min(8*set.roundedLanes*len(ahead)/(len(a.scales)*depth), 64)
	}
	var factors [48]float32
	most := min(max(roundedAtOnce/depth/4, 1)*4, len(factors))
	for done := 0; done < len(a.scales); done += job.rows {
		rows, step := p.evenlySpaced(row+done, min(most, len(a.scales)-done))
		source := p.A[p.rowStart(row+done)+offset:]
		job.source, job.target, job.factors, job.scales = &source[0], &target[done*a.stride], &factors[0], &a.scales[done]
		job.rows, job.sourceStride, job.unrounded = rows, 4*step, 0
		if a.kernels != p.B.narrow {
			job.terms = kernelarg.At(job.scales, 4*mostScales)
		}
		set.measureRows(kernelarg.OnStack(&job))
		for i := 0; i < rows && job.unrounded != 0; i++ {
			if scale := &a.scales[done+i]; !isRounded(*scale) && vmath.SumAbs(source[i*step:][:depth]) == 0 {
				*scale = 0
			}
		}
		set.roundRows(kernelarg.OnStack(&job))
	}
}

func isRounded(scale float32) bool { return scale >= 0 }

// evenlySpaced returns how many of some rows of A lie the same step apart, and that step.
func (p *Product) evenlySpaced(row, most int) (rows, step int) {
	if p.RowOffsets == nil || most == 1 {
		return most, p.StrideA
	}
	starts := p.RowOffsets[row : row+most]
	rows, step = 2, starts[1]-starts[0]
	for rows < most && starts[rows]-starts[rows-1] == step {
		rows++
	}
	return rows, step
}
