package runtime

import (
	goruntime "runtime"
	"runtime/metrics"

	"github.com/ortgo/ortgo/internal/platform/mapped"
	"github.com/ortgo/ortgo/tensor"
)

// garbage counts the folded constants that loading is done with. Left to its own pace, the collector
// would let them pile up until the heap had doubled.
type garbage struct{ folded, dropped int }

// heapBytes is the size of a tensor, unless it lies in a mapped file.
func heapBytes(t *tensor.Tensor) int {
	bytes, err := t.Bytes()
	if err != nil || mapped.Holds(bytes) {
		return 0
	}
	return len(bytes)
}

// drop notes that a constant has probably been read for the last time. It collects once the garbage is
// a fair share of the heap, so never in a process that is much larger than the model.
func (g *garbage) drop(t *tensor.Tensor) {
	const least, share = 8 << 20, 8
	bytes := min(heapBytes(t), g.folded) // any more is the caller's own memory
	g.folded, g.dropped = g.folded-bytes, g.dropped+bytes
	if bytes == 0 || g.dropped < least {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if uint64(g.dropped) > live[0].Value.Uint64()/share {
		goruntime.GC()
		g.dropped = 0
	}
}
