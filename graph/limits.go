package graph

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ortgo/ortgo/internal/base/limit"
)

// Limits bounds what a model may ask for. A field that is zero has its default, and none may be negative.
//
// The defaults for bytes follow the memory of the machine or container. Whatever they are set to, a large
// allocation is also refused if the process as a whole has no room for it.
type Limits struct {
	// Depth is how deeply subgraphs, functions and types may nest. The default is 100, and the most is 1,000.
	Depth int
	// Nodes is the number of nodes, with those of subgraphs, once functions are inlined. The default is 1,000,000.
	Nodes int
	// Rank is the number of dimensions of a tensor. The default is 64.
	Rank int
	// LoadBytes is the memory that loading a model may keep: its nodes, weights and tables.
	LoadBytes int64
	// RunBytes is all the host memory that one run, or one Runner, may hold. No tensor may be larger, even as a view.
	RunBytes int64
	// FoldBytes is the memory for computing constants at load. What does not fit is computed by each run
	// instead. The default is half of LoadBytes.
	FoldBytes int64
	// FoldTime is the like for time. By default there is no clock: folding is bounded by a count of its work, which
	// grows with the model, so that every load folds the same nodes. If it is set, rounding may depend on the machine's speed.
	FoldTime time.Duration
	// ImagePixels is the size of an image that ImageDecoder may decode. The default is 2²⁶.
	ImagePixels int64
}

// deepest is the most that Limits.Depth may be, which keeps every recursion far from the end of the stack.
const deepest = 1000

// WithDefaults checks the limits, and returns them with the defaults filled in. FoldTime has none.
func (l Limits) WithDefaults() (Limits, error) {
	if min(l.Depth, l.Nodes, l.Rank) < 0 || min(l.LoadBytes, l.RunBytes, l.FoldBytes, l.ImagePixels) < 0 || l.FoldTime < 0 {
		return l, fmt.Errorf("no limit may be negative: %+v", l)
	}
	if l.Depth > deepest {
		return l, fmt.Errorf("the limit Depth is %d, but may be at most %d", l.Depth, deepest)
	}
	l.Depth, l.Nodes, l.Rank = cmp.Or(l.Depth, 100), cmp.Or(l.Nodes, 1_000_000), cmp.Or(l.Rank, 64)
	l.LoadBytes, l.RunBytes = cmp.Or(l.LoadBytes, limit.Memory()), cmp.Or(l.RunBytes, limit.Memory())
	l.FoldBytes, l.ImagePixels = cmp.Or(l.FoldBytes, max(l.LoadBytes/2, 1)), cmp.Or(l.ImagePixels, 1<<26)
	return l, nil
}

// LimitError is the error for a model or a run that needs more than a limit allows. It has three fields:
//
//   - Limit, a string, is the name of a field of Limits, or "Memory" if the process as a whole has no room.
//   - Max, an int64, is the limit's value.
//   - Needed, an int64, is how much had been asked for when the limit was met. To finish may need more.
type LimitError = limit.Error
