package audio

import (
	"math"
	"slices"
	"strconv"
	"testing"
)

func tone(hertz float64, rate, length int) []float32 {
	samples := make([]float32, length)
	for i := range samples {
		samples[i] = float32(math.Sin(2*math.Pi*hertz*float64(i)/float64(rate) + 1))
	}
	return samples
}

func worst(got, want []float32) (difference float64) {
	for i := range got {
		difference = max(difference, math.Abs(float64(got[i]-want[i])))
	}
	return difference
}

func TestResamplingKeepsTonesAndRemovesAliases(t *testing.T) {
	const to, edge = 16000, 200
	for _, from := range []int{5512, 8000, 11025, 15999, 22050, 44100, 44101, 48000, 192000, 999_983} {
		nyquist := float64(min(from, to)) / 2
		for _, part := range []float64{0, 0.1, 0.5, 0.86, 1.04, 1.3} {
			if part*nyquist > float64(from)/2 {
				continue
			}
			length := from / 10
			got, err := (&Recording{tone(part*nyquist, from, length), from}).Resample(to)
			if err != nil || len(got.Samples) != (length*to+from-1)/from {
				t.Fatalf("from %d Hz: %v, or a wrong length", from, err)
			}
			want := tone(part*nyquist, to, len(got.Samples))
			if part > 1 {
				clear(want)
			}
			if e := worst(got.Samples[edge:len(want)-edge], want[edge:]); e > 1e-4 {
				t.Errorf("from %d Hz, a tone of %v Hz is off by %.2g", from, part*nyquist, e)
			}
		}
	}
}

func TestResamplingIgnoresHowAStreamIsCut(t *testing.T) {
	for _, from := range []int{8000, 16000, 44101} {
		whole := &Recording{tone(440, from, 1000), from}
		want, _ := whole.Resample(16000)
		r, _ := NewResampler(from, 16000)
		var got []float32
		for piece := range slices.Chunk(whole.Samples, 7) {
			got = r.Append(got, piece)
		}
		if !slices.Equal(r.Flush(got), want.Samples) {
			t.Errorf("from %d Hz the results differ", from)
		}
	}
	for _, rates := range [][2]int{{0, 1}, {1, -1}, {MaxRate + 1, 16000}, {48000, 1}} {
		if _, err := NewResampler(rates[0], rates[1]); err == nil {
			t.Errorf("%v was accepted", rates)
		}
	}
}

func BenchmarkResample30Seconds(b *testing.B) {
	for _, from := range []int{22050, 44100, 48000} {
		recording := &Recording{tone(440, from, 30*from), from}
		b.Run(strconv.Itoa(from), func(b *testing.B) {
			for b.Loop() {
				_, _ = recording.Resample(16000)
			}
		})
	}
}
