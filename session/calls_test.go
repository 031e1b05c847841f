package session_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"
	"weak"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/providers/cpu"
	"github.com/ortgo/ortgo/runtime"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	var noContext context.Context
	ctx, x := t.Context(), floats(1, 2)
	for _, s := range []*session.Session{nil, {}} {
		isOnly(t, "Session", errors.Join(s.Close(), second(s.Run(ctx, session.Values{"x": x})), second(s.NewRunner())), session.ErrClosed)
		if len(s.Inputs())+len(s.Outputs())+len(s.Steps())+s.Metadata().IRVersion != 0 {
			t.Error("a session that was never opened has contents")
		}
	}
	for _, r := range []*session.Runner{nil, {}} {
		isOnly(t, "Runner", errors.Join(r.Close(), r.Bind("x", x), r.Run(ctx), second(r.Output("y"))), session.ErrClosed)
		if r.Stats() != (session.Stats{}) || r.Timings() != nil {
			t.Error("a runner that was never made has figures")
		}
	}
	program := mt.Must(runtime.Compile(scaling(), runtime.Config{Providers: []providers.Provider{cpu.New()}}))
	f := mt.Must(program.NewFrame(runtime.FrameConfig{}))
	for _, err := range []error{f.SetInput(-1, x), f.SetInput(1, x), f.SetInput(0, nil), f.SetInput(0, new(tensor.Tensor)),
		f.SetOutput(-1, x), f.SetOutput(2, x), f.Run(noContext), f.Run(ctx)} {
		isOnly(t, "Frame", err, session.ErrInvalidInput)
	}
	f.Release()
	if f.Output(7) != nil || f.Stats().ArenaBytes != 0 || f.Timings() != nil || f.Close() != nil {
		t.Error("a frame that never ran has contents")
	}
	isOnly(t, "context", second(open(t, scaling()).Run(noContext, session.Values{"x": x})), session.ErrInvalidInput)
	isOnly(t, "file system", second(session.OpenFS(nil, "m")), session.ErrInvalidInput)
	isOnly(t, "threads", second(runtime.Compile(scaling(), runtime.Config{Threads: 1 << 30})), session.ErrInvalidInput)
	_, _, err := (*graph.Graph)(nil).Sorted()
	isOnly(t, "graph", err, session.ErrInvalidModel)
	mentions(t, second(tensor.New(tensor.Complex128, 1<<24, 1<<24)), "tensor:")
	mentions(t, second(tensor.FromBytes(tensor.Float32, mt.Must(x.Bytes())[1:5], 1)), "aligned")
	for _, cache := range []*memplan.Cache{nil, {}, memplan.NewCache(-1)} {
		p := cache.Plan([]memplan.Buffer{{Size: -5}, {Size: 1, First: 3, Last: 1}, {Size: 1, First: 3, Last: 3}})
		if p.Size() != 2*memplan.Alignment || p.Offset(3) != -1 || p.Room(-1) != 0 || cache.Stats().Hits != 0 {
			t.Errorf("got %+v", p)
		}
	}
}

// during runs a Runner, and calls do on another goroutine in the middle of the run.
func during(t *testing.T, do func(*session.Session, *session.Runner)) (*session.Runner, error) {
	var s *session.Session
	var r *session.Runner
	s = open(t, single("Hook", nil), hooked(func(stage string) error {
		var other sync.WaitGroup
		if stage == "Run" {
			other.Go(func() { do(s, r) })
		}
		other.Wait()
		return nil
	}))
	r = mt.Must(s.NewRunner())
	return r, errors.Join(r.Bind("x", floats(1, 2)), r.Run(t.Context()))
}

func TestCloseDuringRunLetsItFinish(t *testing.T) {
	for _, closeOne := range []func(*session.Session, *session.Runner) error{
		func(s *session.Session, _ *session.Runner) error { return errors.Join(s.Close(), s.Close()) },
		func(_ *session.Session, r *session.Runner) error { return errors.Join(r.Close(), r.Close()) },
	} {
		var closing error
		r, err := during(t, func(s *session.Session, r *session.Runner) { closing = closeOne(s, r) })
		succeed(t, err, closing)
		isOnly(t, "the next run", r.Run(t.Context()), session.ErrClosed)
	}
}

func TestASecondGoroutineIsRefused(t *testing.T) {
	r, err := during(t, func(_ *session.Session, r *session.Runner) {
		for _, err := range []error{r.Run(t.Context()), r.Bind("x", floats(3)), second(r.Output("y"))} {
			isOnly(t, "a second goroutine", err, session.ErrInvalidInput)
		}
	})
	succeed(t, err)
	mt.Close(t, "y", mt.Must(r.Output("y")), floats(1, 2))
}

func TestRunsWorkAfterEveryKindOfFailure(t *testing.T) {
	for _, fail := range []func() error{
		func() error { return errUsers }, func() error { panic("broken") }, func() error { goruntime.Goexit(); return nil },
	} {
		for _, failing := range []string{"Shape", "Run"} {
			s := open(t, single("Hook", nil), hooked(func(stage string) error {
				if stage == failing {
					return fail()
				}
				return nil
			}))
			r, inputs := mt.Must(s.NewRunner()), session.Values{"x": floats(1, 2)}
			succeed(t, r.Bind("x", inputs["x"]))
			var callers sync.WaitGroup
			callers.Go(func() { mentions(t, r.Run(t.Context()), "Hook") })
			callers.Go(func() { mentions(t, second(s.Run(t.Context(), inputs)), "Hook") })
			callers.Wait()
			failing = ""
			succeed(t, r.Run(t.Context()))
			mt.Close(t, "the runner's", mt.Must(r.Output("y")), floats(1, 2))
			mt.Close(t, "the session's", mt.Must(s.Run(t.Context(), inputs))["y"], floats(1, 2))
		}
	}
}

