// Package split holds the pre-tokenizers of tokenizer.json, which cut text into the words that a model sees.
package split

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/aligned"
	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/normalize"
	"github.com/ortgo/ortgo/tokenizer/internal/pattern"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// Sink takes a piece that is not empty, and that lasts only for the call.
type Sink func(aligned.Piece)

// A stage makes a Sink with scratch memory of its own, which passes pieces on to next and errors to fail.
type stage func(next Sink, fail func(error)) Sink

// PreTokenizer is immutable.
type PreTokenizer struct {
	stages []stage
	// ByteLevel says that words are still to be spelled as a byte-level vocabulary does, which a model can often skip.
	ByteLevel bool
	// marksFirst counts the stages up to the last that asks whether a piece starts the original text.
	marksFirst int
}

// New builds the pre-tokenizer that c describes.
func New(c *spec.Component) (*PreTokenizer, error) {
	p := &PreTokenizer{}
	for _, part := range c.Flatten() {
		if p.ByteLevel {
			p.stages, p.ByteLevel = append(p.stages, SpellBytes), false
		}
		err := p.add(part)
		if err != nil {
			return nil, fmt.Errorf("pre-tokenizer %q: %w", part.Type, err)
		}
	}
	return p, nil
}

// NeedsSpans tells whether the words depend on where edited text came from, after a normalizer or with none.
func (p *PreTokenizer) NeedsSpans(normalized bool) bool {
	return p.marksFirst > 1 || p.marksFirst == 1 && normalized
}

// Chain gives a Sink, for one goroutine, that passes the words of each piece to last.
func (p *PreTokenizer) Chain(last Sink, fail func(error)) Sink {
	for i := len(p.stages) - 1; i >= 0; i-- {
		last = p.stages[i](last, fail)
	}
	return last
}

func (p *PreTokenizer) add(c *spec.Component) error {
	switch c.Type {
	case "BertPreTokenizer":
		return p.addSplit(pattern.Words(0, chars.Punctuation), "Removed", true)
	case "Whitespace":
		return p.addSplit(pattern.Words(chars.Word, 0), "Removed", true)
	case "WhitespaceSplit":
		return p.addSplit(pattern.Words(0, 0), "Removed", true)
	case "Punctuation":
		return p.addSplit(pattern.Each(chars.Punctuation), cmp.Or(c.Behavior, "Isolated"), false)
	case "Digits":
		if c.IndividualDigits {
			return p.addSplit(pattern.Each(chars.Numeric), "Isolated", false)
		}
		return p.addSplit(pattern.Each(chars.Numeric), "Contiguous", false)
	case "CharDelimiterSplit":
		if utf8.RuneCountInString(c.Delimiter) != 1 {
			return fmt.Errorf("the delimiter %q is not one character", c.Delimiter)
		}
		return p.addSplit(pattern.Literal(c.Delimiter), "Removed", false)
	case "Split":
		find, err := pattern.New(c.Pattern)
		if err != nil {
			return err
		}
		return p.addSplit(find, c.Behavior, c.Invert)
	case "ByteLevel":
		p.ByteLevel = true
		if c.AddPrefixSpace.On() {
			p.stages = append(p.stages, markSpaces(" ", "always", false))
		}
		if !c.UseRegex.On() {
			return nil
		}
		return p.addSplit(pattern.GPT2(), "Removed", true)
	case "Metaspace":
		scheme, err := c.Scheme()
		p.stages = append(p.stages, markSpaces(c.Replacement, scheme, c.Split.On()))
		if scheme == "first" {
			p.marksFirst = len(p.stages)
		}
		return err
	}
	return spec.ErrType
}

// joins says, for each behavior, whether a part continues the one before it: [that matched][this matches].
var joins = map[string][2][2]bool{
	"Removed":            {},
	"Isolated":           {},
	"Contiguous":         {{true, false}, {false, true}},
	"MergedWithPrevious": {{false, true}, {false, false}},
	"MergedWithNext":     {{false, false}, {true, false}},
}

func (p *PreTokenizer) addSplit(find pattern.Finder, behavior string, invert bool) error {
	join, known := joins[behavior]
	if !known {
		return spec.Unsupported("the behavior %q", behavior)
	}
	p.stages = append(p.stages, func(next Sink, fail func(error)) Sink {
		s := &splitter{next: next, join: join, remove: behavior == "Removed", match: 1}
		yield := s.found
		if invert {
			s.match = 0
			if s.remove {
				yield = s.pass
			}
		}
		return func(piece aligned.Piece) {
			s.piece, s.from, s.to, s.last = piece, 0, 0, -1
			err := find(piece.String(), yield)
			if err != nil {
				fail(err)
			}
			if !invert || !s.remove {
				s.gap(piece.Len())
				s.flush()
			}
		}
	})
	return nil
}

// splitter turns matches, and the gaps between them, into words.
type splitter struct {
	next   Sink
	join   [2][2]bool
	remove bool
	match  int // 1, or 0 if the gaps count as the matches

	piece    aligned.Piece
	from, to int // the word so far
	last     int // whether its last part counts as a match; -1 before the first
}

func (s *splitter) pass(from, to int) {
	if from < to {
		s.next(s.piece.Slice(from, to))
	}
}

func (s *splitter) found(from, to int) {
	s.gap(from)
	s.part(to, s.match)
}

func (s *splitter) gap(upTo int) {
	if upTo > s.to {
		s.part(upTo, 1-s.match)
	}
}

func (s *splitter) part(end, matches int) {
	if s.last < 0 || !s.join[s.last][matches] {
		s.flush()
	}
	s.to, s.last = end, matches
}

func (s *splitter) flush() {
	if !s.remove || s.last == 0 {
		s.pass(s.from, s.to)
	}
	s.from = s.to
}

// markSpaces writes a marker for each space and, by the scheme, at the start. It may cut before each marker.
func markSpaces(marker, scheme string, cut bool) stage {
	always, first := scheme == "always", scheme == "first"
	return func(next Sink, _ func(error)) Sink {
		var e aligned.Editor
		return func(p aligned.Piece) {
			s := p.String()
			e.Start(p)
			if (always || first && p.Span(0, 1).Start == 0) && s[0] != ' ' && !strings.HasPrefix(s, marker) {
				e.Prepend(marker)
			}
			for at := range len(s) {
				if s[at] == ' ' && marker != " " {
					e.Replace(at, at+1, marker)
				}
			}
			p = e.Finish()
			s = p.String()
			from := 0
			for at := 1; cut && at < len(s); at++ {
				if s[at] == marker[0] && strings.HasPrefix(s[at:], marker) {
					next(p.Slice(from, at))
					from = at
				}
			}
			next(p.Slice(from, len(s)))
		}
	}
}

// SpellBytes gives a Sink that spells each piece as a byte-level vocabulary does.
func SpellBytes(next Sink, fail func(error)) Sink {
	var scratch normalize.Scratch
	return func(p aligned.Piece) {
		spelled, err := normalize.ByteLevel.Apply(p, &scratch)
		if err != nil {
			fail(err)
		}
		next(spelled)
	}
}
