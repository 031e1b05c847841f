package oip

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
)

const maxDepth = maxRank + 8

// scanner walks JSON without building anything. It takes any word for a scalar, since Python's clients write NaN bare.
type scanner struct {
	text []byte
	at   int
}

var endsWord = func() (set [256]bool) {
	for _, c := range []byte(" \t\r\n,:[]{}\"") {
		set[c] = true
	}
	return set
}()

// peek moves to the next byte that is not a space and returns it, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expected(what string) error {
	s.peek() // skips white space
	if s.at == len(s.text) {
		return fmt.Errorf("the JSON ends after %d bytes, where %s should follow", s.at, what)
	}
	return fmt.Errorf("the JSON has %q at byte %d, where %s should be", s.text[s.at:min(s.at+16, len(s.text))], s.at, what)
}

func (s *scanner) list(open, end byte, item func() error) error {
	if !s.accept(open) {
		return s.expected(string(open))
	}
	if s.accept(end) {
		return nil
	}
	for {
		if err := item(); err != nil || s.accept(end) {
			return err
		}
		if !s.accept(',') {
			return s.expected("a comma or " + string(end))
		}
	}
}

func (s *scanner) array(item func() error) error { return s.list('[', ']', item) }

// object calls field to read each value. It passes over those that are null, which clients write for what is not set.
func (s *scanner) object(field func(key string) error) error {
	return s.list('{', '}', func() error {
		key, err := s.string()
		switch {
		case err != nil:
			return err
		case !s.accept(':'):
			return s.expected("a colon")
		case s.peek() == 'n' && bytes.HasPrefix(s.text[s.at:], []byte("null")):
			s.at += len("null")
			return nil
		}
		return field(key)
	})
}

// scalar returns a string with its quotes, or a word.
func (s *scanner) scalar() ([]byte, error) {
	quoted, start := s.peek() == '"', s.at
	if !quoted {
		for s.at < len(s.text) && !endsWord[s.text[s.at]] {
			s.at++
		}
		if s.at == start {
			return nil, s.expected("a number, a string or a boolean")
		}
		return s.text[start:s.at], nil
	}
	for s.at++; s.at < len(s.text); s.at++ {
		switch s.text[s.at] {
		case '\\':
			s.at++
		case '"':
			s.at++
			return s.text[start:s.at], nil
		}
	}
	s.at = len(s.text)
	return nil, s.expected("a closing quote")
}

func unquote(quoted []byte) (string, error) {
	if !bytes.ContainsRune(quoted, '\\') {
		return string(quoted[1 : len(quoted)-1]), nil
	}
	var text string
	err := json.Unmarshal(quoted, &text)
	return text, err
}

// read converts a scalar, or reports that what was expected is not there.
func read[T any](s *scanner, what string, convert func(token []byte) (T, bool)) (value T, err error) {
	start := s.at
	token, err := s.scalar()
	if len(token) > maxWord {
		return value, fmt.Errorf("the JSON has %s of %d bytes at byte %d, but the most is %d", what, len(token), start, maxWord)
	}
	if err == nil {
		if value, ok := convert(token); ok {
			return value, nil
		}
	}
	s.at = start
	return value, s.expected(what)
}

func (s *scanner) string() (string, error) {
	return read(s, "a string", func(token []byte) (string, bool) {
		if token[0] != '"' {
			return "", false
		}
		text, err := unquote(token)
		return text, err == nil
	})
}

func (s *scanner) integer() (int64, error) {
	return read(s, "a whole number", func(token []byte) (int64, bool) {
		n, err := strconv.ParseInt(string(token), 10, 64)
		return n, err == nil
	})
}

func (s *scanner) boolean() (bool, error) {
	return read(s, "true or false", func(token []byte) (bool, bool) {
		return string(token) == "true", string(token) == "true" || string(token) == "false"
	})
}

func (s *scanner) skip(depth int) error {
	switch c := s.peek(); {
	case depth > maxDepth:
		return fmt.Errorf("the JSON nests more than %d deep at byte %d", maxDepth, s.at)
	case c == '[':
		return s.array(func() error { return s.skip(depth + 1) })
	case c == '{':
		return s.object(func(string) error { return s.skip(depth + 1) })
	}
	_, err := s.scalar()
	return err
}
