package tokenizer

import (
	"fmt"

	"github.com/ortgo/ortgo/tokenizer/internal/decode"
)

// DecodeOption changes how ids are decoded.
type DecodeOption func(*Stream)

// KeepSpecial writes special tokens, such as [SEP] or <|endoftext|>, which are otherwise left out.
func KeepSpecial() DecodeOption { return func(s *Stream) { s.keepSpecial = true } }

// Decode gives the text of some ids, as valid UTF-8. An id that is not in the vocabulary is an error.
func (t *Tokenizer) Decode(ids []int32, options ...DecodeOption) (string, error) {
	s := t.NewStream(options...)
	for i, id := range ids {
		err := s.write(id)
		if err != nil {
			return "", fmt.Errorf("token %d: %w", i, err)
		}
	}
	text := s.Flush()
	return text, s.err
}

// Stream decodes ids as a model generates them. Its pieces, joined, are what Decode gives. It belongs to one goroutine.
type Stream struct {
	t           *Tokenizer
	keepSpecial bool
	sink        decode.Sink
	text        []byte
	err         error
}

// NewStream starts a text.
func (t *Tokenizer) NewStream(options ...DecodeOption) *Stream {
	s := &Stream{t: t}
	for _, option := range options {
		option(s)
	}
	return s
}

// Next takes an id, and gives the text that is now certain. That may be empty, and is never part of a character.
func (s *Stream) Next(id int32) (string, error) {
	err := s.write(id)
	return s.take(), err
}

// Flush gives the text that was held back. The next id starts a new text.
func (s *Stream) Flush() string {
	if s.sink.End != nil {
		s.sink.End()
		s.sink = decode.Sink{}
	}
	return s.take()
}

func (s *Stream) write(id int32) error {
	token, found := s.t.vocabulary.Token(id)
	if added := s.t.added.byID[id]; added != nil {
		token, found = added.text, true
	}
	if !found {
		return fmt.Errorf("the id %d is not in the vocabulary", id)
	}
	if s.sink.Write == nil {
		s.err = nil
		s.sink = s.t.decoder.Chain(func(text string) { s.text = append(s.text, text...) }, func(err error) { s.err = err })
	}
	if s.keepSpecial || !s.t.IsSpecial(id) {
		s.sink.Write(token)
	}
	return s.err
}

func (s *Stream) take() string {
	text := string(s.text)
	s.text = s.text[:0]
	return text
}
