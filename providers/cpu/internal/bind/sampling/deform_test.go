package sampling_test

import (
	"math"
	"math/rand/v2"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
)

// The outputs fill more than one tile, and the offsets reach beyond the image.
func TestDeformConvAgainstItsDefinition(t *testing.T) {
	const images, groups, offsetGroups, channels, filters, side, kernel = 2, 2, 3, 6, 4, 7, 2
	const out, taps, perGroup = side - kernel + 1, kernel * kernel, channels / groups
	rng := rand.New(rand.NewPCG(1, 2))
	random := func(count int) (values []float64) {
		for range count {
			values = append(values, float64(rng.IntN(17)-8)/4)
		}
		return values
	}
	x, w, bias := random(images*channels*side*side), random(filters*perGroup*taps), random(filters)
	offsets, mask := random(images*offsetGroups*taps*2*out*out), random(images*offsetGroups*taps*out*out)

	bilinear := func(plane int, row, column float64) (sum float64) {
		for i, value := range x[plane*side*side:][:side*side] {
			sum += value * max(1-math.Abs(row-float64(i/side)), 0) * max(1-math.Abs(column-float64(i%side)), 0)
		}
		return sum
	}
	want := make([]float64, images*filters*out*out)
	for i := range want {
		image, filter, pixel := i/(filters*out*out), i/(out*out)%filters, i%(out*out)
		want[i] = bias[filter]
		for j, weight := range w[filter*perGroup*taps:][:perGroup*taps] {
			channel, tap := filter/(filters/groups)*perGroup+j/taps, j%taps
			plane := (image*offsetGroups+channel/(channels/offsetGroups))*taps + tap
			row := float64(pixel/out+tap/kernel) + offsets[2*plane*out*out+pixel]
			column := float64(pixel%out+tap%kernel) + offsets[(2*plane+1)*out*out+pixel]
			want[i] += weight * mask[plane*out*out+pixel] * bilinear(image*channels+channel, row, column)
		}
	}

	for _, dtype := range floatTypes {
		c := single("DeformConv", mt.Attrs{"group": groups, "offset_group": offsetGroups},
			as(t, dtype, x, images, channels, side, side), as(t, dtype, w, filters, perGroup, kernel, kernel),
			as(t, dtype, offsets, images, offsetGroups*taps*2, out, out), as(t, dtype, bias, filters),
			as(t, dtype, mask, images, offsetGroups*taps, out, out))
		y := as(t, dtype, want, images, filters, out, out)
		c.Expect(t, y)
		// Constant weights are packed at load.
		c.Weights = mt.Tensors{"x1": c.Inputs["x1"]}
		delete(c.Inputs, "x1")
		c.Expect(t, y)
	}
}
