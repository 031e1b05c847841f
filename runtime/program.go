// Package runtime compiles a model into steps and runs them. Package session is the usual way in:
// it adds names, defaults and safety for concurrent callers, and has aliases for the types and errors of
// this package that its callers meet.
//
// Import it only to build something in session's place. [Compile] makes a [Program], which goroutines
// may share, and each of them runs it in a [Frame] of its own.
package runtime

import (
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/internal/compiler/optimize"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/tensor"
)

// Config says how to compile a model.
type Config struct {
	// Providers are tried in order for each node.
	Providers []providers.Provider
	// Threads is the most goroutines that one run uses. Zero means one.
	Threads int
	// Unoptimized runs the nodes as the model gives them.
	Unoptimized bool
	// Overridable names the initializers that become inputs, after the others.
	Overridable []string
	// Operators are the user's own. They take precedence over all others.
	Operators []ops.Custom
	// Limits bounds the load and each frame. A field that is zero has its default.
	Limits graph.Limits
	// ProfileLabels, unless it is empty, makes runs set pprof labels, and is the value of the label "model".
	ProfileLabels string
	// Declined is told of each provider that is left out because it cannot start and allows that.
	Declined func(provider string, reason error)

	trail ir.Trail
}

// Program is a compiled model. It is immutable, and keeps no reference to the model's memory.
type Program struct {
	*routine
	inputs, outputs []graph.ValueInfo
	threads         int
	limits          graph.Limits
	patterns        *memplan.Cache
	profileLabels   string
	// hold is nil without an accelerator.
	hold *hold
	// releaseWorkers is nil with one thread.
	releaseWorkers func()
}

// A routine is a compiled graph or subgraph.
type routine struct {
	graph *ir.Graph
	nodes []*node
}

type node struct {
	*ir.Node
	def      *schema.Def
	binding  backend.Binding
	bodies   []*routine
	provider string
	// host nodes depend only on shapes, and run when those change.
	host bool
	// deciding lists the inputs whose elements decide shapes.
	deciding []int
}

// maxThreads is far above any machine, and keeps a mistaken count from allocating without bound.
const maxThreads = 4096

// patternsKept bounds the cache of memory plans that a program's frames share.
const patternsKept = 256

// Compile checks, optimises and prepares a model.
func Compile(model *graph.Model, config Config) (p *Program, err error) {
	c := &compiler{backends: []backend.Backend{customBackend{}, controlBackend{}}, kept: map[*tensor.Tensor]*tensor.Tensor{}}
	c.uploaded = map[*tensor.Tensor]*tensor.Tensor{}
	c.limits, err = config.Limits.WithDefaults()
	if err != nil {
		return nil, err
	}
	c.budget = limit.NewBudget("LoadBytes", c.limits.LoadBytes)
	defer func() {
		if cause := recover(); cause != nil {
			err = loadPanic(recovered(cause))
		}
		if p == nil && c.device != nil {
			_ = c.device.Close() // the error that matters is the one that stopped the load
		}
	}()
	if err := c.open(config); err != nil {
		return nil, err
	}
	p, err = c.compileModel(model, config)
	if err == nil && config.Threads > 1 {
		p.releaseWorkers = pool.Retain()
		goruntime.AddCleanup(p, func(release func()) { release() }, p.releaseWorkers)
	}
	return p, failure.Model(err)
}

// loadPanic tells a file that was truncated under its mapping from a bug.
func loadPanic(p *PanicError) error {
	if err := mapped.Explain(p.Value); err != nil {
		return failure.Model(err)
	}
	return p
}

// open starts the first accelerator that can start, unless a backend that runs everything comes before it.
func (c *compiler) open(config Config) error {
	if config.Threads > maxThreads {
		return badCall("the number of threads is %d, but may be at most %d", config.Threads, maxThreads)
	}
	shadowed := false
	for i, provider := range config.Providers {
		if provider == nil {
			return badCall("provider %d is nil", i)
		}
		switch provider := backend.Unseal(provider).(type) {
		case backend.Backend:
			c.backends, shadowed = append(c.backends, provider), true
		case backend.Accelerator:
			if shadowed || c.device != nil {
				continue
			}
			opened, err := provider.Open()
			switch declined := errors.As(err, new(backend.Declined)); {
			case err == nil:
				c.device = opened
			case !declined:
				return fmt.Errorf("provider %s: %w", provider.Name(), err)
			case config.Declined != nil:
				config.Declined(provider.Name(), err)
			}
		}
	}
	return nil
}

