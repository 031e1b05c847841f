package randomgraph

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func TestOneRunnerEqualsFreshOnesWhateverCameBefore(t *testing.T) {
	eachHistory(t, func(uint64) *mock { return nil }, func(t *testing.T, h *history) {
		if !makesObjects(h.Nodes) {
			h.replay(t)
		}
	})
}

func TestAnAcceleratorChangesNoAnswerAndLeaksNothing(t *testing.T) {
	replays := int64(0)
	eachHistory(t, newMock, func(t *testing.T, h *history) {
		replays += h.runner.Stats().Replays
		if err := h.optimized.Close(); err != nil || len(h.mock.live) != h.onDevice {
			t.Errorf("Close gives %v, and leaves %d blocks, of which %d are the test's", err, len(h.mock.live), h.onDevice)
		}
	})
	if replays == 0 {
		t.Error("nothing was replayed")
	}
}

func eachHistory(t *testing.T, accelerator func(seed uint64) *mock, finish func(*testing.T, *history)) {
	backend.Poison.Store(true)
	defer backend.Poison.Store(false)
	all, compared := slices.Concat(patterns, changing()), 0
	for seed := *first; seed < *first+*count/3; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			c := generate(seed, all)
			defer func() {
				if t.Failed() {
					logNodes(t, c.Nodes, "")
				}
			}()
			h := newHistory(t, c, seed, accelerator(seed))
			for range 16 {
				h.step(t)
			}
			compared += len(h.rounds)
			finish(t, h)
		})
	}
	if compared < int(*count) {
		t.Errorf("only %d runs succeeded", compared)
	}
}

func logNodes(t *testing.T, nodes []*graph.Node, indent string) {
	for _, n := range nodes {
		t.Log(indent, n.Outputs, n.Op, n.Inputs, n.Attributes)
		for _, attribute := range n.Attributes {
			if body, ok := attribute.(*graph.Graph); ok {
				logNodes(t, body.Nodes, indent+"    ")
			}
		}
	}
}

// makesObjects reports whether a run makes strings or sequences, which it may allocate.
func makesObjects(nodes []*graph.Node) bool {
	return slices.ContainsFunc(nodes, func(n *graph.Node) bool {
		for _, attribute := range n.Attributes {
			if body, ok := attribute.(*graph.Graph); ok && makesObjects(body.Nodes) {
				return true
			}
		}
		return strings.Contains(n.Op, "Sequence") || n.Attributes["to"] == int(tensor.String)
	})
}

// A history is one Runner's life.
type history struct {
	*rand.Rand
	mt.Case
	plain, optimized *session.Session
	runner           *session.Runner
	bound            session.Values
	// rounds has what was bound for each run that succeeded.
	rounds []session.Values
	// mock is the runner's accelerator, or nil, and onDevice counts the tensors made there.
	mock     *mock
	onDevice int
}

func newHistory(t *testing.T, c mt.Case, seed uint64, accelerator *mock) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 1)), Case: c, bound: c.Values(), mock: accelerator}
	h.plain = mt.Must(session.New(c.Model(), session.WithoutOptimization(), session.WithThreads(1)))
	options := []session.Option{session.WithThreads(1 + h.IntN(2)), {}}
	if h.IntN(4) == 0 {
		options[1] = session.WithoutOptimization()
	}
	if accelerator != nil {
		options = append(options, session.WithProviders(backend.Seal(mockProvider{accelerator})))
	}
	var err error
	h.optimized, err = session.New(c.Model(), options...)
	if err != nil {
		t.Fatal(err)
	}
	// A file's weights are gone once it is loaded.
	for _, weight := range c.Weights {
		for i, bytes := 0, mt.Must(weight.Bytes()); i < len(bytes); i++ {
			bytes[i] = 0xff
		}
	}
	h.runner = mt.Must(h.optimized.NewRunner())
	return h
}

// view returns random elements in a random layout.
func (h *history) view(shape []int) *tensor.Tensor {
	if len(shape) == 0 || h.IntN(2) == 0 {
		return mt.Random(h.Rand, shape...)
	}
	order, back := h.Perm(len(shape)), make([]int, len(shape))
	for i, axis := range order {
		back[axis] = i
	}
	stored, axis, step := dims.Permute(nil, shape, order), h.IntN(len(shape)), 1+h.IntN(2)
	stored[axis] *= step
	return mt.Must(mt.Must(mt.Random(h.Rand, stored...).Slice(axis, 0, stored[axis], step)).Permute(back...))
}

// redraw changes some inputs. One size gives way to another throughout, so that the shapes often still agree.
func (h *history) redraw() {
	sizes := h.Inputs["v1"].Shape().Dims()
	old, size := sizes[h.IntN(len(sizes))], h.IntN(1+h.IntN(24))
	resize := h.IntN(3) > 0
	for _, name := range slices.Sorted(maps.Keys(h.Inputs)) {
		input := h.Inputs[name]
		shape := input.Shape().Dims()
		switch {
		case (!resize || input.DType() != tensor.Float32) && h.IntN(2) == 0:
		case input.DType() == tensor.Bool:
			h.bound[name] = mt.Of([]bool{h.IntN(2) == 0})
		case input.DType() == tensor.Int64:
			h.bound[name] = mt.Of([]int64{int64(h.IntN(4))}, shape...)
		case !resize:
			h.bound[name] = h.view(h.bound[name].(*tensor.Tensor).Shape().Dims())
		default:
			for i := range shape {
				if shape[i] == old && (old > 1 || name == "v1") {
					shape[i] = size
				}
			}
			if dims.Count(shape) > mostElements {
				shape = input.Shape().Dims()
			}
			h.bound[name] = h.view(shape)
			if h.IntN(16) == 0 {
				h.bound[name] = mt.Must(mt.Random(h.Rand, shape[min(1, len(shape)):]...).Broadcast(shape...))
			}
		}
	}
}

