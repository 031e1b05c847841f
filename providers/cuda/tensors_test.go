package cuda_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// keeper returns a function that takes a new tensor, and closes it when the test ends.
func keeper(t testing.TB) func(*tensor.Tensor, error) *tensor.Tensor {
	return func(made *tensor.Tensor, err error) *tensor.Tensor {
		t.Helper()
		succeed(t, err)
		t.Cleanup(func() { succeed(t, made.Close()) })
		return made
	}
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// runnerOf binds x and y to a model of the nodes.
func runnerOf(t testing.TB, c mt.Case, x, y *tensor.Tensor) *session.Runner {
	t.Helper()
	c.Inputs, c.Outputs = mt.Tensors{"x": x}, "y"
	r, err := cudatest.Setup{}.Open(t, c, 0).NewRunner()
	succeed(t, err)
	succeed(t, r.Bind("x", x), r.Bind("y", y))
	return r
}

func oneNode(op string, attrs mt.Attrs) mt.Case {
	return mt.Case{Nodes: []*graph.Node{mt.Node(op, "x", "y", attrs)}}
}

func TestDevices(t *testing.T) {
	cudatest.NeedStandIn(t)
	devices, err := cuda.Devices()
	if err != nil || len(devices) != 2 || devices[1] != (cuda.Device{Name: "stand-in sm_50", Major: 5, MemoryBytes: 16 << 30}) {
		t.Error(devices, err)
	}
}

func TestNewTensorsHoldZeros(t *testing.T) {
	cudatest.Need(t)
	keep := keeper(t)
	for _, shape := range [][]int{{}, {0, 3}, {5, 7}} {
		for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Float32, tensor.Int64} {
			onDevice, pinned := keep(cuda.NewTensor(0, dtype, shape...)), keep(cuda.NewPinned(0, dtype, shape...))
			if onDevice.Device() != "cuda:0" || pinned.Device() != "" {
				t.Errorf("they are on %q and %q", onDevice.Device(), pinned.Device())
			}
			want := keep(tensor.New(dtype, shape...))
			mt.Close(t, "on the device", keep(onDevice.Clone()), want)
			mt.Close(t, "pinned", pinned, want)
		}
	}
}

func TestUploadOfViews(t *testing.T) {
	cudatest.Need(t)
	keep := keeper(t)
	x := mt.Random(rand.New(rand.NewPCG(1, 1)), 3, 5)
	want := keep(keep(x.Permute(1, 0)).Clone())
	for _, source := range []*tensor.Tensor{x, keep(cuda.Upload(0, x))} {
		for _, device := range cudatest.Devices() {
			mt.Close(t, "the copy", keep(keep(cuda.Upload(device, keep(source.Permute(1, 0)))).Clone()), want)
		}
	}
}

func TestPinnedTensorsAreRefilled(t *testing.T) {
	cudatest.Need(t)
	keep := keeper(t)
	x, y := keep(cuda.NewPinned(0, tensor.Float32, 2, 2)), keep(cuda.NewTensor(0, tensor.Float32, 2, 2))
	r := runnerOf(t, oneNode("Transpose", nil), x, y)
	for i := range 4 {
		mt.Must(tensor.Data[float32](x))[1] = float32(i)
		succeed(t, r.Run(t.Context()))
		mt.Close(t, "y", keep(y.Clone()), mt.Of([]float32{0, 0, float32(i), 0}, 2, 2))
	}
	if n := allocs.Count(func() { _ = r.Run(t.Context()) }); n != 0 && !allocs.PoolsLeak {
		t.Errorf("a run allocates %d times", n)
	}
}

func TestWrappedMemoryIsUsedWhereItLies(t *testing.T) {
	cudatest.Need(t)
	keep := keeper(t)
	whole := keep(cuda.Upload(0, mt.Of([]float32{9, 1, 2, 3, 4, 0, 0, 0, 0}, 9)))
	base := mt.Must(cuda.Pointer(whole))
	x, y := keep(cuda.Wrap(0, base+4, tensor.Float32, 2, 2)), keep(cuda.Wrap(0, base+20, tensor.Float32, 2, 2))
	succeed(t, runnerOf(t, oneNode("Transpose", nil), x, y).Run(t.Context()))
	if got := mt.Must(cuda.Pointer(y)); got != base+20 {
		t.Errorf("the pointer is %#x, want %#x", got, base+20)
	}
	succeed(t, x.Close(), y.Close())
	mt.Close(t, "the memory", keep(whole.Clone()), mt.Of([]float32{9, 1, 2, 3, 4, 1, 3, 2, 4}, 9))
	mt.Close(t, "nothing", keep(keep(cuda.Wrap(0, 0, tensor.Int64, 0)).Clone()), mt.Ints())
}

