package gorgoniacu_test

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/interop/gorgoniacu"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const device = cu.Device(0)

// onStandIn means that queued work is done only when something waits for it, so that a missing wait always shows.
var onStandIn = os.Getenv("ORTGO_TEST_GPU") == ""

// rig transposes 2 by 2 bytes from cu's memory into a tensor of the provider's.
type rig struct {
	gpu     *cu.Ctx
	in, out cu.DevicePtr
	runner  *session.Runner
}

func newRig(t *testing.T, options ...cuda.Option) rig {
	r := rig{gpu: mt.Must(gorgoniacu.PrimaryContext(device))}
	r.in = mt.Must(r.gpu.MemAlloc(4))
	x, y := mt.Must(gorgoniacu.Wrap(device, r.in, tensor.Uint8, 2, 2)), mt.Must(cuda.NewTensor(int(device), tensor.Uint8, 2, 2))
	if got := mt.Must(gorgoniacu.DevicePtr(x)); got != r.in {
		t.Fatalf("the tensor is at %v, not %v", got, r.in)
	}
	r.out = mt.Must(gorgoniacu.DevicePtr(y))
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Transpose", "x", "y", nil)}, Inputs: mt.Tensors{"x": x}, Outputs: "y"}
	s := mt.Must(session.New(c.Model(), session.WithProviders(cuda.New(options...))))
	r.runner = mt.Must(s.NewRunner())
	t.Cleanup(func() {
		succeed(t, s.Close(), x.Close(), y.Close(), r.gpu.Do(func() error { return cu.MemFree(r.in) }))
	})
	succeed(t, r.runner.Bind("x", x), r.runner.Bind("y", y), x.CopyFrom(mt.Of([]uint8{1, 2, 3, 4}, 2, 2)))
	return r
}

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// expect queues a write of the input's second byte, runs, and reads the output through cu.
func (r rig) expect(t *testing.T, stream cu.Stream, written, seen byte) {
	t.Helper()
	got := new([4]byte)
	succeed(t,
		r.gpu.Do(func() error { return cu.MemsetD8Async(r.in+1, written, 1, stream) }),
		r.runner.Run(t.Context()),
		r.gpu.Do(func() error { return cu.MemcpyDtoH(unsafe.Pointer(got), r.out, 4) }),
		r.gpu.Do(stream.Synchronize))
	if want := [4]byte{1, 3, seen, 4}; *got != want {
		t.Errorf("got %v, want %v", *got, want)
	}
}

func newStream(t *testing.T, gpu *cu.Ctx) cu.Stream {
	stream := mt.Must(gpu.MakeStream(cu.NonBlocking))
	t.Cleanup(func() { succeed(t, gpu.Do(stream.Destroy)) })
	return stream
}

// otherContext stays current on the test's own thread, as cu.NewContext leaves it.
func otherContext(t *testing.T) *cu.Ctx {
	runtime.LockOSThread()
	other := cu.NewContext(device, cu.SchedAuto)
	t.Cleanup(func() {
		succeed(t, other.Close())
		runtime.UnlockOSThread()
	})
	return other
}

func TestRunsFollowTheDefaultStream(t *testing.T) {
	r := newRig(t)
	for value := range byte(4) { // the later runs are replayed
		r.expect(t, cu.NoStream, 10+value, 10+value)
	}
}

func TestRunsFollowTheChosenStream(t *testing.T) {
	stream := newStream(t, mt.Must(gorgoniacu.PrimaryContext(device)))
	r := newRig(t, gorgoniacu.WithWaitFor(stream))
	for value := range byte(4) {
		r.expect(t, stream, 10+value, 10+value)
	}
	if onStandIn {
		newRig(t).expect(t, stream, 99, 2)
	}
}

func TestMemoryOfAnotherContextIsRefused(t *testing.T) {
	_, err := gorgoniacu.Wrap(device, mt.Must(otherContext(t).MemAlloc(4)), tensor.Uint8, 4)
	if !errors.Is(err, cuda.ErrContext) || !strings.Contains(err.Error(), "PrimaryContext") {
		t.Error("got error", err)
	}
}

func TestStreamOfAnotherContextIsRefused(t *testing.T) {
	r := newRig(t, gorgoniacu.WithWaitFor(newStream(t, otherContext(t))))
	if err := r.runner.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "primary context") {
		t.Error("got error", err)
	}
}

func TestTheCallersContextIsKept(t *testing.T) {
	other := otherContext(t)
	newRig(t).expect(t, cu.NoStream, 7, 7)
	if current := mt.Must(cu.CurrentContext()); current != other.CUContext {
		t.Errorf("the current context is %v, not %v", current, other.CUContext)
	}
}

func TestPrimaryContext(t *testing.T) {
	first, second := mt.Must(gorgoniacu.PrimaryContext(device)), mt.Must(gorgoniacu.PrimaryContext(device))
	if first != second || first.CUContext != mt.Must(device.RetainPrimaryCtx()) {
		t.Error("got the contexts", first, second)
	}
	if _, err := gorgoniacu.PrimaryContext(999); err == nil {
		t.Error("GPU 999 started")
	}
}
