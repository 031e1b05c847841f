package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/testing/guard"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const (
	deadline        = 30 * time.Millisecond
	largeAllocation = 64 << 20
)

func limits() session.Limits {
	bytes := int64(4 << 20)
	if *large {
		bytes *= 4
	}
	return session.Limits{Nodes: 1 << 12, LoadBytes: 2 * bytes, RunBytes: bytes, FoldTime: deadline, ImagePixels: 1 << 16}
}

// A trial is a model with inputs, and the way to run them.
type trial struct {
	name   string
	model  *graph.Model
	inputs session.Values
	// valid are the inputs before any change. They are run afterwards, so that kernels plan twice.
	valid session.Values
	// weightsFrom is the first of the inputs that the optimised session gets as constants.
	weightsFrom int
	threads     int
	guardFront  bool
	options     []session.Option
	changes     []func() string
	accepted    bool
}

func trialOf(name string, c mt.Case) *trial {
	model := c.Model()
	slices.SortFunc(model.Graph.Inputs, func(a, b graph.ValueInfo) int { return cmp.Compare(a.Name, b.Name) })
	return newTrial(name, model, c.Values())
}

func newTrial(name string, model *graph.Model, inputs session.Values) *trial {
	return &trial{name: name, model: model, inputs: inputs, valid: inputs, weightsFrom: math.MaxInt, threads: 1}
}

func (t *trial) String() string {
	text := t.name
	for _, change := range t.changes {
		text += "\n\twith " + change()
	}
	return text
}

// clone copies all that a mutation changes in place.
func (t *trial) clone() *trial {
	c, model := *t, *t.model
	c.accepted = false
	c.model, c.inputs, c.changes = &model, maps.Clone(t.inputs), slices.Clone(t.changes)
	model.Graph, model.Opsets, model.Functions = cloneGraph(model.Graph), maps.Clone(model.Opsets), nil
	for _, f := range t.model.Functions {
		function := *f
		function.Nodes = cloneNodes(f.Nodes)
		model.Functions = append(model.Functions, &function)
	}
	return &c
}

func cloneGraph(g *graph.Graph) *graph.Graph {
	c := &graph.Graph{Inputs: slices.Clone(g.Inputs), Outputs: slices.Clone(g.Outputs), Initializers: mt.Tensors{}, Nodes: cloneNodes(g.Nodes)}
	maps.Copy(c.Initializers, g.Initializers)
	return c
}

func cloneNodes(nodes []*graph.Node) (clones []*graph.Node) {
	for _, n := range nodes {
		c := *n
		c.Attributes = map[string]any{}
		for name, value := range n.Attributes {
			if body, ok := value.(*graph.Graph); ok && body != nil {
				value = cloneGraph(body)
			}
			c.Attributes[name] = value
		}
		clones = append(clones, &c)
	}
	return clones
}

// nodes includes those of functions and subgraphs.
func (t *trial) nodes() []*graph.Node {
	nodes := slices.Clone(t.model.Graph.Nodes)
	for _, f := range t.model.Functions {
		nodes = append(nodes, f.Nodes...)
	}
	for i := 0; i < len(nodes); i++ {
		for _, name := range slices.Sorted(maps.Keys(nodes[i].Attributes)) {
			if body, ok := nodes[i].Attributes[name].(*graph.Graph); ok && body != nil {
				nodes = append(nodes, body.Nodes...)
			}
		}
	}
	return nodes
}

func (t *trial) defOf(n *graph.Node) *schema.Def {
	return schema.Lookup(strings.TrimPrefix(n.Domain+"."+n.Op, "."), t.model.Opsets[n.Domain])
}

func (t *trial) tensorNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(t.inputs)), maps.Keys(t.model.Graph.Initializers))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return t.tensor(name) == nil })
}

func (t *trial) tensor(name string) *tensor.Tensor {
	if input, ok := t.inputs[name].(*tensor.Tensor); ok {
		return input
	}
	return t.model.Graph.Initializers[name]
}

