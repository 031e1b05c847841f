package vmath

import (
	"math"
	"unsafe"
)

// start is the address of a run that must hold at least n elements.
func start(x []float32, n int) *float32 { return unsafe.SliceData(x[:n:len(x)]) }

// optional is like start, and nil for a run that is left out.
func optional(x []float32, n int) *float32 {
	if len(x) == 0 {
		return nil
	}
	return start(x, n)
}

// Sum adds up x.
func Sum(x []float32) float32 { return best.sum(unsafe.SliceData(x), len(x)) }

// SumSquares adds up the squares of x.
func SumSquares(x []float32) float32 { return best.sumSquares(unsafe.SliceData(x), len(x)) }

// SumAbs adds up the magnitudes of x.
func SumAbs(x []float32) float32 { return best.sumAbs(unsafe.SliceData(x), len(x)) }

// Largest is the maximum of x: NaN if any is, and -Inf if there is none.
func Largest(x []float32) float32 { return best.largest(unsafe.SliceData(x), len(x)) }

// Smallest is the minimum of x: NaN if any is, and +Inf if there is none.
func Smallest(x []float32) float32 { return best.smallest(unsafe.SliceData(x), len(x)) }

// Dot adds up a[i]·b[i].
func Dot(a, b []float32) float32 { return best.dot(unsafe.SliceData(a), start(b, len(a)), len(a)) }

// Axpy adds alpha·x[i] to y[i].
func Axpy(y, x []float32, alpha float32) {
	best.axpy(start(y, len(x)), unsafe.SliceData(x), len(x), alpha)
}

// MulAdd sets dst[i] = a[i]·b[i] + c[i].
func MulAdd(dst, a, b, c []float32) {
	n := len(a)
	best.mulAdd(start(dst, n), unsafe.SliceData(a), start(b, n), start(c, n), n)
}

// ScaleShift sets dst[i] = scale·x[i] + shift.
func ScaleShift(dst, x []float32, scale, shift float32) {
	best.activations[ActAffine](start(dst, len(x)), unsafe.SliceData(x), 1, len(x), 0, scale, shift)
}

// Softmax sets dst to the softmax of x.
func Softmax(dst, x []float32) {
	ScaleShift(dst, dst[:len(x)], SoftmaxUnscaled(dst, x, nil, 1), 0)
}

// SoftmaxUnscaled computes the softmax of scale·x + mask up to a factor, which it returns: multiply
// dst, or anything linear in it, by that. The mask may be nil.
func SoftmaxUnscaled(dst, x, mask []float32, scale float32) (reciprocalSum float32) {
	sum, _ := ExpRow(dst, x, mask, scale)
	return 1 / sum
}

// ExpRow sets dst[i] = exp(y[i] - peak), where y is scale·x + mask and peak is its maximum, and adds
// them up. The mask may be nil. The sum is NaN if y holds NaN or +Inf, or nothing but -Inf.
func ExpRow(dst, x, mask []float32, scale float32) (sum, peak float32) {
	n := len(x)
	return best.expRow(start(dst, n), unsafe.SliceData(x), optional(mask, n), n, scale)
}

// LogSoftmax sets dst to the logarithm of the softmax of x. It overwrites scratch, which is as long
// as x, and may be dst unless that is x.
func LogSoftmax(dst, x, scratch []float32) {
	sum, peak := ExpRow(scratch, x, nil, 1)
	// Two steps, because a large peak would swallow the logarithm.
	ScaleShift(dst, x, 1, -peak)
	ScaleShift(dst, dst[:len(x)], 1, -float32(math.Log(float64(sum))))
}

// Moments returns the mean of x and the mean squared distance from it.
func Moments(x []float32) (mean, variance float32) {
	n := float32(len(x))
	rough := Sum(x) / n
	// The deviations' own mean corrects the rounding of the first pass.
	sum, squares := Deviations(x, rough)
	offset := sum / n
	return rough + offset, max(squares/n-offset*offset, 0)
}

// Normalise sets dst[i] = (x[i] - centre)·factor·scale[i] + bias[i]. Scale and bias may be nil.
func Normalise(dst, x, scale, bias []float32, centre, factor float32) {
	n := len(x)
	best.normalise(start(dst, n), unsafe.SliceData(x), optional(scale, n), optional(bias, n), n, centre, factor)
}

// Deviations adds up x[i] - centre, and the squares of those.
func Deviations(x []float32, centre float32) (sum, squares float32) {
	return best.deviations(unsafe.SliceData(x), len(x), centre)
}

// AddDeviations adds x[i] - centres[i] to sums[i], and its square to squares[i].
func AddDeviations(sums, squares, x, centres []float32) {
	n := len(x)
	best.addDeviations(start(sums, n), start(squares, n), unsafe.SliceData(x), start(centres, n), n)
}

// NormaliseEach sets dst[i] = (x[i] - centres[i])·scale[i] + bias[i].
func NormaliseEach(dst, x, centres, scale, bias []float32) {
	n := len(x)
	best.normaliseEach(start(dst, n), unsafe.SliceData(x), start(centres, n), start(scale, n), start(bias, n), n)
}

// Norm is a layer normalisation, or with RMS set, one that does not subtract the mean.
type Norm struct {
	Scale, Bias []float32 // either may be nil
	Epsilon     float32
	RMS         bool
}

// Row normalises x + residual into dst, and stores that sum too. Residual and sum may be nil.
func (m *Norm) Row(dst, x, residual, sum []float32) (mean, invStdDev float32) {
	n := len(x)
	if len(residual) > 0 {
		if len(sum) == 0 {
			sum = dst
		}
		best.add.Vectors(start(sum, n), unsafe.SliceData(x), start(residual, n), n)
		x = sum[:n]
	} else if len(sum) > 0 {
		copy(sum[:n], x)
	}
	var variance float32
	if m.RMS {
		variance = SumSquares(x) / float32(n)
	} else {
		mean, variance = Moments(x)
	}
	invStdDev = 1 / float32(math.Sqrt(float64(variance+m.Epsilon)))
	Normalise(dst, x, m.Scale, m.Bias, mean, invStdDev)
	return mean, invStdDev
}
