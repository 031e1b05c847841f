package runtime

import (
	"context"
	"time"
	"weak"

	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/tensor"
)

// A folder computes constants by running each node as a graph of its own, within the limits for folding.
type folder struct {
	*compiler
	engine *engine
	// left is the time that folding may still take.
	left time.Duration
	// made has the sizes of the results that may still be read, and held is their sum.
	made map[weak.Pointer[tensor.Tensor]]int64
	held int64
	// failed spares each later stage another try.
	failed map[*ir.Node]error
}

func newFolder(c *compiler, g *ir.Graph) *folder {
	f := &folder{compiler: c, left: c.limits.FoldTime, made: map[weak.Pointer[tensor.Tensor]]int64{}, failed: map[*ir.Node]error{}}
	if f.left == 0 {
		const least, perByte = 5 * time.Second, time.Second / 10e6
		f.left = least + perByte*time.Duration(min(constantBytes(g, map[*tensor.Tensor]bool{}), 1<<42))
	}
	return f
}

func constantBytes(g *ir.Graph, seen map[*tensor.Tensor]bool) (bytes int64) {
	for _, n := range g.Nodes {
		for _, in := range n.In {
			if in.IsConst() && !seen[in.Const] {
				seen[in.Const], bytes = true, bytes+sizeOf(in.Const)
			}
		}
		for _, body := range n.Bodies() {
			bytes += constantBytes(body, seen)
		}
	}
	return bytes
}

func sizeOf(t *tensor.Tensor) int64 { return limit.Product(t.Shape().Len(), t.DType().Size()) }

// evaluate is an optimize.Evaluator.
func (f *folder) evaluate(n *ir.Node) ([]tensor.Value, error) {
	if err := f.failed[n]; err != nil {
		return nil, err
	}
	if f.left <= 0 {
		return nil, context.DeadlineExceeded
	}
	// One node gets half of what is left, so that the quick ones after a slow one are still folded.
	ctx, cancel := context.WithTimeout(context.Background(), f.left/2)
	defer cancel()
	start := time.Now()
	values, err := f.run(ctx, n)
	f.left -= time.Since(start)
	if err != nil {
		f.failed[n], f.engine = err, nil
		return nil, err
	}
	for _, in := range n.In {
		if !in.IsConst() {
			continue
		}
		release(in.Const)
		f.litter.drop(in.Const)
		if len(f.made) > 0 && in.SoleUse() != nil {
			key := weak.Make(in.Const)
			f.held -= f.made[key]
			delete(f.made, key)
		}
	}
	return values, nil
}

func (f *folder) run(ctx context.Context, n *ir.Node) ([]tensor.Value, error) {
	g, budget := alone(n), limit.NewBudget("FoldBytes", f.limits.FoldBytes)
	if err := lower.Widen(g, f.computeType); err != nil {
		return nil, err
	}
	budget.Give(-f.held)
	r, err := (&compiler{backends: f.backends, budget: budget}).compile(g)
	if err != nil {
		return nil, err
	}
	if f.engine == nil {
		f.engine = newEngine(1, memplan.NewCache(1), f.limits, budget)
	}
	e := f.engine
	e.budget, e.loose, e.outer = budget, 0, newFrame(e, r, nil)
	defer func() { e.outer, e.current = nil, nil }()
	e.outer.handOver = true
	if err := e.outer.runGuarded(ctx, e.outer.run); err != nil {
		return nil, err
	}
	values, outputs := make([]tensor.Value, len(n.Out)), e.outer.outputs
	for i, out := range n.Out {
		if out == nil {
			continue
		}
		t := outputs[0].result.(*tensor.Tensor)
		values[i], outputs = t, outputs[1:]
		f.litter.folded += heapBytes(t)
		if bytes := sizeOf(t) + e.loose; bytes > 8*smallConstant { // a small one is part of the node's own size
			f.made[weak.Make(t)], f.held = bytes, f.held+bytes
		}
	}
	return values, nil
}

// alone returns a graph of a copy of one node whose inputs are constant.
func alone(n *ir.Node) *ir.Graph {
	g, single := &ir.Graph{}, *n
	single.In, single.Out = make([]*ir.Value, len(n.In)), make([]*ir.Value, len(n.Out))
	for i, in := range n.In {
		if in != nil {
			single.In[i] = ir.NewConst(in.Name, in.Const)
		}
	}
	for i, out := range n.Out {
		if out != nil {
			single.Out[i] = ir.NewValue(out.Name, out.Type)
			g.Export(single.Out[i])
		}
	}
	g.Append(&single)
	return g
}
