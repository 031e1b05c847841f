package model

import (
	"math/bits"
	"slices"
)

// A slot of the merge table packs two ids and a rank, so that the table is half the size in the processor's cache.
const (
	idBits   = 21
	rankBits = 64 - 2*idBits
	noRank   = 1<<rankBits - 1
)

// mergeTable is a hash table, with linear probing, from two ids to the rank of their merge.
type mergeTable struct {
	slots []uint64 // 0 if free
	// filter has two bits set for each pair. Most pairs that are looked up have no merge, and this is an eighth of the size.
	filter []uint64
	shift  uint
	merged []int32 // by rank
}

func newMergeTable(count int) mergeTable {
	size := uint(bits.Len(uint(2*count + 8)))
	return mergeTable{make([]uint64, 1<<size), make([]uint64, 1<<size/8), 64 - size, make([]int32, count)}
}

// hash gives a pair's key, its first slot and its bits in the filter.
func (t *mergeTable) hash(left, right int32) (key, slot, mask uint64) {
	key = uint64(left+1)<<idBits | uint64(right)
	h := key * 0x9e3779b97f4a7c15
	return key, h >> (t.shift & 63), 1<<(h>>26&63) | 1<<(h>>32&63)
}

// probe gives the slot that has a key, or the free one where it belongs.
func (t *mergeTable) probe(key, slot uint64) *uint64 {
	for t.slots[slot]>>rankBits != key && t.slots[slot] != 0 {
		slot = (slot + 1) & uint64(len(t.slots)-1)
	}
	return &t.slots[slot]
}

func (t *mergeTable) set(left, right int32, rank int, merged int32) {
	key, slot, mask := t.hash(left, right)
	*t.probe(key, slot) = key<<rankBits | uint64(rank)
	t.filter[slot/8] |= mask
	t.merged[rank] = merged
}

// rank gives the rank of a pair's merge, or noRank.
func (t *mergeTable) rank(left, right int32) uint32 {
	key, slot, mask := t.hash(left, right)
	if t.filter[slot/8]&mask != mask {
		return noRank
	}
	found := *t.probe(key, slot)
	if found == 0 {
		return noRank
	}
	return uint32(found & noRank)
}

// candidate orders merges by rank, then from left to right.
func candidate(rank uint32, at int32) uint64 { return uint64(rank)<<32 | uint64(uint32(at)) }

// none is the first candidate that is no merge.
const none = noRank << 32

// symbol is a character or byte of a word, as a token, with the rank of its merge with the one before.
type symbol struct {
	id, size int32
	rank     uint32
}

// node is a token in the making, at the index of its first symbol.
type node struct{ id, previous, next int32 }

// tournament holds a candidate for each node in its second half, and above each two their better, up to index 1.
// Unlike a heap's, its updates have no branch to mispredict.
type tournament []uint64

func (t tournament) set(at int32, candidate uint64) {
	for i := len(t)/2 + int(at); i > 1; i /= 2 {
		t[i] = candidate
		candidate = min(candidate, t[i^1])
	}
	t[1] = candidate
}

// merge joins symbols, the best pair first, until no pair is left. The result is a list from index 0.
func (t *mergeTable) merge(symbols []symbol, s *Scratch) []node {
	count := int32(len(symbols))
	leaves := 1 << bits.Len(uint(count-1))
	s.nodes = slices.Grow(s.nodes[:0], len(symbols))
	s.best = slices.Grow(s.best[:0], 2*leaves)
	nodes, best := s.nodes[:count], s.best[:2*leaves]
	for i, symbol := range symbols {
		nodes[i] = node{symbol.id, int32(i - 1), int32(i + 1)}
		best[leaves+i-1] = candidate(symbol.rank, int32(i-1))
	}
	for i := leaves + len(symbols) - 1; i < len(best); i++ {
		best[i] = none
	}
	for i := leaves - 1; i > 0; i-- {
		best[i] = min(best[2*i], best[2*i+1])
	}
	for best[1] < none {
		at, id := int32(best[1]), t.merged[best[1]>>32]
		if !s.allows(id) {
			best.set(at, none)
			continue
		}
		left := &nodes[at]
		gone := left.next
		left.id, left.next = id, nodes[gone].next
		best.set(gone, none)
		after := uint32(noRank)
		if left.next < count {
			nodes[left.next].previous = at
			after = t.rank(id, nodes[left.next].id)
		}
		if left.previous >= 0 {
			best.set(left.previous, candidate(t.rank(nodes[left.previous].id, id), left.previous))
		}
		best.set(at, candidate(after, at))
	}
	return nodes
}

// firstWindow is the most symbols that are merged at once, so that the work stays linear and in the processor's cache.
const firstWindow = 256

// apply merges s.symbols, and appends the result to s.Tokens from offset on.
func (t *mergeTable) apply(s *Scratch, offset int) {
	if len(s.symbols) == 1 {
		s.add(s.symbols[0].id, offset, offset+int(s.symbols[0].size))
		return
	}
	first := len(s.Tokens)
	for window := int64(firstWindow); !t.applyInWindows(s, offset, int(min(window, int64(len(s.symbols))))); window *= 8 {
		s.Tokens = s.Tokens[:first]
	}
}

// applyInWindows merges a window at a time, and starts the next at one of its last tokens. That gives the
// whole word's tokens if the two at each joint stay apart when merged on their own, since the first merge
// across a joint would then happen there too. It is false if they do not, which is rare.
func (t *mergeTable) applyInWindows(s *Scratch, offset, window int) bool {
	last := 0 // where the last token starts
	for from := 0; from < len(s.symbols); {
		symbols := s.symbols[from:min(from+window, len(s.symbols))]
		keep := len(symbols)
		if from+keep < len(s.symbols) {
			keep -= window / 8
		}
		nodes := t.merge(symbols, s)
		before, firstEnd, at := last, from+int(nodes[0].next), 0
		for at == 0 || at < len(nodes) && int(nodes[at].next) <= keep {
			start, id := offset, nodes[at].id
			last = from + at
			for end := int(nodes[at].next); at < end; at++ {
				offset += int(symbols[at].size)
			}
			s.add(id, start, offset)
		}
		if from > 0 && !t.staysApart(s.symbols[before:firstEnd], from-before, s) {
			return false
		}
		from += at
	}
	return true
}

// staysApart tells whether symbols merge into two tokens that meet at joint.
func (t *mergeTable) staysApart(symbols []symbol, joint int, s *Scratch) bool {
	return int(t.merge(symbols, s)[0].next) == joint
}
