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
	// Only the buckets from low to before high are ever touched, which keeps the rest out of the peak RSS.
	low, high int
	total     int64
	sum       time.Duration
}

func (h *histogram) add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precisionBits-1, 0)
	h.count(shift<<precisionBits+int(d>>shift), 1)
	h.sum += d
}

func (h *histogram) count(bucket int, n int64) {
	if h.total == 0 {
		h.low = bucket
	}
	h.low, h.high = min(h.low, bucket), max(h.high, bucket+1)
	h.counts[bucket] += n
	h.total += n
}

func (h *histogram) merge(other *histogram) {
	for bucket := other.low; bucket < other.high; bucket++ {
		h.count(bucket, other.counts[bucket])
	}
	h.sum += other.sum
}

func (h *histogram) reset() {
	clear(h.counts[h.low:h.high])
	h.low, h.high, h.total, h.sum = 0, 0, 0, 0
}

// mean is in milliseconds.
func (h *histogram) mean() float64 { return milliseconds(h.sum) / float64(max(h.total, 1)) }

// quantile returns the smallest duration that at least the fraction q of all do not exceed.
func (h *histogram) quantile(q float64) time.Duration {
	rank := max(int64(math.Ceil(q*float64(h.total))), 1)
	for bucket := h.low; bucket < h.high; bucket++ {
		rank -= h.counts[bucket]
		if rank <= 0 {
			shift := max(bucket>>precisionBits-1, 0)
			return time.Duration(bucket-shift<<precisionBits)<<shift + 1<<shift/2
		}
	}
	return 0
}
