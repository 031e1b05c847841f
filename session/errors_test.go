package session_test

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

var errUsers = errors.New("the user's own")

// isOnly checks that an error is of one kind, or of none if that is nil.
func isOnly(t *testing.T, what string, err, want error) {
	t.Helper()
	if err == nil {
		t.Errorf("%s: no error", what)
		return
	}
	for _, kind := range []error{session.ErrInvalidModel, session.ErrInvalidInput, session.ErrClosed,
		errors.ErrUnsupported, fs.ErrNotExist, context.Canceled, errUsers} {
		if got := errors.Is(err, kind); got != errors.Is(want, kind) {
			t.Errorf("%s: errors.Is(%q, %q) is %v", what, err, kind, got)
		}
	}
}

func single(op string, attrs mt.Attrs) *graph.Model {
	return mt.Case{Nodes: nodes{mt.Node(op, "x", "y", attrs)}, Inputs: mt.Tensors{"x": floats(1, 2)}, Outputs: "y"}.Model()
}

// hooked is an operator "Hook" that copies its input, after calling hook with "New", "Shape" or "Run".
func hooked(hook func(stage string) error) session.Option {
	return session.WithOperators(ops.Custom{Name: "Hook", New: func(*graph.Node, []tensor.DType) (ops.Kernel, error) {
		return ops.Kernel{
			Outputs: []tensor.DType{tensor.Float32},
			Shape:   func(in, out []tensor.Shape) error { out[0] = in[0]; return hook("Shape") },
			Run: func(_ context.Context, in, out []*tensor.Tensor) error {
				err := hook("Run")
				copy(mt.Must(tensor.Data[float32](out[0])), mt.Must(tensor.Data[float32](in[0])))
				return err
			},
		}, hook("New")
	}})
}

func TestKindsOfError(t *testing.T) {
	s, ctx := open(t, scaling()), t.Context()
	r := mt.Must(s.NewRunner())
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	good := session.Values{"x": floats(1, 2)}
	for want, errs := range map[error]map[string]error{
		session.ErrInvalidModel: {
			"empty file":      second(session.Load(nil)),
			"cut-off file":    second(models.Decode(models.Demo()[:900])),
			"folder":          second(session.Open(t.TempDir())),
			"nil model":       second(session.New(nil)),
			"wrong attribute": second(session.New(single("Softmax", mt.Attrs{"axis": "last"}))),
		},
		session.ErrInvalidInput: {
			"threads":        second(session.New(scaling(), session.WithThreads(-1))),
			"overridable":    second(session.New(scaling(), session.WithOverridable("v"))),
			"nil provider":   second(session.New(scaling(), session.WithProviders(nil))),
			"empty operator": second(session.New(scaling(), session.WithOperators(ops.Custom{}))),
			"missing input":  second(s.Run(ctx, nil)),
			"unknown input":  second(s.Run(ctx, session.Values{"q": floats(1)})),
			"wrong shape":    second(s.Run(ctx, session.Values{"x": floats(1)})),
			"unknown output": second(s.Run(ctx, good, session.WithOutputs("q"))),
			"wrong option":   second(s.Run(ctx, good, session.WithTimings())),
			"bound type":     r.Bind("y", mt.Ints(1, 2)),
			"bound name":     r.Bind("q", floats(1)),
			"early output":   second(r.Output("y")),
		},
		errors.ErrUnsupported: {"operator": second(session.New(single("Unheard", nil)))},
		fs.ErrNotExist:        {"missing file": second(session.Open(filepath.Join(t.TempDir(), "none.onnx")))},
		context.Canceled:      {"cancelled": second(s.Run(cancelled, good))},
	} {
		for what, err := range errs {
			isOnly(t, what, err, want)
		}
	}
}

func TestNodeErrorNamesTheNode(t *testing.T) {
	gather := mt.Node("Gather", "x,i", "y", nil)
	gather.Name = "pick"
	_, atRun := mt.Case{Nodes: nodes{gather}, Inputs: mt.Tensors{"x": floats(1, 2), "i": mt.Ints(0, 7)}, Outputs: "y"}.Try(t)
	isOnly(t, "index", atRun, session.ErrInvalidInput)
	for want, err := range map[[2]string]error{
		{"pick", "Gather"}: atRun,
		{"y", "Softmax"}:   second(session.New(single("Softmax", mt.Attrs{"axis": "last"}))),
	} {
		if got, ok := errors.AsType[*session.NodeError](err); !ok || [2]string{got.Node, got.Op} != want {
			t.Errorf("%v has %#v, want %v", err, got, want)
		}
	}
}

func TestCustomOperatorsErrorsAndPanicsStayItsOwn(t *testing.T) {
	for _, failing := range []string{"New", "Shape", "Run"} {
		try := func(fail func() error) error {
			s, err := session.New(single("Hook", nil), hooked(func(stage string) error {
				if stage == failing {
					return fail()
				}
				return nil
			}))
			if err != nil {
				return err
			}
			return second(s.Run(t.Context(), session.Values{"x": floats(1, 2)}))
		}
		isOnly(t, failing, try(func() error { return errUsers }), errUsers)
		err := try(func() error { panic("broken") })
		isOnly(t, failing, err, nil)
		if p, ok := errors.AsType[*session.PanicError](err); !ok || p.Value != "broken" || !strings.Contains(string(p.Stack), "hooked") {
			t.Errorf("a panic in %s gave %v, with %+v", failing, err, p)
		}
	}
}

type panickingFS struct{}

func (panickingFS) Open(string) (fs.File, error) { panic("broken") }

func TestPanicWhileReadingIsAnError(t *testing.T) {
	_, err := session.OpenFS(panickingFS{}, "model.onnx")
	if p, ok := errors.AsType[*session.PanicError](err); !ok || p.Value != "broken" {
		t.Errorf("got %v", err)
	}
}

func TestAttributesThatMissTheRankAreRefusedAtLoad(t *testing.T) {
	for want, last := range map[string]*graph.Node{
		"strides has 1 values":      mt.Node("Conv", "a,w", "y", mt.Attrs{"strides": []int{2}}),
		"pads has 2 values":         mt.Node("ConvTranspose", "a,w", "y", mt.Attrs{"pads": []int{1, 1}}),
		"kernel_shape has 3 values": mt.Node("MaxPool", "a", "y", mt.Attrs{"kernel_shape": []int{2, 2, 2}}),
		"perm has 2 axes":           mt.Node("Transpose", "a", "y", mt.Attrs{"perm": []int{1, 0}}),
		"axis 4":                    mt.Node("Softmax", "a", "y", mt.Attrs{"axis": 4}),
		"axis -5":                   mt.Node("Concat", "a,a", "y", mt.Attrs{"axis": -5}),
	} {
		model := mt.Case{Nodes: nodes{mt.Node("Relu", "x", "a", nil), last}, Weights: mt.Tensors{"w": f32(1, 1, 2, 2)},
			Inputs: mt.Tensors{"x": f32(1, 1, 4, 4)}}.Model()
		for _, options := range [][]session.Option{nil, {session.WithoutOptimization()}} {
			_, err := session.New(model, options...)
			isOnly(t, want, err, session.ErrInvalidModel)
			if at, ok := errors.AsType[*session.NodeError](err); !ok || at.Op != last.Op || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q at %s", err, want, last.Op)
			}
		}
	}
}
