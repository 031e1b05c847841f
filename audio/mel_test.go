package audio

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/ortgo/ortgo/tensor"
)

// sound is swelling noise over a hum.
func sound(length int) []float32 {
	samples := make([]float32, length)
	for i := range samples {
		samples[i] = float32(float64(int64(i)*int64(i)%1009-504)/1024*float64(i%4000)/4000 + .3*math.Sin(float64(i)*.05))
	}
	return samples
}

// The answers are WhisperFeatureExtractor's, in transformers 5.27.
func TestFeaturesEqualTransformers(t *testing.T) {
	for _, c := range []struct {
		bands, length, frames int
		mean                  float64
		some                  []float32
	}{
		{80, 20000, 3000, -0.5853840, []float32{1.196620, 0.715969, -0.164576, 0.431989, 0.290377, 0.376994, 0.185097, 0.202568, -0.137713, -0.640405, -0.640405, -0.640405}},
		{128, 479990, 3000, 0.6515237, []float32{1.120861, 0.964523, -0.127408, 0.356229, 0.419562, 0.216833, 0.801465, 0.780149, 0.801731, 0.801465, 0.780149, 0.801731}},
		{80, 490123, 3063, 0.6683171, []float32{1.196620, 0.715969, -0.164576, 0.431989, 0.290377, 0.376994, 0.829210, 0.852607, 0.616013, 0.829210, 0.852607, 0.616013}},
	} {
		mel, _ := NewLogMel(WhisperMel(c.bands))
		features, err := mel.Features(t.Context(), sound(c.length), 3000)
		if err != nil || features.Shape().Dim(1) != c.bands || features.Shape().Dim(2) != c.frames {
			t.Fatalf("%d samples gave %v, %v", c.length, features, err)
		}
		values, _ := tensor.Data[float32](features)
		var some []float32
		for _, frame := range []int{0, 77, min(c.length/160+1, c.frames-1), c.frames - 1} {
			some = append(some, values[frame], values[9*c.frames+frame], values[(c.bands-1)*c.frames+frame])
		}
		mean := 0.0
		for _, v := range values {
			mean += float64(v) / float64(len(values))
		}
		if worst(some, c.some) > 1e-5 || math.Abs(mean-c.mean) > 1e-6 {
			t.Errorf("%d samples: got %v with a mean of %v, want %v and %v", c.length, some, mean, c.some, c.mean)
		}
	}
}

func TestFeaturesOfOddInput(t *testing.T) {
	mel, _ := NewLogMel(WhisperMel(80))
	for _, length := range []int{0, 1, 159, 160, 201} {
		if features, err := mel.Features(t.Context(), sound(length), 0); err != nil || features.Shape().Dim(2) != length/160 {
			t.Errorf("%d samples gave %v, %v", length, features, err)
		}
	}
	if _, err := mel.Features(t.Context(), []float32{float32(math.Inf(1))}, 1); err == nil {
		t.Error("infinity was accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := mel.Features(ctx, nil, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}
	for _, c := range []MelConfig{{}, {16000, 401, 160, 80}, {16000, 400, 160, 1 << 20}} {
		if _, err := NewLogMel(c); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
}

func BenchmarkFeatures30Seconds(b *testing.B) {
	mel, _ := NewLogMel(WhisperMel(80))
	samples := sound(480000)
	for b.Loop() {
		_, _ = mel.Features(b.Context(), samples, 3000)
	}
}
