package quantized_test

import (
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestLongRunsOfWordsFollowTheFormula(t *testing.T) {
	const side = 37
	random := rand.New(rand.NewPCG(1, 2))
	scales, zeros := make([]float32, side), make([]int16, side)
	for i := range side {
		scales[i], zeros[i] = []float32{0.5, 0.3, 2}[i%3], int16(random.IntN(999)-499)
	}
	x := make([]float32, side*side)
	for i := range x {
		x[i] = float32(random.IntN(200000)-100000) / 4
	}
	x[3], x[4], x[5*side] = float32(math.Inf(1)), -3e9, float32(math.NaN())
	for axis := range 2 {
		words, back := make([]int16, len(x)), make([]float32, len(x))
		for i, value := range x {
			at := []int{i / side, i % side}[axis]
			words[i] = math.MinInt16
			if rounded := math.RoundToEven(float64(value/scales[at])) + float64(zeros[at]); rounded > math.MinInt16 {
				words[i] = int16(min(rounded, math.MaxInt16))
			}
			back[i] = (float32(words[i]) - float32(zeros[at])) * scales[at]
		}
		c := single("QuantizeLinear", Attrs{"axis": axis}, "y", true, Of(x, side, side), Of(scales), Of(zeros))
		c.Expect(t, Of(words, side, side))
		c = single("DequantizeLinear", Attrs{"axis": axis}, "y", true, Of(words, side, side), Of(scales), Of(zeros))
		c.Expect(t, Of(back, side, side))
	}
}
