package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/aligned"
	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/model"
	"github.com/ortgo/ortgo/tokenizer/internal/normalize"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
	"github.com/ortgo/ortgo/tokenizer/internal/trie"
)

// addedToken is a token that is found in the text before the model sees it.
type addedToken struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"`
	RStrip     bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`

	id   int32
	text string // the content, normalized if the token is
}

type addedTokens struct {
	ids             map[string]int32
	byID            map[int32]*addedToken
	special         []bool // by id, for all ids
	raw, normalized addedFinder
}

// newAddedTokens numbers the tokens as the reference does, which does not read the ids in the file:
// one that the model lacks gets the next after the model's.
func newAddedTokens(list []addedToken, vocabulary *model.Vocabulary, normalizer normalize.Normalizer) (addedTokens, error) {
	a := addedTokens{ids: map[string]int32{}, byID: map[int32]*addedToken{}}
	next := int32(vocabulary.Count)
	var scratch normalize.Scratch
	for i := range list {
		token := &list[i]
		if token.Content == "" {
			continue
		}
		id, seen := a.ids[token.Content]
		if !seen {
			id = vocabulary.Get(token.Content)
		}
		if id == model.None {
			id = next
			next++
		}
		token.id, token.text = id, token.Content
		if token.Normalized {
			normalized, err := normalizer.Apply(new(aligned.Text).Original(token.Content, false), &scratch)
			if err != nil {
				return a, fmt.Errorf("added token %q: %w", token.Content, err)
			}
			token.text = strings.Clone(normalized.String())
		}
		if token.text == "" { // the reference then cuts every text into single characters
			return a, spec.Unsupported("the added token %q, of which the normalizer leaves nothing,", token.Content)
		}
		a.ids[token.Content], a.byID[id] = id, token
	}
	a.special = make([]bool, max(vocabulary.Size(), int(next)))
	var raw, normalized []*addedToken
	for i := range list {
		token := &list[i]
		a.special[token.id] = a.special[token.id] || token.Special && token.Content != ""
		switch {
		case token.text == "" || a.byID[token.id] != token:
		case token.Normalized:
			normalized = append(normalized, token)
		default:
			raw = append(raw, token)
		}
	}
	a.raw, a.normalized = newAddedFinder(raw), newAddedFinder(normalized)
	return a, nil
}

// addedFinder finds the leftmost of some tokens, and the longest of those that start there.
type addedFinder struct {
	tokens []*addedToken
	trie   *trie.Trie
	starts [256]bool
}

func newAddedFinder(tokens []*addedToken) addedFinder {
	f := addedFinder{tokens: tokens}
	texts, indexes := make([]string, len(tokens)), make([]int32, len(tokens))
	for i, token := range tokens {
		texts[i], indexes[i] = token.text, int32(i)
		f.starts[token.text[0]] = true
	}
	f.trie = trie.New(texts, indexes)
	return f
}

// split passes the tokens in p, with the spaces that they strip, to w, and the text between them to between.
func (f *addedFinder) split(p aligned.Piece, w *worker, between func(aligned.Piece)) {
	s := p.String()
	done, spacesEnd := 0, 0
	for at := 0; at < len(s) && len(f.tokens) > 0; {
		if !f.starts[s[at]] {
			at++
			continue
		}
		index, length := f.trie.Longest(trie.Root, s[at:], nil)
		if index == trie.None {
			at++
			continue
		}
		token, from, to := f.tokens[index], at, at+length
		at = to
		if w.plain && w.t.added.special[token.id] || token.SingleWord && touchesWord(s, from, to) {
			continue
		}
		if w.accept != nil {
			if span := p.Span(from, to); !w.accept(token.id, int(span.Start), int(span.End)) {
				continue
			}
		}
		if token.LStrip {
			from = done + len(strings.TrimRightFunc(s[done:max(from, done)], unicode.IsSpace))
		}
		if token.RStrip {
			spacesEnd = len(s) - len(strings.TrimLeftFunc(s[max(to, spacesEnd):], unicode.IsSpace))
			to = spacesEnd
		}
		if done < from {
			between(p.Slice(done, from))
		}
		if from < to {
			w.addedToken(token.id, p.Slice(from, to))
			done = to
		}
	}
	if done < len(s) {
		between(p.Slice(done, len(s)))
	}
}

func touchesWord(s string, from, to int) bool {
	before, _ := utf8.DecodeLastRuneInString(s[:from])
	after, _ := utf8.DecodeRuneInString(s[to:])
	return (chars.Load().Of(before)|chars.Load().Of(after))&chars.Word != 0
}
