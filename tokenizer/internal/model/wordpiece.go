package model

import (
	"errors"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/spec"
	"github.com/ortgo/ortgo/tokenizer/internal/trie"
)

var errUnkToken = errors.New("the unk_token is not in the vocab")

// wordPiece takes the longest token each time. A word that it cannot finish is unknown as a whole.
type wordPiece struct {
	*Vocabulary
	continuing int32 // the node of the prefix "##"
	maxChars   int
}

func newWordPiece(m *spec.Model, v *Vocabulary) (Model, error) {
	if v.Unknown == None {
		return nil, errUnkToken
	}
	w := &wordPiece{v, v.Walk(trie.Root, "##"), 100}
	if m.Prefix != nil {
		w.continuing = v.Walk(trie.Root, *m.Prefix)
	}
	if m.MaxWordChars != nil {
		w.maxChars = *m.MaxWordChars
	}
	return w, nil
}

func (w *wordPiece) Encode(word string, s *Scratch) error {
	first, at := len(s.Tokens), 0
	if len(word) <= w.maxChars || utf8.RuneCountInString(word) <= w.maxChars {
		for node := trie.Root; at < len(word) && node != None; node = w.continuing {
			id, length := w.Longest(node, word[at:], s.Banned)
			if id == None {
				break
			}
			s.add(id, at, at+length)
			at += length
		}
	}
	if at < len(word) {
		s.Tokens = s.Tokens[:first]
		s.add(w.Unknown, 0, len(word))
	}
	return nil
}

// wordLevel knows only whole words.
type wordLevel struct{ *Vocabulary }

func newWordLevel(_ *spec.Model, v *Vocabulary) (Model, error) {
	if v.Unknown == None {
		return nil, errUnkToken
	}
	return wordLevel{v}, nil
}

func (w wordLevel) Encode(word string, s *Scratch) error {
	id := w.Get(word)
	if !s.allows(id) {
		id = w.Unknown
	}
	s.add(id, 0, len(word))
	return nil
}
