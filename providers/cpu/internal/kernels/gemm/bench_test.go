package gemm

import (
	"fmt"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// peakGFLOPS is the best rate of bare FMAs on this core, or 0 without assembly.
func peakGFLOPS() (rate float64) {
	if best.peak == nil {
		return 0
	}
	job := blockJob{depth: 50_000}
	for range 200 {
		start := time.Now()
		best.peak(&job)
		rate = max(rate, float64(2*job.depth*best.MR*best.NR)/float64(time.Since(start)))
	}
	return rate
}

func filled(n int) []float32 {
	values := aligned.Make[float32](n)
	for i := range values {
		values[i] = float32(i%13-6) / 7
	}
	return values
}

// BenchmarkProduct runs each size with B in the cache, and with B coming from memory as in a large model.
// On a shared machine only the best run is telling: a neighbour on the core slows everything but bare FMAs.
func BenchmarkProduct(b *testing.B) {
	weights, team, peak := filled(32<<20), pool.NewTeam(1), peakGFLOPS()
	for _, size := range [][3]int{
		{128, 768, 768}, {128, 768, 3072}, {128, 3072, 768}, {128, 384, 1536},
		{3136, 64, 256}, {784, 512, 128}, {196, 1024, 256}, {49, 2048, 512},
		{12544, 16, 96}, {3136, 144, 24}, {16, 256, 256}, {1, 768, 3072}, {3, 768, 3072}, {4, 768, 3072}, {8, 768, 3072},
	} {
		m, k, n := size[0], size[1], size[2]
		var plan Layer
		plan.Product = Product{M: m, A: filled(m * k), StrideA: k, B: PackedIn(weights, k, n), C: filled(m * n), StrideC: n}
		plan.Bias = filled(n)
		plan.Prepare(team)
		for _, source := range []string{"cache", "memory"} {
			b.Run(fmt.Sprintf("%dx%dx%d/%s", m, k, n, source), func(b *testing.B) {
				length, next, fastest := PackedLen(k, n), 0, time.Hour
				for b.Loop() {
					if source == "memory" {
						next += length
						if next+length > len(weights) {
							next = 0
						}
						plan.B = PackedIn(weights[next:], k, n)
					}
					start := time.Now()
					plan.Run(team)
					fastest = min(fastest, time.Since(start))
				}
				rate := 2 * float64(m*k*n) * float64(b.N) / float64(b.Elapsed())
				b.ReportMetric(rate, "GFLOP/s")
				peak = max(peak, peakGFLOPS())
				if peak > 0 {
					b.ReportMetric(100*rate/peak, "%peak")
					b.ReportMetric(100*2*float64(m*k*n)/float64(fastest)/peak, "best-%peak")
				}
			})
		}
	}
}

func BenchmarkTinyProduct(b *testing.B) {
	p := Product{M: 1, A: filled(16), B: NewPacked(16, 32), C: filled(32)}
	for b.Loop() {
		p.Run()
	}
}

func BenchmarkPack(b *testing.B) {
	for _, size := range [][2]int{{64, 128}, {768, 3072}} {
		k, n := size[0], size[1]
		source, packed := filled(k*n), NewPacked(k, n)
		for _, strides := range [][2]int{{n, 1}, {1, k}} {
			b.Run(fmt.Sprintf("%dx%d/strides=%v", k, n, strides), func(b *testing.B) {
				b.SetBytes(int64(4 * k * n))
				for b.Loop() {
					packed.Pack(source, strides[0], strides[1], 1)
				}
			})
		}
	}
}
