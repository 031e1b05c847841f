package model

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// The cache remembers short words' tokens. Each goroutine has its own, so it needs no lock. A word has one
// place, a cache line, and takes it from whichever word was there: text cannot make it grow or slow down.
const (
	cacheBits       = 13
	maxCachedBytes  = 24
	maxCachedTokens = 7
)

type cache [1 << cacheBits]entry

type entry struct {
	key   [3]uint64
	ids   [maxCachedTokens]int32
	ends  [maxCachedTokens]uint8
	count uint8 // 0 until the tokens are stored
	tag   uint8 // the word's length, and the way it was encoded
}

// The ways to encode a word that can give other tokens.
const (
	asBytes  = 1 << 6
	withBans = 1 << 7
)

// recall appends the word's tokens, moved by offset, if they are known. If not it gives the entry to store
// them in, or nil for a word that is too long.
func (s *Scratch) recall(word string, way uint8, offset int) (slot *entry, hit bool) {
	n := len(word)
	if n > maxCachedBytes {
		return nil, false
	}
	if s.cache == nil {
		s.cache = new(cache)
	}
	// Reads that overlap cover the word, and with its length they tell it from any other.
	var first, middle, last uint64
	switch b := unsafe.Slice(unsafe.StringData(word), n); {
	case n >= 8:
		first, middle, last = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n/2-4:]), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		first, last = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	default:
		first = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	tag := uint8(n) | way
	if s.Banned != nil {
		tag |= withBans
	}
	high, low := bits.Mul64(first^0x9e3779b97f4a7c15^uint64(tag)<<56, last^bits.RotateLeft64(middle, 23)^0xd6e8feb86659fd93)
	e := &s.cache[(high^low)*0x9e3779b97f4a7c15>>(64-cacheBits)]
	if e.key[0] != first || e.key[1] != middle || e.key[2] != last || e.tag != tag || e.count == 0 {
		e.key, e.tag, e.count = [3]uint64{first, middle, last}, tag, 0
		return e, false
	}
	start := offset
	for i, id := range e.ids[:e.count] {
		end := offset + int(e.ends[i])
		s.add(id, start, end)
		start = end
	}
	return nil, true
}

// store keeps tokens that are few, and follow each other from offset.
func (e *entry) store(tokens []Token, offset int) {
	if e == nil || len(tokens) > maxCachedTokens {
		return
	}
	at := int32(offset)
	for i, t := range tokens {
		if t.Start != at {
			return
		}
		at = t.End
		e.ids[i], e.ends[i] = t.ID, uint8(int(at)-offset)
	}
	e.count = uint8(len(tokens))
}
