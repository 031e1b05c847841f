package cudatest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/dispatch"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// Setup is how a case runs on the GPU.
type Setup struct {
	Precision cuda.Precision
	// Libraries gives cuBLASLt and cuDNN all that they take, however small.
	Libraries bool
	// Fused compares with the CPU's optimised graph, for integer layers whose fusion moves a rounding.
	Fused bool
	// OnHost lists the operators that may run on the CPU, apart from shape arithmetic and views.
	OnHost []string
}

// Open loads a case for a device, and closes it when the test ends.
func (s Setup) Open(t testing.TB, c mt.Case, ordinal int, more ...session.Option) *session.Session {
	t.Helper()
	Need(t)
	options := []cuda.Option{cuda.WithDevice(ordinal), cuda.WithPrecision(s.Precision)}
	if s.Libraries {
		before := dispatch.AtAnySize.Swap(true)
		t.Cleanup(func() { dispatch.AtAnySize.Store(before) })
	} else {
		options = append(options, cuda.WithoutLibraries())
	}
	opened, err := session.New(c.Model(), append(more, session.WithProviders(cuda.New(options...)))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	})
	return opened
}

// Compare checks that a case runs on each GPU, in poisoned memory, and gives the CPU's answers.
// Its inputs may be views. The second run of the same shapes is the one that records a graph.
func (s Setup) Compare(t testing.TB, c mt.Case) {
	t.Helper()
	Need(t)
	var options []session.Option
	if !s.Fused {
		options = append(options, session.WithoutOptimization())
	}
	want, err := c.Try(t, options...)
	if err != nil {
		t.Fatal(err)
	}
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	for _, ordinal := range Devices() {
		opened := s.Open(t, c, ordinal)
		for _, step := range opened.Steps() {
			if step.Provider != "cuda" && !step.ShapeOnly && !step.View && !slices.Contains(s.OnHost, step.Op) {
				t.Errorf("%s runs on the %s", step.Op, step.Provider)
			}
		}
		for run := range 2 {
			got, err := opened.Run(t.Context(), c.Values())
			if err != nil {
				t.Fatalf("GPU %d, run %d: %v", ordinal, run, err)
			}
			for name, value := range want {
				s.Close(t, fmt.Sprintf("%s of run %d on GPU %d", name, run, ordinal), got[name], value.(*tensor.Tensor))
			}
		}
	}
}

// Compare is for float32 and the provider's own kernels.
func Compare(t testing.TB, c mt.Case) {
	t.Helper()
	Setup{}.Compare(t, c)
}

// narrowError is a few roundings to 10 bits of mantissa, relative to the norm of a result.
const narrowError = 3e-3

// Close compares a result with the CPU's, to the precision of the setup.
func (s Setup) Close(t testing.TB, what string, value tensor.Value, want *tensor.Tensor) {
	t.Helper()
	got, ok := value.(*tensor.Tensor)
	narrow := s.Precision != cuda.Float32 && want.DType() == tensor.Float32 || want.DType() == tensor.Float16
	if !ok || !narrow || got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
		mt.Close(t, what, value, want)
		return
	}
	var difference, norm float64
	a, b := ir.OperandOf(got), ir.OperandOf(want)
	for i := range b.Count() {
		if x, y := a.Float(i), b.Float(i); !math.IsInf(y, 0) && !math.IsNaN(y) {
			difference, norm = difference+(x-y)*(x-y), norm+y*y
		} else if x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
			t.Fatalf("%s: element %d is %v, want %v", what, i, x, y)
		}
	}
	allowed := narrowError
	if s.Precision == cuda.BFloat16 {
		allowed *= 8 // for three bits fewer
	}
	if !(math.Sqrt(difference) <= allowed*math.Sqrt(norm)) {
		t.Errorf("%s: the relative error is %.3g", what, math.Sqrt(difference/norm))
	}
}

// Refused checks that a run fails on each GPU with a message that contains the text.
func Refused(t testing.TB, c mt.Case, text string) {
	t.Helper()
	for _, ordinal := range Devices() {
		_, err := Setup{}.Open(t, c, ordinal).Run(t.Context(), c.Values())
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "panic") {
			t.Errorf("GPU %d: got error %v, want one with %q", ordinal, err, text)
		}
	}
}
