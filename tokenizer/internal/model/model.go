// Package model cuts words into the tokens of a vocabulary, by WordPiece, BPE, Unigram or whole words.
package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/tokenizer/internal/spec"
	"github.com/ortgo/ortgo/tokenizer/internal/trie"
)

// None is no token's id.
const None = trie.None

// Token is an id, and the bytes of the word that it stands for.
type Token struct{ ID, Start, End int32 }

// Model is immutable.
type Model interface {
	// Encode appends the tokens of a word, which is valid UTF-8 and not empty, to s.Tokens.
	Encode(word string, s *Scratch) error
}

// Scratch is one goroutine's memory for one Model.
type Scratch struct {
	Tokens []Token
	// Banned marks the ids that text must not become. It is nil, or always the same list.
	Banned []bool

	cache   *cache
	symbols []symbol
	nodes   []node
	best    tournament
	paths   []path
}

// Shrink lets go of the memory that long words needed.
func (s *Scratch) Shrink() { *s = Scratch{cache: s.cache} }

func (s *Scratch) allows(id int32) bool {
	return id != None && (int(id) >= len(s.Banned) || !s.Banned[id])
}

func (s *Scratch) add(id int32, start, end int) {
	s.Tokens = append(s.Tokens, Token{id, int32(start), int32(end)})
}

// Vocabulary maps tokens to ids and back.
type Vocabulary struct {
	*trie.Trie
	Count   int   // of tokens, which is less than Size if ids are left out
	Unknown int32 // or None
	text    string
	bounds  [][2]int32 // of each id's token in text; -1 for none
}

// maxUnused bounds the memory that a stray large id can claim.
const maxUnused = 1 << 20

func newVocabulary(v *spec.Vocab) (*Vocabulary, error) {
	if len(v.IDs) == 0 {
		return nil, errors.New("the vocab is empty")
	}
	last := int(slices.Max(v.IDs))
	if last > len(v.IDs)+maxUnused {
		return nil, fmt.Errorf("the vocab has %d tokens, but the id %d", len(v.IDs), last)
	}
	// One string for all gives the collector nothing to scan, and lets the file's text go.
	vocabulary := &Vocabulary{
		Count: len(v.IDs), Unknown: None, text: strings.Join(v.Tokens, ""), bounds: slices.Repeat([][2]int32{{-1, -1}}, last+1),
	}
	at := int32(0)
	for i, token := range v.Tokens {
		end := at + int32(len(token))
		vocabulary.bounds[v.IDs[i]] = [2]int32{at, end}
		v.Tokens[i] = vocabulary.text[at:end]
		at = end
	}
	vocabulary.Trie = trie.New(v.Tokens, v.IDs)
	return vocabulary, nil
}

// Size is the largest id plus one.
func (v *Vocabulary) Size() int { return len(v.bounds) }

// Token gives the token that has an id.
func (v *Vocabulary) Token(id int32) (string, bool) {
	if id < 0 || int(id) >= len(v.bounds) || v.bounds[id][0] < 0 {
		return "", false
	}
	return v.text[v.bounds[id][0]:v.bounds[id][1]], true
}

// byteTokens holds the ids of <0x00> to <0xFF>. It is nil for a model that does not fall back on them.
type byteTokens []int32

func newByteTokens(m *spec.Model, v *Vocabulary) (ids byteTokens) {
	for b := 0; m.ByteFallback && b < 256; b++ {
		ids = append(ids, v.Get(fmt.Sprintf("<0x%02X>", b)))
	}
	return ids
}

func (ids byteTokens) cover(text string) bool {
	for i := range len(text) {
		if ids == nil || ids[text[i]] == None {
			return false
		}
	}
	return true
}

// Kind gives the model's type, which old files leave to be told from its fields.
func Kind(m *spec.Model) string {
	switch {
	case m.Type != "":
		return m.Type
	case m.Merges != nil:
		return "BPE"
	case m.Vocab.Scores != nil:
		return "Unigram"
	case m.MaxWordChars != nil:
		return "WordPiece"
	}
	return "WordLevel"
}

// New builds the model that m describes.
func New(m *spec.Model) (Model, *Vocabulary, error) {
	build := map[string]func(*spec.Model, *Vocabulary) (Model, error){
		"BPE": newBPE, "Unigram": newUnigram, "WordPiece": newWordPiece, "WordLevel": newWordLevel,
	}[Kind(m)]
	if build == nil {
		return nil, nil, spec.ErrType
	}
	v, err := newVocabulary(&m.Vocab)
	if err != nil {
		return nil, nil, err
	}
	if m.UnkToken != nil {
		v.Unknown = v.Get(*m.UnkToken)
	}
	model, err := build(m, v)
	return model, v, err
}

var errNoUnknown = errors.New("the text has a character that the vocabulary lacks, and the vocabulary has no unknown token")
