package ops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func drawnBy(r *session.Runner) []float64 {
	o := ir.OperandOf(modeltest.Must(r.Output("y")).(*tensor.Tensor))
	values := make([]float64, o.Count())
	for i := range values {
		values[i] = o.Float(i)
	}
	return values
}

func TestRandomDistributions(t *testing.T) {
	const count = 20000
	quarters := modeltest.Of(slices.Repeat([]float32{0.25}, count))
	seeded := func(attrs modeltest.Attrs) modeltest.Attrs {
		return withAttrs(modeltest.Attrs{"seed": float32(3)}, attrs)
	}
	never := float32(math.Inf(-1))
	for _, test := range []struct {
		modeltest.Case
		mean, variance float64
	}{
		{lone("RandomNormal", "y", seeded(modeltest.Attrs{"shape": []int64{count}, "mean": float32(2), "scale": float32(3)})), 2, 9},
		{lone("RandomUniform", "y", seeded(modeltest.Attrs{"shape": []int64{count}, "low": float32(-2), "high": float32(4)})), 1, 3},
		{lone("RandomNormalLike", "y", seeded(modeltest.Attrs{"dtype": int64(tensor.Float16)}), quarters), 0, 1},
		{lone("RandomUniformLike", "y", seeded(modeltest.Attrs{"dtype": int64(tensor.Float64)}), quarters), 0.5, 1.0 / 12},
		{lone("Bernoulli", "y", seeded(nil), quarters), 0.25, 0.1875},
		{lone("Multinomial", "y", seeded(modeltest.Attrs{"sample_size": int64(count)}), mlRows(1, never, 500, never, 500+float32(math.Log(3)))), 2.5, 0.75},
		{lone("Dropout", "y", modeltest.Attrs{"seed": int64(3)}, quarters, modeltest.Of([]float32{0.75}), modeltest.Of([]bool{true})), 0.25, 0.1875},
	} {
		op, r := test.Nodes[0].Op, test.Runner(t)
		first := drawnBy(r)
		var mean, variance float64
		for _, x := range first {
			mean, variance = mean+x/count, variance+(x-test.mean)*(x-test.mean)/count
		}
		if math.Abs(mean-test.mean) > 5*math.Sqrt(test.variance/count) || math.Abs(variance/test.variance-1) > 0.05 {
			t.Errorf("%s has mean %v and variance %v, want %v and %v", op, mean, variance, test.mean, test.variance)
		}
		if !slices.Equal(first, drawnBy(test.Runner(t))) {
			t.Errorf("%s draws other numbers from the same seed", op)
		}
		if err := r.Run(t.Context()); err != nil || slices.Equal(first, drawnBy(r)) {
			t.Errorf("%s draws the same numbers on its second run, with error %v", op, err)
		}
	}
}

func TestUnseededRunnersDiffer(t *testing.T) {
	c := lone("RandomNormal", "y", modeltest.Attrs{"shape": []int64{8}})
	if slices.Equal(drawnBy(c.Runner(t)), drawnBy(c.Runner(t))) {
		t.Error("two runners draw the same numbers")
	}
}

func TestDropout(t *testing.T) {
	x, kept := mlRows(1, 1, 2), modeltest.Of([]bool{true, true}, 1, 2)
	lone("Dropout", "y,mask", nil, x).Expect(t, x, kept)
	lone("Dropout", "y,mask", nil, x, modeltest.Of([]float32{0.9}), modeltest.Of([]bool{false})).Expect(t, x, kept)
	lone("Dropout", "y", nil, x, modeltest.Of([]float32{1}), modeltest.Of([]bool{true})).Refused(t, "ratio 1")
	old := lone("Dropout", "y,mask", nil, x)
	old.Opset = 7
	old.Expect(t, x, mlRows(1, 1, 1))
}