func (c *compiler) compileModel(model *graph.Model, config Config) (*Program, error) {
	custom, err := customOperators(config.Operators)
	if err != nil {
		return nil, err
	}
	g, err := lower.Model(model, lower.Options{Overridable: config.Overridable, Custom: custom, Limits: c.limits, Budget: c.budget, Trail: config.trail})
	if err != nil {
		return nil, err
	}
	if err := c.rewrite(g, config); err != nil {
		return nil, err
	}
	if c.device != nil {
		if err := partition(g, nil, c.device); err != nil {
			return nil, failure.Foreign(err)
		}
	}
	p := &Program{outputs: slices.Clone(model.Graph.Outputs), threads: config.Threads, limits: c.limits, patterns: memplan.NewCache(patternsKept)}
	p.profileLabels = config.ProfileLabels
	for _, v := range g.Inputs {
		p.inputs = append(p.inputs, graph.ValueInfo{Name: v.Name, Type: v.Type})
	}
	for i, v := range g.Outputs {
		p.outputs[i].Type = g.Declared[i]
		if !schema.SameType(g.Declared[i], v.Type) {
			p.outputs[i].Type = v.Type
		}
	}
	p.routine, err = c.compile(g)
	if err != nil {
		return nil, err
	}
	if c.device != nil {
		p.hold = &hold{Device: c.device, lanes: map[*lane]bool{}}
		goruntime.AddCleanup(p, func(h *hold) { _ = h.shut() }, p.hold)
	}
	return p, nil
}

// Close frees what the program and its frames hold on an accelerator, once the runs under way have
// finished. Later runs there fail with ErrClosed. The collector frees the rest.
// The workers' goroutines end with the last program that uses them.
func (p *Program) Close() error {
	if p == nil {
		return nil
	}
	if p.releaseWorkers != nil {
		p.releaseWorkers()
	}
	return p.hold.shut()
}

func (p *Program) compiled() bool { return p != nil && p.routine != nil }

// Inputs lists what a run takes. The caller must not change it.
func (p *Program) Inputs() []graph.ValueInfo {
	if p == nil {
		return nil
	}
	return p.inputs
}

// Outputs lists what a run gives. The caller must not change it.
func (p *Program) Outputs() []graph.ValueInfo {
	if p == nil {
		return nil
	}
	return p.outputs
}

type compiler struct {
	limits   graph.Limits
	budget   *limit.Budget
	litter   litter
	backends []backend.Backend
	// device is the accelerator, or nil.
	device backend.Device
	// kept maps constants to the copies that the program owns. If it is nil, constants are borrowed.
	kept map[*tensor.Tensor]*tensor.Tensor
	// uploaded is the like for the copies on the device.
	uploaded map[*tensor.Tensor]*tensor.Tensor
}

func (c *compiler) rewrite(g *ir.Graph, config Config) error {
	if err := optimize.CheckRanks(g); err != nil {
		return err
	}
	if err := lower.Widen(g, c.computeType); err != nil || config.Unoptimized {
		return err
	}
	optimizer := optimize.Optimizer{Evaluate: newFolder(c, g).evaluate}
	if c.device != nil {
		optimizer.Place = func(g *ir.Graph, parent *ir.Node) { place(g, parent, c.device) }
	}
	if err := optimizer.Run(g); err != nil {
		return err
	}
	return lower.Widen(g, c.computeType)
}

// backendFor returns the first of the host's backends that has the node's kernel.
func (c *compiler) backendFor(n *ir.Node) backend.Backend {
	for _, backend := range c.backends {
		if backend.Supports(n) {
			return backend
		}
	}
	return nil
}

func (c *compiler) computeType(n *ir.Node, dtype tensor.DType) tensor.DType {
	if backend := c.backendFor(n); backend != nil {
		return backend.ComputeType(n, dtype)
	}
	return dtype
}

