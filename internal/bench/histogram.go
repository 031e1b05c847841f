package bench

import (
	"math"
	"math/bits"
	"time"
)

// precisionBits makes a bucket at most 1/1024 as wide as the durations in it.
const precisionBits = 10

// histogram counts any number of durations in fixed memory. Below 2,048 ns it is exact.
type histogram struct {
	counts [(64 - precisionBits) << precisionBits]int64
	total  int64
}

func (h *histogram) add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precisionBits-1, 0)
	h.counts[shift<<precisionBits+int(d>>shift)]++
	h.total++
}

// quantile returns the smallest duration that at least the fraction q of all do not exceed.
func (h *histogram) quantile(q float64) time.Duration {
	rank := max(int64(math.Ceil(q*float64(h.total))), 1)
	for bucket, count := range &h.counts {
		if rank -= count; rank <= 0 {
			shift := max(bucket>>precisionBits-1, 0)
			return time.Duration(bucket-shift<<precisionBits)<<shift + 1<<shift/2
		}
	}
	return 0
}
