package resample

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

// sampled is one channel at one point, by way of the taps that serve any rank.
func sampled(b *Bilinear[float32], x, y float32, pixel func(int) float32) (sum float64) {
	var taps Taps
	var point Point[float32]
	point.Start(1)
	Sampler{Edge: b.Edge}.At(&taps, float64(y), b.Height)
	point.Extend(&taps, b.Height)
	Sampler{Edge: b.Edge}.At(&taps, float64(x), b.Width)
	point.Extend(&taps, b.Width)
	for i, index := range point.Index {
		sum += float64(point.Weights[i] * pixel(int(index)))
	}
	return sum
}

func TestBilinearMatchesThePointsOfAnyRank(t *testing.T) {
	rng, inf := rand.New(rand.NewPCG(1, 2)), float32(math.Inf(1))
	for trial := range 160 {
		b := &Bilinear[float32]{Edge: Edge(trial % 4), Planar: trial/4%2 == 0, Height: 1 + rng.IntN(6), Width: 1 + rng.IntN(6)}
		count, channels, pixels := 1+rng.IntN(Batch), 1+rng.IntN(12), b.Height*b.Width
		image, grid := guard.Make[float32](t, pixels*channels), guard.Make[float32](t, 2*count)
		for i := range image {
			image[i] = rng.Float32()
		}
		image[0] = inf // must reach only the points that weigh it
		for i := range grid {
			grid[i] = float32(rng.IntN(36)-10) / 4
		}
		grid[rng.IntN(len(grid))] = []float32{float32(math.NaN()), inf, -1e30}[trial%3]
		b.Reserve()
		b.Locate(grid, [2]float64{1, 1}, [2]float64{-1, -1})
		for _, set := range isa.Usable() {
			k, dst := float32Kernels[set], guard.Make[float32](t, count*channels)
			if k == nil {
				continue
			}
			place := func(point, channel, _ int) int { return point*channels + channel }
			if b.Planar {
				place = func(point, channel, points int) int { return channel*points + point }
				for channel := range channels {
					b.Plane(k, dst[channel*count:], image[channel*pixels:])
				}
			} else {
				b.Pixels(pool.NewTeam(1), k, dst, image, channels)
			}
			for i := range dst {
				point, channel := i/channels, i%channels
				got := float64(dst[place(point, channel, count)])
				want := sampled(b, grid[2*point], grid[2*point+1], func(at int) float32 { return image[place(at, channel, pixels)] })
				if got != want && !(math.Abs(got-want) < 1e-6) && !(math.IsNaN(got) && math.IsNaN(want)) {
					t.Fatalf("%v, trial %d: channel %d at %v is %v, want %v", set, trial, channel, grid[2*point:][:2], got, want)
				}
			}
		}
	}
}
