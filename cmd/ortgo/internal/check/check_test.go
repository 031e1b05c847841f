package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func vector[T tensor.Element](values ...T) *tensor.Tensor {
	t, _ := tensor.Of(values, len(values))
	return t
}

func TestCompare(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	scalar, _ := tensor.Of([]float64{1})
	type scores = tensor.Map[string, float32]
	for _, c := range []struct {
		got, want  tensor.Value
		difference string
	}{
		{vector(1000.9, 9e-8, nan, inf), vector(1000.0, 0, nan, inf), ""},
		{vector(1, 1001.1, 2e-7), vector(1, 1000.0, 0), "2 of 3 elements of float64[3] differ; element 1 is 1001.1, want 1000"},
		{vector(3e-7, 2), vector(0.0, 2), "the largest error is 3e-07 where values reach 2, and the error is 1.5e-07 of the norm, as rounding in a whole model leaves it: check one with --norm-rtol 1e-4"},
		{vector(nan, 2), vector(0.0, 2), "NaNs or infinities differ"},
		{vector(nan, 1, 1, -inf, inf), vector(1, nan, inf, inf, 1), "5 of 5"},
		{vector[tensor.BF16](0x3f82), vector[tensor.BF16](0x3f80), ""},
		{vector[tensor.BF16](0x3f83), vector[tensor.BF16](0x3f80), "1 of 1"},
		{vector[int64](1<<60 + 1), vector[int64](1 << 60), "1 of 1"},
		{vector(1 + 2i), vector(1 + 3i), "is 2, want 3"},
		{vector("a", "b"), vector("a", "c"), `is "b", want "c"`},
		{vector[float32](1), vector(1.0), "got float32[1], want float64[1]"},
		{scalar, vector(1.0), "got float64[], want float64[1]"},
		{tensor.Sequence{scalar}, scalar, "got a tensor.Sequence"},
		{tensor.Sequence{scalar}, tensor.Sequence{}, "got 1 items, want 0"},
		{tensor.Sequence{scores{"a": 1.0001}}, tensor.Sequence{scores{"a": 1}}, ""},
		{tensor.Sequence{scores{"a": 2}}, tensor.Sequence{scores{"a": 1}}, "item 0: 1 of 1"},
		{scores{"a": 1}, scores{"b": 1}, "keys"},
		{tensor.Optional{}, tensor.Optional{}, ""},
		{tensor.Optional{}, tensor.Optional{Value: scalar}, "got nothing"},
	} {
		if err := Default.Compare(c.got, c.want); c.difference != "" {
			onnxtest.WantError(t, err, c.difference)
		} else if err != nil {
			t.Errorf("%v and %v: %v", c.got, c.want, err)
		}
	}
}

func TestCompareByNorm(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		got, want *tensor.Tensor
		passes    bool
	}{
		{vector(0.9, 100, nan, inf), vector(0.0, 100, nan, inf), true},
		{vector(1.1, 100), vector(0.0, 100), false},
		{vector(nan, 100), vector(0.0, 100), false},
		{vector(1, 100.0), vector(inf, 100), false},
		{vector(1e-9), vector(0.0), false},
		{vector(1e300, 0), vector(1e300, 1e299), false},
		{vector[int64](1, 1000), vector[int64](0, 1000), false},
	} {
		if err := (Tolerance{Norm: 0.01}).Compare(c.got, c.want); (err == nil) != c.passes {
			t.Errorf("%s against %s: %v", onnxtest.Show(t, c.got), onnxtest.Show(t, c.want), err)
		}
	}
}

func TestFind(t *testing.T) {
	folder := onnxtest.Write(t, map[string][]byte{
		"deep/a/test_data_set_10/x": nil, "deep/a/test_data_set_2/x": nil, "no_data/model.onnx": nil,
		"light/net.onnx": nil, "light/net_output_0.pb": nil, "light/other.onnx": nil,
	})
	t.Chdir(folder)
	_ = os.Symlink("..", "deep/circle") // where links cannot be made, there is no circle to avoid
	cases, err := Find(".")
	const want = "[{a deep/a/model.onnx [deep/a/test_data_set_2 deep/a/test_data_set_10]} {net light/net.onnx []}] <nil>"
	if got := filepath.ToSlash(fmt.Sprint(cases, err)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPanicFailsTheCase(t *testing.T) {
	var none []*session.Session
	err := Checker{Open: func(string) (*session.Session, error) { return none[0], nil }}.Run(t.Context(), Case{})
	onnxtest.WantError(t, err, "panic: runtime error: index out of range", "at check/check_test.go:")
}

const workerVariable = "CHECK_TEST_WORKER"

func misbehave(_ context.Context, c Case) error {
	switch c.Name {
	case "crash":
		os.Exit(3)
	case "hang":
		time.Sleep(time.Hour)
	case "wrong", "known":
		return errors.New("two\nlines")
	}
	fmt.Print("stray output")
	return nil
}

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) == "" {
		m.Run()
	} else if err := Serve(context.Background(), os.Stdin, os.Stdout, misbehave); err != nil {
		panic(err)
	}
}

func TestSuiteSurvivesItsCases(t *testing.T) {
	isolated := Isolated{Command: func() *exec.Cmd {
		worker := exec.Command(os.Args[0])
		worker.Env = append(os.Environ(), workerVariable+"=1")
		return worker
	}}
	hang := Suite{Run: isolated.Run, Timeout: 50 * time.Millisecond}
	rest := Suite{Run: isolated.Run, Timeout: time.Minute, Known: map[string]string{"known": "why", "mended": "why"}}
	var out strings.Builder
	unexpected := hang.Report(t.Context(), &out, []Case{{Name: "hang"}}) +
		rest.Report(t.Context(), &out, []Case{{Name: "good"}, {Name: "crash"}, {Name: "wrong"}, {Name: "known"}, {Name: "mended"}})
	const want = `FAIL hang: it did not finish in 50ms
0 passed, 1 failed
FAIL crash: the worker process ended; exit status 3
FAIL wrong: two; lines
KNOWN known: why
FIXED mended: it passes, so take it off the known failures
2 passed, 3 failed
`
	if err := isolated.Close(); err != nil || out.String() != want || unexpected != 3 {
		t.Errorf("got %d unexpected failures, %v, and\n%swant 3 and\n%s", unexpected, err, &out, want)
	}
}
