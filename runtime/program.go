// Package runtime compiles a model into steps and runs them. Package session is the usual way in:
// it adds names, defaults and safety for concurrent callers.
package runtime

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/internal/ir"
	"github.com/ortgo/ortgo/internal/lower"
	"github.com/ortgo/ortgo/internal/mapped"
	"github.com/ortgo/ortgo/internal/optimize"
	"github.com/ortgo/ortgo/internal/schema"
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
}

// Program is a compiled model. It is immutable, and keeps no reference to the model's memory.
type Program struct {
	*routine
	inputs, outputs []graph.ValueInfo
	threads         int
	patterns        *memplan.Cache
}

// A routine is a compiled graph or subgraph.
type routine struct {
	graph *ir.Graph
	nodes []*node
}

type node struct {
	*ir.Node
	def     *schema.Def
	binding device.Binding
	// host nodes depend only on shapes, and run when those change.
	host bool
}

// patternsKept bounds the cache of memory plans that a program's frames share.
const patternsKept = 256

// Compile checks, optimises and prepares a model.
func Compile(model *graph.Model, config Config) (*Program, error) {
	c := &compiler{backends: []device.Backend{customBackend{}, controlBackend{}}, kept: map[*tensor.Tensor]*tensor.Tensor{}}
	for i, provider := range config.Providers {
		if provider == nil {
			return nil, fmt.Errorf("provider %d is nil", i)
		}
		c.backends = append(c.backends, device.Unseal(provider))
	}
	custom, err := customOperators(config.Operators)
	if err != nil {
		return nil, err
	}
	g, err := lower.Model(model, lower.Options{Overridable: config.Overridable, Custom: custom})
	if err != nil {
		return nil, err
	}
	if err := c.rewrite(g, config); err != nil {
		return nil, err
	}
	p := &Program{outputs: slices.Clone(model.Graph.Outputs), threads: config.Threads, patterns: memplan.NewCache(patternsKept)}
	for _, v := range g.Inputs {
		p.inputs = append(p.inputs, graph.ValueInfo{Name: v.Name, Type: v.Type})
	}
	for i, v := range g.Outputs {
		if p.outputs[i].Type = g.Declared[i]; !schema.SameType(g.Declared[i], v.Type) {
			p.outputs[i].Type = v.Type
		}
	}
	if p.routine, err = c.compile(g); err != nil {
		return nil, err
	}
	return p, nil
}

// Inputs lists what a run takes. The caller must not change it.
func (p *Program) Inputs() []graph.ValueInfo { return p.inputs }

// Outputs lists what a run gives. The caller must not change it.
func (p *Program) Outputs() []graph.ValueInfo { return p.outputs }

type compiler struct {
	backends []device.Backend
	// kept maps constants to the copies that the program owns. If it is nil, constants are borrowed.
	kept map[*tensor.Tensor]*tensor.Tensor
}

func (c *compiler) rewrite(g *ir.Graph, config Config) error {
	if err := lower.Widen(g, c.computeType); err != nil || config.Unoptimized {
		return err
	}
	if err := optimize.Run(g, c.evaluator()); err != nil {
		return err
	}
	return lower.Widen(g, c.computeType)
}

// backendFor is where the graph is partitioned: a node goes to the first backend that has its kernel.
func (c *compiler) backendFor(n *ir.Node) device.Backend {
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
	for _, n := range g.Nodes {
		prepared, err := c.prepare(n)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.Origin, err)
		}
		r.nodes = append(r.nodes, prepared)
		for i, in := range n.In {
			if !in.IsConst() {
				continue
			}
			if _, counted := unprepared[in]; !counted {
				unprepared[in] = len(in.Uses)
			}
			needed[in] = needed[in] || !slices.Contains(prepared.binding.Absorbed, i)
			if unprepared[in]--; unprepared[in] == 0 && in.Exports == 0 {
				c.settle(in, needed[in])
			}
		}
	}
	for _, out := range g.Outputs {
		if out.IsConst() {
			c.settle(out, true)
		}
	}
	r.markHostNodes()
	return r, nil
}

func (c *compiler) prepare(n *ir.Node) (*node, error) {
	prepared := &node{Node: n, def: schema.Of(n)}
	var err error
	switch backend := c.backendFor(n); backend.(type) {
	case nil:
		err = fmt.Errorf("no provider has a kernel for %s", n.Op)
	case controlBackend:
		prepared.binding, err = c.prepareControl(n)
	default:
		prepared.binding, err = backend.Prepare(n)
	}
	return prepared, err
}

// settle parts a constant from the model once its last reader is prepared: it becomes a copy, or only
// a shape if no kernel needs its elements. Doing so weight by weight keeps the peak of memory low.
func (c *compiler) settle(v *ir.Value, needed bool) {
	if c.kept == nil {
		return
	}
	original := v.Const
	switch {
	case !needed:
		v.Const = new(tensor.Tensor)
		*ir.Header(v.Const) = *ir.Header(original)
		ir.Header(v.Const).Data = nil
	case c.kept[original] == nil:
		v.Const = copyConstant(original)
		c.kept[original], c.kept[v.Const] = v.Const, v.Const
	default:
		v.Const = c.kept[original]
	}
	release(original)
}

func copyConstant(t *tensor.Tensor) *tensor.Tensor {
	from, err := t.Bytes()
	if err != nil {
		clone, _ := t.Clone() // strings; cannot fail for a tensor that exists
		return clone
	}
	clone, _ := tensor.New(t.DType(), t.Shape().Dims()...)
	to := unsafe.Slice((*byte)(ir.Header(clone).Data), len(from))
	const piece = 8 << 20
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
