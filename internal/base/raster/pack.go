package raster

import "unsafe"

// Order says which samples of a pixel Pack keeps.
type Order int

// The orders.
const (
	Red Order = iota
	Green
	Blue
	RGB
	BGR
)

// Channels is the number of samples that are kept.
func (o Order) Channels() int {
	if o < RGB {
		return 1
	}
	return 3
}

// Sample is the index in a pixel of the cth sample that is kept.
func (o Order) Sample(c int) int { return [...]int{Red: 0, Green: 1, Blue: 2, RGB: c, BGR: 2 - c}[o] }

// Pack writes some samples of each pixel of a row, which is not empty.
func Pack(dst, row []uint8, order Order) {
	n := len(row) / 4
	pack := kernelsFor(n).packThree
	if order.Channels() == 1 {
		pack = kernelsFor(n).packOne
	}
	pack(first(dst, n*order.Channels()), &row[0], n, order.Sample(0))
}

func packOne(dst, src *uint8, n, sample int) {
	out := unsafe.Slice(dst, n)
	for i, p := range pixelsAt(src, n) {
		out[i] = p[sample&3]
	}
}

// packThree starts with sample 0 or 2.
func packThree(dst, src *uint8, n, sample int) {
	out, in := unsafe.Slice((*[3]uint8)(unsafe.Pointer(dst)), n), pixelsAt(src, n)
	for i := range in {
		out[i] = [3]uint8{in[i][sample&2], in[i][1], in[i][^sample&2]}
	}
}

// period is the number of elements after which both vectors and pixels of three channels start again.
const period = 24

// A Normalizer turns samples into (sample*scale - mean) / std, rounding to float32 after each operation.
// It holds a period of means, one of standard deviations, and the scale as the sum of two floats, which
// lets 1/255 round as a division does.
type Normalizer [2*period + 2]float32

// NewNormalizer takes a mean and a standard deviation for each of one or three interleaved channels.
func NewNormalizer(scale float64, mean, std []float32) *Normalizer {
	z := &Normalizer{2 * period: float32(scale), float32(scale - float64(float32(scale)))}
	for i := range period {
		z[i], z[period+i] = mean[i%len(mean)], std[i%len(std)]
	}
	return z
}

// At normalizes the ith sample of a row.
func (z *Normalizer) At(i int, sample float32) float32 {
	scaled := float32(float64(sample)*float64(z[2*period]) + float64(float32(sample*z[2*period+1])))
	return (scaled - z[i%period]) / z[period+i%period]
}

// Apply normalizes whole pixels that Pack has written.
func (z *Normalizer) Apply(dst []float32, samples []uint8) {
	n := len(samples)
	kernelsFor(n).normalize(&dst[:n:len(dst)][0], &samples[0], n, (*[2*period + 2]float32)(z))
}

func normalize(dst *float32, src *uint8, n int, z *[2*period + 2]float32) {
	out := unsafe.Slice(dst, n)
	for i, sample := range unsafe.Slice(src, n) {
		out[i] = (*Normalizer)(z).At(i, float32(sample))
	}
}