func TestAnOutputOverAnInputIsRefused(t *testing.T) {
	r, x := mt.Must(open(t, scaling()).NewRunner()), floats(1, 2)
	succeed(t, r.Bind("x", x), r.Bind("y", x))
	isOnly(t, "overlap", r.Run(t.Context()), session.ErrInvalidInput)
	succeed(t, r.Bind("y", nil), r.Run(t.Context()))
	mt.Close(t, "y", mt.Must(r.Output("y")), floats(2, 6))
}

func watch(v tensor.Value) weak.Pointer[byte] { return weak.Make(&bitsOf(v)[0]) }

func TestAnIdleSessionKeepsNoInputOrOutput(t *testing.T) {
	body := mt.Graph("i,on,x", "on,z", mt.Node("Softmax", "x", "z", nil))
	for name, build := range map[string]func() mt.Case{
		"Add":      func() mt.Case { return one("Add", nil, f32(64, 64), f32(64)) },
		"MatMul":   func() mt.Case { return one("MatMul", nil, f32(99, 99), weight{f32(99, 99)}) },
		"Conv":     func() mt.Case { return one("Conv", nil, f32(1, 1, 32, 32), f32(8, 1, 3, 3)) },
		"Gather":   func() mt.Case { return one("Gather", nil, f32(64), noise[int64](64, 64)) },
		"Reshape":  func() mt.Case { return one("Reshape", nil, f32(64), mt.Ints(8, 8)) },
		"Hook":     func() mt.Case { return one("Hook", nil, f32(64)) },
		"Winograd": func() mt.Case { return one("Conv", nil, f32(1, 32, 32, 32), weight{f32(32, 32, 3, 3)}, f32(32)) },
		"Resize":   func() mt.Case { return one("Resize", nil, f32(1, 2, 8, 8), nil, weight{floats(1, 1, 2, 2)}) },
		"Loop":     func() mt.Case { return one("Loop", mt.Attrs{"body": body}, weight{scalar(1)}, nil, f32(64)) },
	} {
		s := open(t, build().Model(), session.WithThreads(2), hooked(func(string) error { return nil }))
		var want *tensor.Tensor
		for range 3 {
			inputs := build().Values()
			y := mt.Must(s.Run(t.Context(), inputs))["y"].(*tensor.Tensor)
			if want == nil {
				want = mt.Must(y.Clone())
			}
			mt.Close(t, name, y, want)
			watched := map[string]weak.Pointer[byte]{"y": watch(y)}
			for input, value := range inputs {
				watched[input] = watch(value)
			}
			clear(inputs)
			goruntime.GC()
			for value, pointer := range watched {
				if pointer.Value() != nil {
					t.Errorf("%s keeps %s", name, value)
				}
			}
		}
		goruntime.KeepAlive(s)
	}
}

func TestAnIdleSessionKeepsNoString(t *testing.T) {
	body := mt.Graph("i,on,x", "on,z", mt.Node("Concat", "x,x", "z", mt.Attrs{"axis": 0}))
	for name, build := range map[string]func(x *tensor.Tensor) mt.Case{
		"Gather":          func(x *tensor.Tensor) mt.Case { return one("Gather", nil, x, mt.Ints(0, 0)) },
		"Unique":          func(x *tensor.Tensor) mt.Case { return one("Unique", nil, x) },
		"StringSplit":     func(x *tensor.Tensor) mt.Case { return one("StringSplit", nil, x) },
		"SplitToSequence": func(x *tensor.Tensor) mt.Case { return one("SplitToSequence", nil, x) },
		"Loop":            func(x *tensor.Tensor) mt.Case { return one("Loop", mt.Attrs{"body": body}, weight{scalar(3)}, nil, x) },
	} {
		text := strings.Repeat("some words ", 9)
		watched, c := weak.Make(unsafe.StringData(text)), build(mt.Of([]string{text, text}))
		s := open(t, c.Model())
		mt.Must(s.Run(t.Context(), c.Values()))
		goruntime.GC()
		if watched.Value() != nil {
			t.Errorf("%s keeps its input", name)
		}
		goruntime.KeepAlive(s)
	}
}

func TestOutputsAndSessionsOutliveWhatTheyCameFrom(t *testing.T) {
	path, inputs := filepath.Join(t.TempDir(), "demo.onnx"), session.Values{"image": f32(2, 1, 8, 8)}
	succeed(t, os.WriteFile(path, models.Demo(), 0o600))
	s := mt.Must(session.Open(path))
	succeed(t, os.Truncate(path, 0))
	got := mt.Must(s.Run(t.Context(), inputs))["probabilities"]
	succeed(t, s.Close())
	goruntime.GC()
	mt.Close(t, "probabilities", got, mt.Must(mt.Must(session.Load(models.Demo())).Run(t.Context(), inputs))["probabilities"].(*tensor.Tensor))
}

func TestTruncationWhileCompilingIsADamagedModel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "demo.onnx")
	succeed(t, os.WriteFile(path, models.Demo(), 0o600))
	err := models.Borrow(path, func(model *graph.Model) error {
		if err := os.Truncate(path, 0); err != nil {
			return err
		}
		return second(session.New(model))
	})
	if goruntime.GOOS == "linux" { // elsewhere the file may have been read, not mapped
		isOnly(t, "truncated", err, session.ErrInvalidModel)
	}
}
