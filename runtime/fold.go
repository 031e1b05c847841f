package runtime

import (
	"context"
	"errors"
	"time"
	"weak"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/memplan"
	"github.com/ortgo/ortgo/tensor"
)

// A constantFolder computes constants by running each node as a graph of its own, within the limits for folding.
type constantFolder struct {
	*compiler
	// frame is reused from node to node, for the sake of its team's memory.
	frame *Frame
	// polls is the work that folding may still do, and timeLeft takes its place if Limits.FoldTime is set.
	polls    int64
	timeLeft time.Duration
	// results has the sizes of the results that may still be read, and held is their sum.
	results map[weak.Pointer[tensor.Tensor]]int64
	held    int64
	// failed spares each later stage another try.
	failed map[*ir.Node]error
}

// Work is counted in the kernels' polls for cancellation, which come after every 200 µs of estimated work or sooner.
// Unlike the time, their number is the same in every load, and so then are the folded nodes and the rounding.
const (
	basePolls          = 100_000
	pollsPerNode       = 4
	weightBytesPerPoll = 1 << 10
)

var errFoldLimit = errors.New("folding has reached its limit")

func newConstantFolder(c *compiler, g *ir.Graph) *constantFolder {
	return &constantFolder{
		compiler: c, timeLeft: c.limits.FoldTime, results: map[weak.Pointer[tensor.Tensor]]int64{}, failed: map[*ir.Node]error{},
		polls: basePolls + pollsPerNode*int64(len(g.Nodes)) + constantBytes(g, map[*tensor.Tensor]bool{})/weightBytesPerPoll,
	}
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
func (f *constantFolder) evaluate(n *ir.Node) ([]tensor.Value, error) {
	if err := f.failed[n]; err != nil {
		return nil, err
	}
	values, err := f.runWithinLimit(n)
	if err != nil {
		f.failed[n], f.frame = err, nil
		return nil, err
	}
	for _, in := range n.In {
		if !in.IsConst() {
			continue
		}
		release(in.Const)
		if in.SoleUse() != nil {
			discard(in)
		}
		if len(f.results) > 0 && in.SoleUse() != nil {
			key := weak.Make(in.Const)
			f.held -= f.results[key]
			delete(f.results, key)
		}
	}
	return values, nil
}

// runWithinLimit gives one node half of what is left, so that the quick ones after a slow one are still folded.
func (f *constantFolder) runWithinLimit(n *ir.Node) ([]tensor.Value, error) {
	if f.frame == nil {
		f.frame = &Frame{program: &Program{limits: f.limits, patterns: memplan.NewCache(1)}, config: FrameConfig{CallerOwnsOutputs: true}}
		f.frame.team, f.frame.poisoned = f.frame.newTeam(1), backend.Poison.Load()
	}
	switch {
	case f.limits.FoldTime == 0 && f.polls > 1:
		share := f.polls / 2
		f.frame.team.LimitPolls(share)
		values, err := f.run(context.Background(), n)
		f.polls -= share - f.frame.team.PollsLeft()
		return values, err
	case f.timeLeft > 0:
		ctx, cancel := context.WithTimeout(context.Background(), f.timeLeft/2)
		defer cancel()
		start := time.Now()
		values, err := f.run(ctx, n)
		f.timeLeft -= time.Since(start)
		return values, err
	}
	return nil, errFoldLimit
}

func (f *constantFolder) run(ctx context.Context, n *ir.Node) ([]tensor.Value, error) {
	g, budget := singleNodeGraph(n), limit.NewBudget("FoldBytes", f.limits.FoldBytes)
	if err := lower.Widen(g, f.computeType); err != nil {
		return nil, err
	}
	budget.Give(-f.held)
	r, err := (&compiler{backends: f.backends, budget: budget}).compile(g)
	if err != nil {
		return nil, err
	}
	frame := f.frame
	frame.budget, frame.heapBytes = budget, 0
	frame.main = newGraphState(frame, r, nil)
	defer func() { frame.main, frame.current = nil, nil }()
	if err := frame.execute(ctx); err != nil {
		return nil, err
	}
	values, outputs := make([]tensor.Value, len(n.Out)), frame.main.outputs
	for i, out := range n.Out {
		if out == nil {
			continue
		}
		t := outputs[0].result.(*tensor.Tensor)
		values[i], outputs = t, outputs[1:]
		if bytes := sizeOf(t) + frame.heapBytes; bytes > 8*smallConstant { // a small one is part of the node's own size
			f.results[weak.Make(t)], f.held = bytes, f.held+bytes
		}
	}
	return values, nil
}

// singleNodeGraph returns a graph of a copy of one node whose inputs are constant.
func singleNodeGraph(n *ir.Node) *ir.Graph {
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
