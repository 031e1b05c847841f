package tokenizer

import (
	"errors"
	"fmt"
)

// Encoding is the tokens of a text or a pair. Each slice has one element for each token.
type Encoding struct {
	IDs []int32
	// Offsets are the start and end of each token, in bytes of its own text. They never cut a character, so
	// tokens that share one overlap. They are 0 and 0 for the tokens that the post-processor adds.
	Offsets [][2]int
	// TypeIDs are what BERT's input token_type_ids takes.
	TypeIDs []int32
	// Special marks the tokens that the post-processor adds.
	Special []bool
	// Words number the pre-tokenizer's words from 0 in each text, and are -1 where Special is true.
	Words []int32
	// Sequences are 0 for the first text, 1 for the second, and -1 where Special is true.
	Sequences []int8
	// Cut is the number of tokens that truncation dropped from the first and from the second text.
	Cut [2]int
}

// Truncated tells whether any token was dropped.
func (e *Encoding) Truncated() bool { return e.Cut != [2]int{} }

// MaxTextBytes is the length of the longest text that can be encoded.
const MaxTextBytes = 128 << 20

// ErrTooLong is the error for a text of more than MaxTextBytes, or one that cannot be truncated as asked.
var ErrTooLong = errors.New("the text is too long")

// Option changes how a text is encoded.
type Option func(*settings)

type settings struct {
	maxLength                        int
	truncation                       Truncation
	left, noTemplate, plain, idsOnly bool
	accept                           func(id int32, start, end int) bool
}

// WithMaxLength truncates to n tokens, counting the post-processor's. The default, 0, is no limit.
func WithMaxLength(n int) Option { return func(s *settings) { s.maxLength = n } }

// WithTruncation chooses the text of a pair that loses tokens.
func WithTruncation(t Truncation) Option { return func(s *settings) { s.truncation = t } }

// WithTruncationLeft drops tokens from the start of a text instead of its end.
func WithTruncationLeft() Option { return func(s *settings) { s.left = true } }

// WithoutTemplate leaves out the tokens that the post-processor adds, such as [CLS] and [SEP].
func WithoutTemplate() Option { return func(s *settings) { s.noTemplate = true } }

// WithPlainText encodes "[SEP]" or "<|im_end|>" in the text as ordinary characters. No text then
// becomes a special token, apart from the unknown token for what the vocabulary lacks.
func WithPlainText() Option { return func(s *settings) { s.plain = true } }

// WithAddedTokenFilter is for a text of which only parts are trusted. Wherever an added token is found, accept is given
// its place in bytes, and decides between the token and ordinary characters. Nothing else becomes a special token.
func WithAddedTokenFilter(accept func(id int32, start, end int) bool) Option {
	return func(s *settings) { s.accept = accept }
}

// WithIDsOnly fills only IDs, TypeIDs and Cut, which is faster.
func WithIDsOnly() Option { return func(s *settings) { s.idsOnly = true } }

// Encode gives the tokens of a text. Each byte that is not UTF-8 is read as U+FFFD.
func (t *Tokenizer) Encode(text string, options ...Option) (*Encoding, error) {
	return t.encode([2]string{text}, false, options)
}

// EncodePair gives the tokens of two texts as one input, such as a question and a passage.
func (t *Tokenizer) EncodePair(first, second string, options ...Option) (*Encoding, error) {
	if !t.processor.pair.has(0) || !t.processor.pair.has(1) {
		return nil, errors.New("this tokenizer has no template for a pair of texts")
	}
	return t.encode([2]string{first, second}, true, options)
}

func (t *Tokenizer) encode(texts [2]string, pair bool, options []Option) (*Encoding, error) {
	longest := max(len(texts[0]), len(texts[1]))
	if longest > MaxTextBytes {
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLong, longest, MaxTextBytes)
	}
	w := t.workers.Get().(*worker)
	defer w.release(longest)
	s := w.start(options)
	w.encode(texts[0])
	count := len(w.tokens)
	if pair {
		w.encode(texts[1])
	}
	if w.err != nil {
		return nil, w.err
	}
	template, added := t.processor.template(pair), 0
	if !s.noTemplate {
		added = template.added()
	}
	tokens := [2][]token{w.tokens[:count], w.tokens[count:]}
	cut, err := s.truncate(&tokens, added)
	if err != nil {
		return nil, err
	}
	if !s.idsOnly {
		t.processor.trim(tokens[0], texts[0])
		t.processor.trim(tokens[1], texts[1])
	}
	e := template.fill(tokens, added, s)
	e.Cut = cut
	return e, nil
}

func (t template) fill(tokens [2][]token, added int, s *settings) *Encoding {
	n := added
	for _, item := range t {
		if item.sequence != noSequence {
			n += len(tokens[item.sequence])
		}
	}
	e := newEncoding(n, s.idsOnly)
	at := 0
	for _, item := range t {
		var run []token
		if item.sequence != noSequence {
			run = tokens[item.sequence]
		} else if !s.noTemplate {
			run = []token{{id: item.id, word: -1}}
		}
		for i := range run {
			token := &run[i]
			e.IDs[at], e.TypeIDs[at] = token.id, item.typeID
			if !s.idsOnly {
				e.Offsets[at] = [2]int{int(token.span.Start), int(token.span.End)}
				e.Words[at], e.Sequences[at], e.Special[at] = token.word, item.sequence, item.sequence == noSequence
			}
			at++
		}
	}
	return e
}

func newEncoding(n int, idsOnly bool) *Encoding {
	if idsOnly {
		all := make([]int32, 2*n)
		return &Encoding{IDs: all[:n:n], TypeIDs: all[n:]}
	}
	all := make([]int32, 3*n)
	return &Encoding{
		IDs: all[:n:n], TypeIDs: all[n : 2*n : 2*n], Words: all[2*n:],
		Offsets: make([][2]int, n), Special: make([]bool, n), Sequences: make([]int8, n),
	}
}
