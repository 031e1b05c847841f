package channels

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
)

func TestChannelsFarFromZeroAreStandardised(t *testing.T) {
	random, team := rand.New(rand.NewPCG(1, 1)), pool.NewTeam(2)
	var m Norm[float32]
	for _, size := range [][3]int{{1, 1, 2}, {2, 3, 20001}, {3, 17, 50}, {1, 300, 120}, {2, 0, 5}, {0, 4, 5}} {
		for _, inner := range []bool{false, true} {
			samples, channels, pixels := size[0], size[1], size[2]
			at := func(plane, pixel int) int {
				if inner {
					return (plane/channels*pixels+pixel)*channels + plane%channels
				}
				return plane*pixels + pixel
			}
			x, y := make([]float32, samples*channels*pixels), make([]float32, samples*channels*pixels)
			for i := range x {
				x[at(i/pixels, i%pixels)] = float32(1000 + float64(i/pixels) + random.NormFloat64())
			}
			m.Plan(team, samples, channels, pixels, inner)
			m.ComputeMoments(team, x)
			for plane := range samples * channels {
				var mean, variance float64
				for pixel := range pixels {
					mean += float64(x[at(plane, pixel)]) / float64(pixels)
				}
				for pixel := range pixels {
					variance += math.Pow(float64(x[at(plane, pixel)])-mean, 2) / float64(pixels)
				}
				got := m.Moments(plane/channels, plane%channels)
				if !(math.Abs(got.Mean-mean) < 1e-6 && math.Abs(got.Variance()/variance-1) < 1e-5) {
					t.Fatalf("%v, inner %v: plane %d has %+v, want mean %g and variance %g", size, inner, plane, got, mean, variance)
				}
				m.Set(plane/channels, plane%channels, float32(1000+plane), 2, float32(plane))
			}
			m.Apply(team, y, x)
			for i := range x {
				plane, j := float32(i/pixels), at(i/pixels, i%pixels)
				if want := (x[j]-(1000+plane))*2 + plane; y[j] != want {
					t.Fatalf("%v, inner %v: element %d is %g, want %g", size, inner, j, y[j], want)
				}
			}
		}
	}
}