func (c *compiler) compile(g *ir.Graph) (*routine, error) {
	r := &routine{graph: g}
	unprepared, needed := map[*ir.Value]int{}, map[*ir.Value]bool{}
	host := hostNodes(g)
	for _, n := range g.Nodes {
		prepared, err := c.prepare(n)
		if err == nil {
			err = c.budget.Take(prepared.binding.Bytes)
		}
		if err != nil {
			return nil, n.Origin.Blame(err)
		}
		prepared.host, r.nodes = host[n], append(r.nodes, prepared)
		for i, in := range n.In {
			if !in.IsConst() {
				continue
			}
			if _, counted := unprepared[in]; !counted {
				unprepared[in] = len(in.Uses)
			}
			needed[in] = needed[in] || !slices.Contains(prepared.binding.Absorbed, i)
			unprepared[in]--
			switch {
			case unprepared[in] > 0 || in.Exports > 0:
			case needed[in] && readsOnDevice(n, i):
				if err := c.upload(in); err != nil {
					return nil, n.Origin.Blame(err)
				}
			default:
				if err := c.settle(in, needed[in]); err != nil {
					return nil, fmt.Errorf("%s: %w", n.Origin, err)
				}
			}
		}
	}
	for _, out := range g.Outputs {
		if !out.IsConst() {
			continue
		}
		if err := c.settle(out, true); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (c *compiler) prepare(n *ir.Node) (_ *node, err error) {
	prepared := &node{Node: n, def: schema.Of(n)}
	for i, in := range n.Args() {
		if in != nil && prepared.def.Decides(i) {
			prepared.deciding = append(prepared.deciding, i)
		}
		if in.IsConst() {
			in.Budget = c.budget
		}
	}
	backend := c.backendFor(n)
	switch {
	case isTransfer(n):
		prepared.binding = transferBinding
	case n.OnDevice && !prepared.def.View:
		prepared.binding, err = c.device.Prepare(n)
		err = failure.Foreign(err)
	case backend == nil:
		return nil, failure.Unsupported(fmt.Errorf("no provider has a kernel for %s", n.Op))
	case backend == controlBackend{}:
		err = c.prepareControl(prepared)
	default:
		prepared.binding, err = backend.Prepare(n)
	}
	if n.OnDevice || isTransfer(n) {
		prepared.provider = c.device.Name()
	} else {
		prepared.provider = backend.Name()
	}
	return prepared, err
}

// settle parts a constant from the model once its last reader is prepared: it becomes a copy, or only
// a shape if no kernel needs its elements. Doing so weight by weight keeps the peak of memory low.
func (c *compiler) settle(v *ir.Value, needed bool) error {
	if c.kept == nil {
		return nil
	}
	original := v.Const
	switch {
	case !needed:
		v.Const = new(tensor.Tensor)
		*tensor.Header(v.Const) = *tensor.Header(original)
		tensor.Header(v.Const).Data = nil
	case c.kept[original] == nil:
		if err := c.budget.Take(sizeOf(original)); err != nil {
			return fmt.Errorf("constant %q: %w", v.Name, err)
		}
		v.Const = copyConstant(original)
		c.kept[original], c.kept[v.Const] = v.Const, v.Const
	default:
		v.Const = c.kept[original]
	}
	release(original)
	c.litter.drop(original)
	return nil
}

// upload is settle for a constant that the device reads.
func (c *compiler) upload(v *ir.Value) error {
	original := v.Const
	if c.uploaded[original] == nil {
		data, err := original.Bytes()
		if err != nil {
			return err
		}
		base, err := c.device.Keep(data)
		if err != nil {
			return failure.Foreign(err)
		}
		t := new(tensor.Tensor)
		h := tensor.Header(t)
		*h = *tensor.Header(original)
		h.Data, h.Block, c.uploaded[original] = base, &header.Block{Base: base, Space: c.device.Space()}, t
	}
	v.Const = c.uploaded[original]
	release(original)
	return nil
}

func copyConstant(t *tensor.Tensor) *tensor.Tensor {
	from, err := t.Bytes()
	if err != nil {
		clone, _ := t.Clone() // strings; cannot fail for a tensor that exists
		return clone
	}
	clone, _ := tensor.New(t.DType(), t.Shape().Dims()...)
	to := unsafe.Slice((*byte)(tensor.Header(clone).Data), len(from))
	const piece = 2 << 20
	for at := 0; at < len(from); at += piece {
		part := from[at:min(at+piece, len(from))]
		copy(to[at:], part)
		mapped.Release(part)
	}
	return clone
}

// release gives back the pages of a tensor that lies in a mapped file.
func release(t *tensor.Tensor) {
	if bytes, err := t.Bytes(); err == nil {
		mapped.Release(bytes)
	}
}
