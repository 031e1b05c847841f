package model

import (
	"math"
	"math/bits"
	"slices"
)

// mergeTable is a hash table, with linear probing, from two ids to their merge.
type mergeTable struct {
	slots []merge
	shift uint
	ranks int
}

type merge struct {
	pair     uint64 // 0 in a free slot
	rank, id int32
}

const noRank = math.MaxInt32

func newMergeTable(count int) mergeTable {
	size := uint(bits.Len(uint(2*count + 1)))
	return mergeTable{make([]merge, 1<<size), 64 - size, count}
}

// slot gives the place of a pair, or the free one where it belongs.
func (t *mergeTable) slot(pair uint64) *merge {
	for i := pair * 0x9e3779b97f4a7c15 >> (t.shift & 63); ; i = (i + 1) & uint64(len(t.slots)-1) {
		m := &t.slots[i]
		if m.pair == pair || m.pair == 0 {
			return m
		}
	}
}

func pairOf(left, right int32) uint64 { return uint64(left+1)<<32 | uint64(right) }

func (t *mergeTable) set(left, right, rank, id int32) {
	*t.slot(pairOf(left, right)) = merge{pairOf(left, right), rank, id}
}

// symbol is a token in the making, with the merge that would join it to the next.
type symbol struct {
	id, size       int32
	rank, merged   int32
	previous, next int32
}

// link looks up the merge of a symbol with the one that follows it.
func (t *mergeTable) link(left *symbol, right int32, s *Scratch) {
	m := t.slot(pairOf(left.id, right))
	left.rank, left.merged = m.rank, m.id
	if m.pair == 0 || !s.allows(m.id) {
		left.rank = noRank
	}
}

// maxScanned is the most symbols for which looking at every pair beats keeping a queue.
const maxScanned = 24

// apply merges s.symbols, and appends the result to s.Tokens from offset on.
func (t *mergeTable) apply(s *Scratch, offset int) {
	symbols := s.symbols
	end := int32(len(symbols))
	for i := range end {
		symbols[i].previous, symbols[i].next, symbols[i].rank = i-1, i+1, noRank
		if i+1 < end {
			t.link(&symbols[i], symbols[i+1].id, s)
		}
	}
	if end > maxScanned {
		t.mergeQueued(s)
	} else if end > 1 {
		t.mergeScanned(s)
	}
	for i := int32(0); i < end; i = symbols[i].next {
		s.add(symbols[i].id, offset, offset+int(symbols[i].size))
		offset += int(symbols[i].size)
	}
}

// join merges a symbol with the next, and looks up the two pairs that this makes.
func (t *mergeTable) join(at int32, s *Scratch) {
	left := &s.symbols[at]
	right := &s.symbols[left.next]
	left.id, left.size, left.next = left.merged, left.size+right.size, right.next
	left.rank, right.rank = noRank, noRank
	if int(left.next) < len(s.symbols) {
		s.symbols[left.next].previous = at
		t.link(left, s.symbols[left.next].id, s)
	}
	if left.previous >= 0 {
		t.link(&s.symbols[left.previous], left.id, s)
	}
}

// candidate orders merges by rank, and from left to right within one.
func candidate(rank, at int32) uint64 { return uint64(rank)<<32 | uint64(at) }

func (t *mergeTable) mergeScanned(s *Scratch) {
	for {
		best := candidate(noRank, 0)
		for i := range s.symbols {
			best = min(best, candidate(s.symbols[i].rank, int32(i)))
		}
		if best>>32 == noRank {
			return
		}
		t.join(int32(best), s)
	}
}

func (t *mergeTable) mergeQueued(s *Scratch) {
	q := &s.queue
	q.reset(t.ranks, len(s.symbols))
	offer := func(at int32) {
		if at >= 0 && s.symbols[at].rank != noRank {
			q.push(candidate(s.symbols[at].rank, at))
		}
	}
	for i := range s.symbols {
		offer(int32(i))
	}
	for best, ok := q.pop(); ok; best, ok = q.pop() {
		at := int32(best)
		if s.symbols[at].rank == int32(best>>32) { // otherwise a neighbour has changed since
			t.join(at, s)
			offer(at)
			offer(s.symbols[at].previous)
		}
	}
}

// queue gives candidates in order. One heap of a million would miss the processor's cache at every step.
// But a merge nearly always leads to worse ones, so they wait in buckets by rank, each sorted when its turn
// comes, and only those that come too late for that go into a heap.
type queue struct {
	buckets [][]uint64
	shift   int
	opened  int      // the number of buckets whose turn has come
	sorted  []uint64 // what is left of the last of them
	late    []uint64
}

func (q *queue) reset(ranks, symbols int) {
	q.shift = 32 + max(0, bits.Len(uint(ranks))-bits.Len(uint(symbols)))
	count := ranks>>(q.shift-32) + 1
	q.buckets, q.opened = slices.Grow(q.buckets[:0], count)[:count], 0
}

func (q *queue) push(c uint64) {
	bucket := int(c >> q.shift)
	if bucket >= q.opened {
		q.buckets[bucket] = append(q.buckets[bucket], c)
		return
	}
	q.late = append(q.late, c)
	for i := len(q.late) - 1; i > 0 && q.late[(i-1)/2] > c; i = (i - 1) / 2 {
		q.late[i], q.late[(i-1)/2] = q.late[(i-1)/2], c
	}
}

func (q *queue) pop() (uint64, bool) {
	for len(q.sorted) == 0 && len(q.late) == 0 {
		if q.opened == len(q.buckets) {
			return 0, false
		}
		q.sorted = q.buckets[q.opened]
		q.buckets[q.opened] = q.sorted[:0]
		q.opened++
		if len(q.sorted) > 1 {
			slices.Sort(q.sorted)
		}
	}
	if len(q.late) == 0 || len(q.sorted) > 0 && q.sorted[0] < q.late[0] {
		best := q.sorted[0]
		q.sorted = q.sorted[1:]
		return best, true
	}
	best, last := q.late[0], len(q.late)-1
	q.late[0] = q.late[last]
	q.late = q.late[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && q.late[child+1] < q.late[child] {
			child++
		}
		if q.late[i] <= q.late[child] {
			break
		}
		q.late[i], q.late[child] = q.late[child], q.late[i]
	}
	return best, true
}
