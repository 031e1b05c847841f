package audio

import (
	"fmt"
	"math"
	"slices"
)

// The filter is a sinc under a Kaiser window. It is flat to 0.86 of the lower rate's Nyquist frequency, and 85 dB down from 1.04.
const (
	filterRadius = 32 // in samples at the lower rate
	filterCutoff = 0.95
	kaiserBeta   = 8.6
	// finestPhases to a sample at the lower rate keep the error of interpolating between them below the filter's own.
	finestPhases = 512
	// maxReduction bounds the filter's length.
	maxReduction = 4000
)

// Resampler changes the rate of a stream. The result is not delayed: its first sample is at the time of the input's first.
type Resampler struct {
	// Each step of down input samples gives up output samples.
	up, down int64
	// filters has phases+1 rows of taps: row p is for an output that lies p/phases after an input sample.
	filters      []float32
	taps, phases int
	// pending is input that is still needed. The next output lies fraction/up after pending[taps/2-1].
	pending  []float32
	fraction int64
}

// NewResampler returns one between two rates of up to [MaxRate].
func NewResampler(from, to int) (*Resampler, error) {
	if min(from, to) < 1 || max(from, to) > MaxRate || from/to > maxReduction {
		return nil, fmt.Errorf("cannot resample from %d Hz to %d: rates are from 1 to %d, and fall by at most %d times", from, to, MaxRate, maxReduction)
	}
	divisor := gcd(from, to)
	r := &Resampler{up: int64(to / divisor), down: int64(from / divisor)}
	if from != to {
		r.design(min(1, float64(to)/float64(from)))
		r.pending = make([]float32, r.taps/2-1)
	}
	return r, nil
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// design makes the filters, which keep so much of the input's band.
func (r *Resampler) design(band float64) {
	radius := filterRadius / band
	r.taps = (2*int(math.Ceil(radius)) + 3) &^ 3
	r.phases = int(min(r.up, int64(math.Ceil(2*finestPhases*band))))
	r.filters = make([]float32, (r.phases+1)*r.taps)
	gain := band * filterCutoff / besselI0(kaiserBeta)
	for i := range r.filters {
		distance := float64(i%r.taps-(r.taps/2-1)) - float64(i/r.taps)/float64(r.phases)
		if inside := 1 - distance*distance/(radius*radius); inside > 0 {
			r.filters[i] = float32(gain * sinc(distance*band*filterCutoff) * besselI0(kaiserBeta*math.Sqrt(inside)))
		}
	}
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

func besselI0(x float64) float64 {
	sum, term := 1.0, 1.0
	for k := 1.0; term > 1e-10*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}

// Length is the number of samples that so many become.
func (r *Resampler) Length(samples int64) int64 {
	return samples/r.down*r.up + (samples%r.down*r.up+r.down-1)/r.down
}

// Append adds to out the samples that are settled once in has arrived.
func (r *Resampler) Append(out, in []float32) []float32 {
	if r.filters == nil {
		return append(out, in...)
	}
	r.pending = append(r.pending, in...)
	at, whole, part := 0, int(r.down/r.up), r.down%r.up
	for at+r.taps <= len(r.pending) {
		out = append(out, r.filter(r.pending[at:at+r.taps]))
		at, r.fraction = at+whole, r.fraction+part
		if r.fraction >= r.up {
			at, r.fraction = at+1, r.fraction-r.up
		}
	}
	r.pending = slices.Delete(r.pending, 0, at)
	return out
}

// Flush adds the last samples to out, as if silence followed. That ends the stream.
func (r *Resampler) Flush(out []float32) []float32 { return r.Append(out, make([]float32, r.taps/2)) }

func (r *Resampler) filter(window []float32) float32 {
	place := r.fraction * int64(r.phases)
	row, beyond := r.filters[int(place/r.up)*r.taps:], place%r.up
	sum := dot(window, row)
	if beyond != 0 {
		sum += (dot(window, row[r.taps:]) - sum) * float32(beyond) / float32(r.up)
	}
	return sum
}

// dot takes a multiple of four elements, whose sums do not wait for each other.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	b = b[:len(a)]
	for i := 0; i < len(a)-3; i += 4 {
		s0 += a[i] * b[i]
		s1 += a[i+1] * b[i+1]
		s2 += a[i+2] * b[i+2]
		s3 += a[i+3] * b[i+3]
	}
	return (s0 + s1) + (s2 + s3)
}

// Resample returns the recording at another rate, or itself if it has that one. The result may have [DefaultMaxSamples].
func (r *Recording) Resample(rate int) (*Recording, error) {
	resampler, err := NewResampler(r.Rate, rate)
	if err != nil {
		return nil, err
	} else if rate == r.Rate {
		return r, nil
	}
	length := resampler.Length(int64(len(r.Samples)))
	if err := (&settings{rate: rate, maxSamples: DefaultMaxSamples}).checkLength(length); err != nil {
		return nil, err
	}
	samples := make([]float32, 0, length)
	for block := range slices.Chunk(r.Samples, 1<<14) {
		samples = resampler.Append(samples, block)
	}
	return &Recording{resampler.Flush(samples), rate}, nil
}
