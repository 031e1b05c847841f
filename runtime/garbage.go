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

// drop notes that a constant has probably been read for the last time. It collects once the litter is
// a fair share of the heap, so never in a process that is much larger than the model.
func (l *garbage) drop(t *tensor.Tensor) {
	const least, share = 8 << 20, 8
	bytes := min(heapBytes(t), l.folded) // any more is the caller's own memory
	l.folded, l.dropped = l.folded-bytes, l.dropped+bytes
	if bytes == 0 || l.dropped < least {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	if metrics.Read(live); uint64(l.dropped) > live[0].Value.Uint64()/share {
		goruntime.GC()
		l.dropped = 0
	}
}
