package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
	"github.com/ortgo/ortgo/tokenizer/internal/trie"
)

// BPE starts from a word's characters and merges neighbours, the best pair first.
type BPE struct {
	*Vocabulary
	merges       mergeTable
	continuing   int32 // the node of the prefix that all characters but a word's first have
	suffix       string
	affixed      bool
	wantsUnknown bool // without an unknown token, unknown characters are dropped
	fuseUnknown  bool
	ignoreMerges bool // a word that is a token needs no merging
	fallback     byteTokens

	// For a byte-level vocabulary: each byte's id, and each two bytes' rank, or noSeam.
	byteIDs   [256]int32
	byteRanks [256][256]uint32

	// seams has a bit for the two characters that meet in each merge. Between any other two no token
	// can ever form, so a long word can be cut there into parts that are merged, and cached, on their own.
	seams [1 << seamBits / 64]uint64
}

const (
	seamBits = 21
	noSeam   = noRank + 1
)

func seam(a, b rune) uint32 {
	return (uint32(a)*0x9e3779b1 + uint32(b)) * 0x85ebca6b >> (32 - seamBits)
}

func (m *BPE) mayJoin(a, b rune) bool {
	bit := seam(a, b)
	return m.seams[bit/64]&(1<<(bit%64)) != 0
}

func newBPE(s *spec.Model, v *Vocabulary) (Model, error) {
	prefix := ""
	if s.Prefix != nil {
		prefix = *s.Prefix
	}
	m := &BPE{
		Vocabulary: v, continuing: v.Walk(trie.Root, prefix), suffix: s.Suffix, affixed: prefix != "" || s.Suffix != "",
		wantsUnknown: s.UnkToken != nil, fuseUnknown: s.FuseUnk, ignoreMerges: s.IgnoreMerges, fallback: newByteTokens(s, v),
	}
	switch {
	case s.Merges == nil:
		return nil, errors.New("it has no merges")
	case v.Size() >= 1<<idBits || len(*s.Merges) >= noRank:
		return nil, spec.Unsupported("a BPE of %d or more tokens, or %d merges,", 1<<idBits, noRank)
	case s.Dropout != 0:
		return nil, spec.Unsupported("dropout")
	case s.ByteFallback && m.affixed:
		return nil, spec.Unsupported("byte_fallback with a prefix or suffix")
	}
	m.merges = newMergeTable(len(*s.Merges))
	for rank, pair := range *s.Merges {
		node := v.Walk(trie.Root, pair[0])
		rest, continues := strings.CutPrefix(pair[1], prefix)
		left, right, merged := v.Value(node), v.Get(pair[1]), v.Value(v.Walk(node, rest))
		if left == None || right == None || merged == None || !continues {
			return nil, fmt.Errorf("merge %d, of %q and %q, needs a token that is not in the vocab", rank+1, pair[0], pair[1])
		}
		m.merges.set(left, right, rank, merged)
		a, _ := utf8.DecodeLastRuneInString(pair[0])
		b, _ := utf8.DecodeRuneInString(pair[1])
		bit := seam(a, b)
		m.seams[bit/64] |= 1 << (bit % 64)
	}
	m.indexBytes()
	return m, nil
}

func (m *BPE) indexBytes() {
	var runes [256]rune
	for b := range runes {
		runes[b], _ = utf8.DecodeRuneInString(chars.Spelling(byte(b)))
		m.byteIDs[b] = m.Get(chars.Spelling(byte(b)))
	}
	for a, left := range m.byteIDs {
		for b, right := range m.byteIDs {
			m.byteRanks[a][b] = noSeam
			if left != None && right != None && m.mayJoin(runes[a], runes[b]) {
				m.byteRanks[a][b] = m.merges.rank(left, right)
			}
		}
	}
}

// Encode implements Model.
func (m *BPE) Encode(word string, s *Scratch) error {
	if m.ignoreMerges && m.whole(m.Walk(trie.Root, word), len(word), s) {
		return nil
	}
	first, from := len(s.Tokens), 0
	if len(word) > maxCachedBytes && !m.affixed {
		before, at := chars.Decode(word, 0)
		for previous := 0; at < len(word); {
			r, size := chars.Decode(word, at)
			if !m.mayJoin(before, r) && s.allows(m.Get(word[previous:at])) && s.allows(m.Get(word[at:at+size])) {
				err := m.encodePart(word[from:at], first, s)
				if err != nil {
					return err
				}
				from = at
			}
			before, previous, at = r, at, at+size
		}
	}
	return m.encodePart(word[from:], first, s)
}

