package rows

import (
	"strings"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
)

type reduction struct {
	kernel *gpu.Kernel
	term   term
	ending ending
	// bounded says that the result is in the range of float16 if the elements are.
	bounded bool
}

var (
	reducers = gpu.NewModule(ptx, "reduce")
	sum      = reducers.Kernel("reduce_sum")
	largest  = reducers.Kernel("reduce_largest")
	place    = reducers.Kernel("reduce_place")

	reductions = map[string]reduction{
		"ReduceSum":         {kernel: sum},
		"ReduceMean":        {kernel: sum, ending: meanEnding, bounded: true},
		"GlobalAveragePool": {kernel: sum, ending: meanEnding, bounded: true},
		"ReduceLogSum":      {kernel: sum, ending: logEnding, bounded: true},
		"ReduceSumSquare":   {kernel: sum, term: squaredTerm},
		"ReduceL1":          {kernel: sum, term: absoluteTerm},
		"ReduceL2":          {kernel: sum, term: squaredTerm, ending: rootEnding},
		"ReduceMax":         {kernel: largest, bounded: true},
		"GlobalMaxPool":     {kernel: largest, bounded: true},
		"ReduceMin":         {kernel: largest, term: negatedTerm, ending: negatedEnding, bounded: true},
		"ReduceProd":        {kernel: reducers.Kernel("reduce_product")},
		"ReduceLogSumExp":   {kernel: reducers.Kernel("reduce_log_sum_exp"), bounded: true},
		"ArgMax":            {kernel: place, bounded: true},
		"ArgMin":            {kernel: place, term: negatedTerm, bounded: true},
	}
)

func init() {
	for op, r := range reductions {
		operator := bind.Operator{Supports: takesFloat32, Prepare: bind.Strided[reducer]}
		if r.bounded {
			operator.Halves.Together = []int{0}
		}
		bind.Register(operator, op)
	}
}

type reducer struct {
	walk
	launch, merge gpu.Launch[reduceParams]
	partials      int
}

const (
	// A line is split to fill the device only if that saves each thread more than a second launch costs.
	shortestSplitShare = 32
	// longestShare keeps the rounding error of a thread's sum small.
	longestShare = 4096
	// busyThreads keep a multiprocessor's loads in flight.
	busyThreads = 2048
)

// split shares each line among the blocks along the grid's second axis, and returns the length of a part.
func split[P any](c *backend.Call, l *gpu.Launch[P], lines lineSet) int64 {
	share, parts := int(lines.Length>>(lines.High-lines.Low)), 1
	if share >= shortestSplitShare {
		parts = min(gpu.QueueOf(c).Multiprocessors*busyThreads/(l.Grid[0]*l.Block[0]), share/sharedShare)
		parts = min(max(parts, gpu.Blocks(share, longestShare)), gpu.MostBlocksYZ)
	}
	l.Grid[1] = parts
	return int64(gpu.Blocks(int(lines.Length), parts))
}

func (k *reducer) chooseAxes(c *backend.Call) {
	switch {
	case strings.HasPrefix(c.Op, "Global"):
		k.from(c, 2)
	case c.Has("axis"):
		k.along(c, c.Int("axis"))
	default:
		c.Temp[0] = c.In[1].Ints(c.Temp[0])
		if k.along(c, c.Temp[0]...); len(k.axes) == 0 && !c.Flag("noop_with_empty_axes") {
			k.from(c, 0)
		}
	}
}

func (k *reducer) Plan(c *backend.Call) error {
	k.chooseAxes(c)
	k.begin(c, c.In[0].Dims)
	k.input(c, &k.launch.Params.X, c.In[0])
	k.output(c, &k.launch.Params.Y, 0, false)
	k.plan(c, reductions[c.Op])
	return nil
}

func (k *reducer) plan(c *backend.Call, r reduction) {
	l, p, length := &k.launch, &k.launch.Params, k.sizes[1]
	l.Kernel, p.Term, p.Ending, p.Last, p.Terms = r.kernel, r.term, r.ending, c.Flag("select_last_index"), int64(length)
	p.Lines = teams(l, k.sizes, sharedShare)
	p.PartLength = split(c, l, p.Lines)
	parts := l.Grid[1]
	k.merge = (gpu.Launch[reduceParams]{})
	if parts > 1 {
		k.partials, k.merge = k.reserve(c, parts*int(p.Lines.Count)*stateBytes), *l
		k.merge.Params.Lines = teams(&k.merge, [3]int{k.sizes[0], parts, k.sizes[2]}, sharedShare)
		k.merge.Params.Merges = true
	}
}

func (k *reducer) Run(c *backend.Call) error {
	if err := k.point(c); err != nil {
		return err
	}
	q, p := gpu.QueueOf(c), &k.launch.Params
	if k.merge.Kernel == nil {
		return k.launch.Run(q)
	}
	p.Partials = gpu.Scratch(c).Add(k.partials)
	k.merge.Params.Partials, k.merge.Params.Y = p.Partials, p.Y
	if err := k.launch.Run(q); err != nil {
		return err
	}
	return k.merge.Run(q)
}
