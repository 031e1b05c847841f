package onnxgo

import (
	"math"
	"testing"

	"github.com/owulveryck/onnx-go"
	"github.com/owulveryck/onnx-go/backend/simple"
	"github.com/owulveryck/onnx-go/backend/testbackend"
	_ "github.com/owulveryck/onnx-go/backend/testbackend/onnx"
	"github.com/stretchr/testify/assert"
	gorgonia "gorgonia.org/tensor"

	"github.com/ortgo/ortgo/internal/platform/isa"
)

// suiteTolerance is absolute, and so less than one step of a float32 from 16 up.
const suiteTolerance = 1e-6

// excused has a proof for each case that fails in the suite's harness, that the fault lies in onnx-go.
var excused = map[string]func(*testing.T, *testbackend.TestCase){
	"TestScan9Sum":    decoderRefuses,
	"TestSize":        harnessRefusesItsOwnAnswer,
	"TestSizeExample": harnessRefusesItsOwnAnswer,
	"TestRoialign":    answerHasFourDecimals,
	"TestPow": answerIsMisrounded(func(x [][]float32) (y []float64) {
		for i := range x[0] {
			y = append(y, math.Pow(float64(x[0][i]), float64(x[1][i])))
		}
		return y
	}),
	"TestReduceProdDefaultAxesKeepdimsRandom":      answerIsMisrounded(reduce(1, func(y, x float64) float64 { return y * x })),
	"TestReduceSumSquareDefaultAxesKeepdimsRandom": answerIsMisrounded(reduce(0, func(y, x float64) float64 { return y + x*x })),
}

// orderDependent are sums so large that the harness wants every bit of NumPy's, which only some orders of addition give.
// They pass there on AVX2. Other kernels are compared with the exact answer.
var orderDependent = map[string]exactly{
	"TestReduceSumDefaultAxesKeepdimsRandom": reduce(0, func(y, x float64) float64 { return y + x }),
	"TestReduceL1DefaultAxesKeepdimsRandom":  reduce(0, func(y, x float64) float64 { return y + math.Abs(x) }),
}

func TestSuite(t *testing.T) {
	cases, proved := testbackend.GetAllRegisteredTests(), 0
	for _, newCase := range cases {
		c := newCase()
		if prove := excused[c.Title]; prove != nil {
			proved++
			t.Run(c.Title, func(t *testing.T) { prove(t, c) })
			continue
		}
		if exact := orderDependent[c.Title]; exact != nil && isa.Best() != isa.AVX2 {
			t.Run(c.Title, func(t *testing.T) { wantCloseTo(t, c, exact.nearest(c)) })
			continue
		}
		t.Run(c.Title, c.RunTest(NewGraph(), false))
		if c.Skipped {
			t.Errorf("%s was skipped", c.Title)
		}
	}
	if len(cases) != 348 || proved != len(excused) {
		t.Errorf("there are %d cases, with %d of the %d that are excused", len(cases), proved, len(excused))
	}
}

func decoderRefuses(t *testing.T, c *testbackend.TestCase) {
	// onnx-go's simple backend accepts anything.
	var refusal *onnx.ErrNotImplemented
	if assert.ErrorAs(t, onnx.NewModel(simple.NewSimpleGraph()).UnmarshalBinary(c.ModelB), &refusal) {
		assert.Contains(t, refusal.Message, "GRAPH")
	}
}

type unheard struct{}

func (unheard) Errorf(string, ...any) {}

func harnessRefusesItsOwnAnswer(t *testing.T, c *testbackend.TestCase) {
	want := c.ExpectedOutput[0].Data()
	assert.False(t, assert.InDeltaSlice(unheard{}, want, want, suiteTolerance))
	assert.EqualValues(t, want, runCase(t, c).Data())
}

func answerHasFourDecimals(t *testing.T, c *testbackend.TestCase) {
	want := c.ExpectedOutput[0].Data().([]float32)
	for _, x := range want {
		assert.Equal(t, float32(math.Round(float64(x)*1e4)/1e4), x)
	}
	assert.InDeltaSlice(t, want, runCase(t, c).Data(), 1e-4)
}

// exactly computes a case's answer in float64.
type exactly func(inputs [][]float32) []float64

func (exact exactly) nearest(c *testbackend.TestCase) (rounded []float32) {
	var inputs [][]float32
	for _, input := range c.Input {
		inputs = append(inputs, input.Data().([]float32))
	}
	for _, y := range exact(inputs) {
		rounded = append(rounded, float32(y))
	}
	return rounded
}

func wantCloseTo(t *testing.T, c *testbackend.TestCase, nearest []float32) {
	for i, got := range runCase(t, c).Data().([]float32) {
		assert.InDelta(t, nearest[i], got, math.Abs(float64(nearest[i]))*0x1p-23)
	}
}

// answerIsMisrounded proves that the suite refuses the float32 nearest to the exact answer, and that ours is close to it.
func answerIsMisrounded(exact exactly) func(*testing.T, *testbackend.TestCase) {
	return func(t *testing.T, c *testbackend.TestCase) {
		nearest := exact.nearest(c)
		assert.False(t, assert.InDeltaSlice(unheard{}, c.ExpectedOutput[0].Data(), nearest, suiteTolerance))
		wantCloseTo(t, c, nearest)
	}
}

func reduce(start float64, step func(y, x float64) float64) exactly {
	return func(inputs [][]float32) []float64 {
		y := start
		for _, x := range inputs[0] {
			y = step(y, float64(x))
		}
		return []float64{y}
	}
}

func runCase(t *testing.T, c *testbackend.TestCase) gorgonia.Tensor {
	t.Helper()
	got := decode(t, c.ModelB).run(c.Input...)[0]
	assert.Equal(t, max(c.ExpectedOutput[0].Size(), 1), max(got.Size(), 1))
	return got
}