func (h *history) step(t *testing.T) {
	h.redraw()
	want, failure := h.plain.Run(t.Context(), h.bound)
	// The session's own idle runner has a history too, so the yardstick is one that has none.
	fresh := mt.Must(h.plain.NewRunner())
	if err := run(t.Context(), fresh, h.bound); (err == nil) != (failure == nil) {
		t.Fatalf("with %v: a fresh runner gives %v, and the session %v", h.bound, err, failure)
	}
	round := maps.Clone(h.bound)
	for _, info := range h.plain.Outputs() {
		round[info.Name] = nil
		if out, ok := want[info.Name].(*tensor.Tensor); ok && out.DType() == tensor.Float32 && h.IntN(3) == 0 {
			round[info.Name] = h.view(out.Shape().Dims())
		}
	}
	if h.mock != nil {
		h.moveSomeToDevice(round)
	}
	if h.IntN(4) == 0 {
		_ = run(interrupted{t.Context(), h.IntN(2) == 0}, h.runner, round) // only its traces matter
	}
	err := run(t.Context(), h.runner, round)
	for again := h.IntN(4); h.mock != nil && err == nil && again > 0; again-- {
		err = h.runner.Run(t.Context())
	}
	if failure == nil && err != nil || err != nil && strings.Contains(err.Error(), "panic") || failure != nil && strings.Contains(failure.Error(), "panic") {
		t.Fatalf("with %v: got %v, want %v", round, err, failure)
	}
	if failure != nil {
		return // a rewrite may have removed the node that fails
	}
	defer func() {
		if t.Failed() {
			t.Log("after", len(h.rounds), "rounds, with", round)
		}
	}()
	for name, value := range want {
		out, ok := mt.Must(fresh.Output(name)).(*tensor.Tensor)
		if !ok {
			continue
		}
		mt.Close(t, "the session's "+name, value, out)
		if got := mt.Must(mt.Must(h.runner.Output(name)).(*tensor.Tensor).Clone()); isTame(out) {
			mt.Close(t, name, got, out)
		} else if !got.Shape().Equal(out.Shape()) {
			t.Fatalf("%s: got %v, want %v", name, got, out)
		}
	}
	if h.mock == nil {
		h.compareBits(t, round)
	}
	h.rounds = append(h.rounds, round)
}

// compareBits checks that a history changes no bit: neither the runner's, nor that of the session's idle one.
func (h *history) compareBits(t *testing.T, round session.Values) {
	results := func(r *session.Runner) session.Values {
		values := session.Values{}
		for _, info := range h.plain.Outputs() {
			if out, ok := mt.Must(r.Output(info.Name)).(*tensor.Tensor); ok && out.DType() != tensor.String {
				values[info.Name] = mt.Must(out.Clone())
			}
		}
		return values
	}
	compare := func(who string, got, inputs session.Values) {
		fresh := mt.Must(h.optimized.NewRunner())
		if err := run(t.Context(), fresh, inputs); err != nil {
			t.Fatal(err)
		}
		for name, want := range results(fresh) {
			if !slices.Equal(mt.Must(got[name].(*tensor.Tensor).Bytes()), mt.Must(want.(*tensor.Tensor).Bytes())) {
				t.Errorf("the %s's %s has other bits than a fresh runner's", who, name)
			}
		}
	}
	compare("runner", results(h.runner), round)
	if len(h.rounds)%8 == 3 {
		runtime.GC() // which takes the kernels that an idle runner holds weakly
	}
	compare("session", mt.Must(h.optimized.Run(t.Context(), h.bound)), h.bound)
}

// moveSomeToDevice keeps the layouts, so that views of a device's memory are bound too.
func (h *history) moveSomeToDevice(values session.Values) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		t, ok := values[name].(*tensor.Tensor)
		if !ok || h.IntN(2) == 0 {
			continue
		}
		from := ir.OperandOf(t)
		_, length := dims.Extent(from.Dims, from.Strides)
		moved := mt.Must(h.mock.tensor(t.DType(), length))
		to := tensor.Header(moved)
		copy(bytesAt(to.Data, length*t.DType().Size()), bytesAt(from.Ptr(), length*t.DType().Size()))
		to.Shape, to.Strides, values[name] = tensor.Header(t).Shape, tensor.Header(t).Strides, moved
		h.onDevice++
	}
}

// isTame is false where rounding decides the elements: a loop has magnified it, or they have all cancelled.
func isTame(t *tensor.Tensor) bool {
	data, err := tensor.Data[float32](t)
	peak := 0.0
	for _, x := range data {
		peak = max(peak, math.Abs(float64(x)))
	}
	return err != nil || 1e-4 < peak && peak < largest
}

func run(ctx context.Context, r *session.Runner, values session.Values) error {
	for name, value := range values {
		if err := r.Bind(name, value); err != nil {
			return err
		}
	}
	return r.Run(ctx)
}

// interrupted is a context that ends just after a run has started.
type interrupted struct {
	context.Context
	atOnce bool
}

func (c interrupted) Done() <-chan struct{} {
	done := make(chan struct{})
	if c.atOnce {
		close(done)
	} else {
		go close(done)
	}
	return done
}

// replay checks that what the runner has seen costs no allocation. Go's own background work also counts, so it may try again.
func (h *history) replay(t *testing.T) {
	var before, after runtime.MemStats
	for range 4 {
		runtime.ReadMemStats(&before)
		for _, round := range h.rounds {
			if err := run(context.Background(), h.runner, round); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		if after.Mallocs == before.Mallocs {
			return
		}
	}
	t.Errorf("%d allocations in %d runs", after.Mallocs-before.Mallocs, len(h.rounds))
}
