package rows

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

var reducers = gpu.NewModule(ptx, "reduce")

// Combiner is how a reduction joins its elements.
type Combiner struct{ kernel *gpu.Kernel }

// The combiners. ArgMax writes an int64.
var (
	Add       = Combiner{reducers.Kernel("reduce_sum")}
	Multiply  = Combiner{reducers.Kernel("reduce_product")}
	Max       = Combiner{reducers.Kernel("reduce_max")}
	ArgMax    = Combiner{reducers.Kernel("reduce_argmax")}
	LogSumExp = Combiner{reducers.Kernel("reduce_log_sum_exp")}
)

// Reduction is Post(Combine(Pre(x))).
type Reduction struct {
	Combine Combiner
	Pre     PreOp
	Post    PostOp
}

// Reduce runs a Reduction. The caller fills in X, Y and Last of the Params.
type Reduce struct {
	gpu.Launch[ReduceParams]
	merge gpu.Launch[ReduceParams]
}

const (
	// A row is split to fill the device only if that saves each thread more than a second launch costs.
	shortestSplitShare = 32
	// longestShare keeps the rounding error of a thread's sum small.
	longestShare = 4096
	// busyThreads keep a multiprocessor's loads in flight.
	busyThreads = 2048
)

// split shares each row among the blocks along the grid's second axis, and returns the length of a part.
func split[P any](q *gpu.Queue, l *gpu.Launch[P], rows rowSet) int64 {
	share, splits := int(rows.Length>>(rows.High-rows.Low)), 1
	if share >= shortestSplitShare {
		splits = min(q.Multiprocessors*busyThreads/(l.Grid[0]*l.Block[0]), share/threadShare)
		splits = min(max(splits, gpu.CeilDiv(share, longestShare)), gpu.MaxBlocksYZ)
	}
	l.Grid[1] = splits
	return int64(gpu.CeilDiv(int(rows.Length), splits))
}

// Plan returns the bytes of scratch memory that Run needs.
func (k *Reduce) Plan(q *gpu.Queue, s Shape, r Reduction) (scratch int) {
	l, p := &k.Launch, &k.Params
	l.Kernel, p.Pre, p.Post, p.Terms = r.Combine.kernel, r.Pre, r.Post, int64(max(s[1], 1)) // the mean of nothing is 0
	p.Rows = assignThreads(l, s, threadShare)
	p.SplitLength = split(q, l, p.Rows)
	splits := l.Grid[1]
	k.merge = gpu.Launch[ReduceParams]{}
	if splits == 1 {
		return 0
	}
	k.merge = *l
	k.merge.Params.Rows = assignThreads(&k.merge, Shape{s[0], splits, s[2]}, threadShare)
	k.merge.Params.Merges = true
	return splits * int(p.Rows.Count) * stateBytes
}

// Run puts one or two launches on the queue.
func (k *Reduce) Run(q *gpu.Queue, scratch param.Pointer) error {
	if k.merge.Kernel == nil {
		return k.Launch.Run(q)
	}
	k.Params.Partials, k.merge.Params.Partials, k.merge.Params.Y = scratch, scratch, k.Params.Y
	if err := k.Launch.Run(q); err != nil {
		return err
	}
	return k.merge.Run(q)
}
