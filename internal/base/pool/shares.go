package pool

import (
	"math/bits"
	"sync/atomic"

	"github.com/ortgo/ortgo/internal/base/aligned"
)

// A thread starts each task with a consecutive share of its chunks, so that the same core tends to
// meet the same rows in one kernel after another. Threads that finish early steal from the end of others.
//
// Shares are handed down a tree, so that no thread serves more than a few others however large the team is:
//
//	0 ─┬─ 1 … 7
//	   ├─ 8 ─── 9 … 15
//	   └─ 16 ── 17 … 23
//
// Whoever hands out a share also looks at it again before it leaves the task, so none is lost if no worker comes.
type thread struct {
	share  atomic.Uint64 // first unclaimed chunk in the low half, end in the high half, and undivided
	taken  atomic.Bool
	memory [areas][]byte
	turn   turn
	_      [aligned.Line]byte
}

const (
	fanOutBits = 3
	fanOut     = 1 << fanOutBits
	// undivided marks a share that includes those of the threads below its own.
	undivided = 1 << 63
)

func shareOf(first, end int) uint64 { return uint64(end)<<32 | uint64(first) }

func bounds(share uint64) (first, end int) { return int(uint32(share)), int(share &^ undivided >> 32) }

func (s *thread) hasUnclaimed() bool {
	first, end := bounds(s.share.Load())
	return first < end
}

func (s *thread) claim(fromEnd bool) (chunk int, ok bool) {
	for {
		share := s.share.Load()
		first, end := bounds(share)
		switch {
		case first >= end:
			return 0, false
		case fromEnd && s.share.CompareAndSwap(share, share-1<<32):
			return end - 1, true
		case !fromEnd && s.share.CompareAndSwap(share, share+1):
			return first, true
		}
	}
}

// divide hands down what thieves have left of a thread's share, if that is undivided.
func (t *Team) divide(thread int) {
	for own := &t.threads[thread].share; ; {
		share := own.Load()
		first, end := bounds(share)
		if share&undivided == 0 || first >= end {
			return
		}
		if own.CompareAndSwap(share, 0) {
			t.handOut(thread, first, end)
			return
		}
	}
}

// handOut shares out chunks that only this thread has, and sends for workers. It waits for nobody.
func (t *Team) handOut(thread, first, end int) {
	chunks := t.chunks // the task may end as soon as the last share is stored
	sharing := min(chunks, len(t.threads))
	start := func(thread int) int {
		return min(max(int(int64(min(thread, sharing))*int64(chunks)/int64(sharing)), first), end)
	}
	var given [mostChildren]int32
	count := 0
	for child, span := range children(thread, sharing) {
		if share := shareOf(start(child), start(child+span)); start(child) < start(child+span) {
			if span > 1 {
				share |= undivided
			}
			t.threads[child].share.Store(share)
			given[count], count = int32(child), count+1
		}
	}
	if own := start(thread + 1); first < own {
		t.threads[thread].share.Store(shareOf(first, own))
	}
	// Those with threads below them have the most to do.
	workers := availableWorkers()
	for count > 0 && t.recruit(int(given[count-1]), workers) {
		count--
	}
}

// largestTeam bounds the depth of the tree.
const largestTeam, mostChildren = 1 << (4 * fanOutBits), 4 * (fanOut - 1)

// children lists the threads just below one, each with the number of threads that it stands for.
func children(thread, threads int) func(yield func(child, span int) bool) {
	return func(yield func(child, span int) bool) {
		end := threads
		if thread > 0 {
			end = min(end, thread+1<<(bits.TrailingZeros(uint(thread))/fanOutBits*fanOutBits))
		}
		for child, span := thread+1, 1; child < end; child += span {
			if child-thread == span*fanOut {
				span *= fanOut
			}
			if !yield(child, span) {
				return
			}
		}
	}
}

// dropAll claims the chunks that are left, and says how many those were.
func (t *Team) dropAll() (chunks int64) {
	for i := range t.threads {
		first, end := bounds(t.threads[i].share.Swap(0))
		chunks += int64(end - first)
	}
	return chunks
}
