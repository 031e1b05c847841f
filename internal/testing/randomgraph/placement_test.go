package randomgraph

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// picky is a mock that runs just the nodes with the given names.
type picky struct {
	*mock
	names []string
}

func (p picky) Supports(n *ir.Node) bool { return slices.Contains(p.names, n.Name) }
func (picky) Worthwhile(*ir.Node) bool   { return true }

type pickyProvider struct{ device picky }

func (pickyProvider) Name() string                    { return "mock" }
func (p pickyProvider) Open() (backend.Device, error) { return p.device, nil }

func TestNodesLeftOnTheCPUKeepItsFusions(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	c := mt.Case{
		Inputs:  mt.Tensors{"x": mt.Random(rng, 1, 8, 6, 6)},
		Weights: mt.Tensors{"d": mt.Random(rng, 8, 1, 3, 3), "p": mt.Random(rng, 4, 8, 1, 1)},
		Nodes: []*graph.Node{
			mt.Node("Conv", "x,d", "depthwise", mt.Attrs{"group": 8}),
			mt.Node("Conv", "depthwise,p", "pointwise", nil),
			mt.Node("Softmax", "pointwise", "y", nil),
		},
	}
	want := c.Run(t)["y"].(*tensor.Tensor)
	for _, test := range []struct{ onDevice, steps []string }{
		{[]string{"y"}, []string{"cpu ortgo.SeparableConv", "mock Softmax"}},
		{[]string{"depthwise"}, []string{"mock Conv", "cpu Conv", "cpu Softmax"}},
		{[]string{"pointwise"}, []string{"cpu Conv", "mock Conv", "cpu Softmax"}},
		{[]string{"depthwise", "pointwise"}, []string{"mock Conv", "mock Conv", "cpu Softmax"}},
	} {
		s := mt.Must(session.New(c.Model(), session.WithProviders(backend.Seal(pickyProvider{picky{newMock(0), test.onDevice}}))))
		var steps []string
		for _, step := range s.Steps() {
			if step.Op != "ortgo.ToDevice" && step.Op != "ortgo.ToHost" {
				steps = append(steps, step.Provider+" "+step.Op)
			}
		}
		if !slices.Equal(steps, test.steps) {
			t.Errorf("with %v on the device, the steps are %q, want %q", test.onDevice, steps, test.steps)
		}
		mt.Close(t, "y", mt.Must(s.Run(t.Context(), c.Values()))["y"], want)
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestWhatIsNeverClosedIsFreedByTheCollector(t *testing.T) {
	device := newMock(0)
	allocations := func() int {
		device.mu.Lock()
		defer device.mu.Unlock()
		return len(device.live)
	}
	func() {
		c := mt.Case{
			Inputs: mt.Tensors{"x": mt.Of([]float32{1, 2})}, Weights: mt.Tensors{"w": mt.Of([]float32{3, 4})},
			Nodes: []*graph.Node{mt.Node("Add", "x,w", "y", nil)},
		}
		s := mt.Must(session.New(c.Model(), session.WithProviders(backend.Seal(mockProvider{device}))))
		r := mt.Must(s.NewRunner())
		if err := errors.Join(r.Bind("x", c.Inputs["x"]), r.Run(t.Context())); err != nil || allocations() == 0 {
			t.Fatalf("%d allocations on the device: %v", allocations(), err)
		}
		runtime.KeepAlive(s)
	}()
	for start := time.Now(); allocations() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("%d allocations are left", allocations())
		}
		runtime.GC()
	}
}
