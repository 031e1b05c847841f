package modeltest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// RunNonFinite puts NaN and each infinity at a few places of each float32 input in turn, and checks that
// the outputs are the same with and without optimisation.
func (c Case) RunNonFinite(t testing.TB) {
	t.Helper()
	const places = 4
	plain, optimized := Must(session.New(c.Model(), session.WithThreads(1), session.WithoutOptimization())), Must(session.New(c.Model(), session.WithThreads(1)))
	for _, name := range slices.Sorted(maps.Keys(c.Inputs)) {
		given := c.Inputs[name]
		for trial := 0; trial < 3*places && given.DType() == tensor.Float32 && given.Shape().Len() > 0; trial++ {
			spoiled, values := Must(given.Clone()), c.Values()
			data, special := Must(tensor.Data[float32](spoiled)), [...]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[trial%3]
			at := trial / 3 * (len(data) - 1) / (places - 1)
			data[at], values[name] = float32(special), spoiled
			got := Must(optimized.Run(t.Context(), values))
			for output, want := range Must(plain.Run(t.Context(), values)) {
				Close(t, fmt.Sprintf("with %v at %d of %s, optimised %s", special, at, name, output), got[output], want.(*tensor.Tensor))
			}
		}
	}
}