func (t *trial) replace(name string, with *tensor.Tensor) {
	t.note("%s is %v", name, shown{with})
	if t.inputs[name] == nil {
		t.model.Graph.Initializers[name] = with
		return
	}
	t.inputs[name] = with
	for i, info := range t.model.Graph.Inputs {
		if info.Name == name {
			t.model.Graph.Inputs[i].Type = graph.TensorType(with.DType(), slices.Repeat([]int{graph.Dynamic}, with.Shape().Rank())...)
		}
	}
}

// withWeights returns the trial with some inputs made constant, for folding, packing and fusions to see.
func (t *trial) withWeights() *trial {
	if t.weightsFrom >= len(t.model.Graph.Inputs) {
		return t
	}
	c := t.clone()
	for _, info := range t.model.Graph.Inputs[t.weightsFrom:] {
		if weight, ok := t.inputs[info.Name].(*tensor.Tensor); ok {
			c.model.Graph.Initializers[info.Name] = weight
			delete(c.inputs, info.Name)
		}
	}
	return c
}

var pages guard.Pool

// guarded returns the values with each tensor's last byte, or else its first, beside a guard page.
func (t *trial) guarded(values session.Values) session.Values {
	values = maps.Clone(values)
	for name, value := range values {
		old, ok := value.(*tensor.Tensor)
		if !ok || old.DType() == tensor.String {
			continue
		}
		o, bytes := ir.OperandOf(old), 0
		if o.Count() > 0 {
			bytes = int(uintptr(o.At(o.Count()-1))-uintptr(o.Ptr())) + o.DType.Size()
		}
		from := unsafe.Slice((*byte)(o.Ptr()), bytes)
		o.Buffer.Base = pages.Alloc(bytes, 1, t.guardFront)
		copy(unsafe.Slice((*byte)(o.Ptr()), bytes), from)
		values[name] = o.AsTensor(new(tensor.Tensor))
	}
	return values
}

// An outcome is what a session made of a trial.
type outcome struct {
	shapes map[string]string
	err    error
}

func (t *trial) run(patience time.Duration, options ...session.Option) outcome {
	options = append(options, session.WithThreads(t.threads), session.WithLimits(limits()))
	s, err := session.New(t.model, append(options, t.options...)...)
	if err != nil {
		return outcome{err: err}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	outputs, err := s.Run(ctx, t.guarded(t.inputs))
	shapes := map[string]string{}
	for name, value := range outputs {
		if out, ok := value.(*tensor.Tensor); ok {
			shapes[name] = out.String()
		}
	}
	if len(t.changes) > 0 && len(t.valid) == len(t.inputs) && panicked(err) == nil {
		if _, again := s.Run(ctx, t.guarded(t.valid)); panicked(again) != nil {
			err = again
		}
	}
	return outcome{shapes, errors.Join(err, s.Close())}
}

func panicked(err error) *session.PanicError {
	cause, _ := errors.AsType[*session.PanicError](err)
	return cause
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// check runs the trial with and without optimisation. It returns a finding if the runtime is at fault, and
// otherwise any refusal. A hang ends the process, as a fault on a worker does.
func (t *trial) check(patience time.Duration) (finding, refusal error) {
	watchdog := time.AfterFunc(patience+*hang, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprint("hang in ", t))
	})
	fence := func(bytes, align int) unsafe.Pointer {
		if bytes < 0 || bytes > largeAllocation {
			panic(fmt.Sprint("large allocation of ", bytes, " bytes"))
		}
		return pages.Alloc(bytes, align, t.guardFront)
	}
	aligned.Fence.Store(&fence)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		watchdog.Stop()
		aligned.Fence.Store(nil)
		if cause := recover(); cause != nil {
			finding = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		finding = cmp.Or(finding, pages.Release())
	}()
	before := allocated()
	plain, optimized := t.run(patience, session.WithoutOptimization()), t.withWeights().run(patience)
	refusal = errors.Join(plain.err, optimized.err)
	switch bytes := allocated() - before; {
	case panicked(refusal) != nil:
		return fmt.Errorf("%w\n%s", panicked(refusal), panicked(refusal).Stack), nil
	case bytes > 4*largeAllocation:
		return fmt.Errorf("allocated %d bytes", bytes), nil
	case refusal == nil && !maps.Equal(plain.shapes, optimized.shapes):
		return fmt.Errorf("optimisation changes the outputs from %v to %v", plain.shapes, optimized.shapes), nil
	}
	return nil, refusal
}