// whole makes a word one token, if a token ends at its node.
func (m *BPE) whole(node int32, length int, s *Scratch) bool {
	id := m.Value(node)
	if s.allows(id) {
		s.add(id, 0, length)
	}
	return s.allows(id)
}

// encodePart continues the word whose tokens start at s.Tokens[first]. As in the reference, each token starts
// where the last ended, even if a character between them was dropped.
func (m *BPE) encodePart(part string, first int, s *Scratch) error {
	count, offset := len(s.Tokens), 0
	if count > first {
		offset = int(s.Tokens[count-1].End)
	}
	slot, hit := s.recall(part, 0, offset)
	if hit {
		return nil
	}
	err := m.spell(part, s)
	if err != nil {
		return err
	}
	m.merges.apply(s, offset)
	slot.store(s.Tokens[count:], offset)
	return nil
}

// spell sets s.symbols to the characters of a word.
func (m *BPE) spell(word string, s *Scratch) error {
	symbols := s.symbols[:0]
	push := func(id int32, size int) {
		rank := uint32(noRank)
		if len(symbols) > 0 {
			rank = m.merges.rank(symbols[len(symbols)-1].id, id)
		}
		symbols = append(symbols, symbol{id, int32(size), rank})
	}
	unknown := 0 // the bytes of an unknown token that is not written yet
	flush := func() {
		if unknown > 0 {
			push(m.Unknown, unknown)
			unknown = 0
		}
	}
	for at, node := 0, trie.Root; at < len(word); node = m.continuing {
		// Visible ASCII is spelled the same in every vocabulary, so the tables for bytes save two searches.
		b := word[at]
		if b > ' ' && b < 0x7f && !m.affixed && unknown == 0 && len(symbols) > 0 &&
			symbols[len(symbols)-1].id == m.byteIDs[word[at-1]] && s.allows(m.byteIDs[b]) {
			symbols = append(symbols, symbol{m.byteIDs[b], 1, min(m.byteRanks[word[at-1]][b], noRank)})
			at++
			continue
		}
		char := word[at : at+chars.Size(b)]
		at += len(char)
		node = m.Walk(node, char)
		if at == len(word) {
			node = m.Walk(node, m.suffix)
		}
		switch id := m.Value(node); {
		case s.allows(id):
			flush()
			push(id, len(char))
		case m.fallback.cover(char):
			for i := range len(char) {
				push(m.fallback[char[i]], 1)
			}
		case m.wantsUnknown && m.Unknown == None:
			return errNoUnknown
		case m.wantsUnknown:
			if !m.fuseUnknown {
				flush()
			}
			unknown += len(char)
		}
	}
	flush()
	s.symbols = symbols
	return nil
}

// EncodeBytes is Encode for a word that is not yet spelled as a byte-level vocabulary does, with tokens' ranges in
// its own bytes. It does nothing and is false if it needs the spelling, as for a byte that has no token.
func (m *BPE) EncodeBytes(word string, s *Scratch) bool {
	if m.affixed {
		return false
	}
	first := len(s.Tokens)
	slot, hit := s.recall(word, asBytes, 0)
	if hit {
		return true
	}
	node := trie.Root
	for i := 0; m.ignoreMerges && i < len(word) && node != None; i++ {
		node = m.Walk(node, chars.Spelling(word[i]))
	}
	isToken := m.ignoreMerges && m.whole(node, len(word), s)
	if !isToken && !m.mergeBytes(word, s) {
		s.Tokens = s.Tokens[:first]
		return false
	}
	slot.store(s.Tokens[first:], 0)
	return true
}

func (m *BPE) mergeBytes(word string, s *Scratch) bool {
	s.symbols = slices.Grow(s.symbols[:0], len(word))
	for from := 0; from < len(word); from += len(s.symbols) {
		symbols, rank := s.symbols[:0], uint32(noRank)
		for at := from; rank != noSeam; at++ {
			id := m.byteIDs[word[at]]
			if !s.allows(id) {
				return false
			}
			symbols, rank = append(symbols, symbol{id, 1, rank}), noSeam
			if at+1 < len(word) {
				rank = m.byteRanks[word[at]][word[at+1]]
			}
		}
		s.symbols = symbols
		m.merges.apply(s, from)
	}
	return true
}