func TestRunsWaitOnlyWhileMemoryIsShared(t *testing.T) {
	cudatest.NeedStandIn(t)
	keep := keeper(t)
	zeros := func() *tensor.Tensor { return keep(cuda.NewTensor(0, tensor.Float32, 2, 2)) }
	r := runnerOf(t, oneNode("Transpose", nil), zeros(), zeros())
	expect := func(when string, waits int) {
		t.Helper()
		before := cudatest.Count("cuStreamWaitEvent")
		succeed(t, r.Run(t.Context()))
		if got := cudatest.Count("cuStreamWaitEvent") - before; got != waits {
			t.Errorf("%s, a run waits %d times, want %d", when, got, waits)
		}
	}
	expect("at first", 0)
	lent := zeros()
	wrapped := keep(cuda.Wrap(0, mt.Must(cuda.Pointer(lent)), tensor.Uint8, 1))
	succeed(t, wrapped.Close())
	mt.Must(cuda.Pointer(lent))
	expect("with a pointer lent", 1)
	succeed(t, lent.Close())
	expect("at last", 0)
}

func TestRefusedTensors(t *testing.T) {
	cudatest.Need(t)
	keep := keeper(t)
	onDevice, pinned := keep(cuda.NewTensor(0, tensor.Float32, 2, 3)), keep(cuda.NewPinned(0, tensor.Uint8, 4))
	base, host := mt.Must(cuda.Pointer(onDevice)), uintptr(unsafe.Pointer(&mt.Must(pinned.Bytes())[0]))
	refused := func(text string) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("got error %v, want one with %q", err, text)
			}
		}
	}
	refused("cannot hold string")(cuda.NewTensor(0, tensor.String, 1))
	refused("-1")(cuda.NewPinned(0, tensor.Uint8, -1))
	refused("no GPU 999")(cuda.NewTensor(999, tensor.Uint8, 1))
	refused("out of memory")(cuda.NewTensor(0, tensor.Float64, 1<<19, 1<<19))
	refused("moved")(cuda.Upload(0, nil))
	refused("moved")(cuda.Pointer(nil))
	refused("on the host")(cuda.Pointer(pinned))
	refused("row-major")(cuda.Pointer(keep(onDevice.Permute(1, 0))))
	refused("knows no memory")(cuda.Wrap(0, 0, tensor.Uint8, 1))
	refused("the host's")(cuda.Wrap(0, host, tensor.Uint8, 1))
	refused("multiple of 4")(cuda.Wrap(0, base+2, tensor.Float32, 1))
	refused("the allocation ends")(cuda.Wrap(0, base+4, tensor.Float32, 1<<24))
	if !cudatest.Real() {
		refused("ends after 20")(cuda.Wrap(0, base+4, tensor.Float32, 6))
		refused("is on GPU 0")(cuda.Wrap(1, base, tensor.Float32, 6))
	}
	succeed(t, onDevice.Close())
	refused("closed")(cuda.Pointer(onDevice))
}

func TestFailedTensorsLeakNothing(t *testing.T) {
	cudatest.NeedStandIn(t)
	for function, create := range map[string]func() (*tensor.Tensor, error){
		"cuMemsetD8Async": func() (*tensor.Tensor, error) { return cuda.NewTensor(0, tensor.Int64, 1) },
		"cuMemcpy":        func() (*tensor.Tensor, error) { return cuda.Upload(0, mt.Ints(1)) },
	} {
		const unknown = 999
		live, happened := cudatest.Count("live"), cudatest.Fail(function, 0, unknown)
		if _, err := create(); !happened() || err == nil || cudatest.Count("live") != live {
			t.Errorf("when %s fails: error %v, and %d more objects", function, err, cudatest.Count("live")-live)
		}
	}
}
