package stencil

import (
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/kernelarg"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Rows are lines of pixels, of which each has its channels adjacent. Distances are in elements.
type Rows struct {
	Data        []float32
	Pixel, Line int
}

var onlyTap [2]tap

// pointwise returns a job whose window is one pixel.
func pointwise(to, from Rows, lines, pixels, channels int) regionJob {
	for _, r := range [...]*Rows{&to, &from} {
		_ = r.Data[(lines-1)*r.Line+(pixels-1)*r.Pixel+channels-1]
	}
	return regionJob{
		in: &from.Data[0], out: &to.Data[0], scale: 1,
		taps: &onlyTap[0], triplesEnd: &onlyTap[0], pairsEnd: &onlyTap[0], tapsEnd: &onlyTap[1],
		lines: lines, lineIn: 4 * from.Line, lineOut: 4 * to.Line, pixelIn: 4 * from.Pixel, pixelOut: 4 * to.Pixel,
	}
}

// move copies values that are to be summed: a negative zero loses its sign.
func (s *kernelSet) move(to, from Rows, lines, pixels, channels int) {
	job := pointwise(to, from, lines, pixels, channels)
	s.cover(Sum, &job, pixels, channels)
}

// Affine sets one line of pixels to activation(from·scale + shift), on the calling goroutine.
// Scale and shift have a value for each channel, or are both nil. No count may be 0.
func Affine(to, from Rows, pixels, channels int, scale, shift []float32, activation vmath.Activation) {
	job, op := pointwise(to, from, 1, pixels, channels), Sum
	if scale != nil {
		op, job.weights, job.finish.Bias = Weighted, &scale[:channels][0], kernelarg.Element(shift[:channels], 0)
		activation = job.finish.Activate(activation)
	}
	best.cover(op, &job, pixels, channels)
	activation.ApplyRows(&to.Data[0], pixels, channels, to.Pixel)
}
