package models

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	errCutOff    = errors.New("the data is cut off: a field runs past the end")
	errMalformed = errors.New("the data is not valid protobuf")
)

// scanner steps through the fields of a protobuf message without copying them. It stops at the first
// error, so a loop over the fields checks err once, at its end.
type scanner struct {
	rest []byte
	err  error

	// The current field. Numbers have their value in word, all else in payload.
	number  protowire.Number
	wire    protowire.Type
	word    uint64
	payload []byte
}

func scan(message []byte) scanner { return scanner{rest: message} }

func (s *scanner) next() bool {
	if s.err != nil || len(s.rest) == 0 {
		return false
	}
	// Most fields of a long list have a tag of one byte, and hold a small number or a float.
	if b := s.rest; len(b) > 4 && b[0] >= 1<<3 && b[0] < 0x80 {
		s.number, s.wire = protowire.DecodeTag(uint64(b[0]))
		switch {
		case s.wire == protowire.VarintType && b[1] < 0x80:
			s.word, s.rest = uint64(b[1]), b[2:]
			return true
		case s.wire == protowire.Fixed32Type:
			s.word, s.rest = uint64(binary.LittleEndian.Uint32(b[1:])), b[5:]
			return true
		}
	}
	var n int
	s.number, s.wire, n = protowire.ConsumeTag(s.rest)
	if !s.skip(n) {
		return false
	}
	if s.wire != protowire.BytesType {
		s.word, n = consumeWord(s.rest, s.wire)
		return s.skip(n)
	}
	s.payload, n = protowire.ConsumeBytes(s.rest)
	s.payload = s.payload[:len(s.payload):len(s.payload)]
	return s.skip(n)
}

// skip takes the result of one of protowire's Consume functions.
func (s *scanner) skip(n int) bool {
	if n < 0 {
		s.fail(wireError(n))
		return false
	}
	s.rest = s.rest[n:]
	return true
}

func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return errCutOff
	}
	return errMalformed
}

// consumeWord reads a number. ONNX has no groups, so those count as malformed.
func consumeWord(b []byte, wire protowire.Type) (uint64, int) {
	switch wire {
	case protowire.VarintType:
		return protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		word, n := protowire.ConsumeFixed32(b)
		return uint64(word), n
	}
	const reservedWireType = 7
	return 0, protowire.ConsumeFieldValue(0, reservedWireType, nil)
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) expect(wire protowire.Type) bool {
	if s.wire != wire {
		s.fail(fmt.Errorf("%w: field %d has wire type %d, want %d", errMalformed, s.number, s.wire, wire))
	}
	return s.err == nil
}

func (s *scanner) int64() int64 {
	s.expect(protowire.VarintType)
	return int64(s.word)
}

func (s *scanner) bytes() []byte {
	if !s.expect(protowire.BytesType) {
		return nil
	}
	return s.payload
}

func (s *scanner) string() string { return string(s.bytes()) }

// words visits the numbers of a repeated field, packed or not.
func (s *scanner) words(wire protowire.Type, visit func(uint64)) {
	if s.wire != protowire.BytesType {
		if s.expect(wire) {
			visit(s.word)
		}
		return
	}
	for packed := s.payload; len(packed) > 0 && s.err == nil; {
		word, n := consumeWord(packed, wire)
		if n < 0 {
			s.fail(wireError(n))
			return
		}
		visit(word)
		packed = packed[n:]
	}
}

func (s *scanner) appendInt64s(list []int64) []int64 {
	s.words(protowire.VarintType, func(word uint64) { list = append(list, int64(word)) })
	return list
}

// nested decodes the current field, which is a message.
func nested[T any](s *scanner, decode func([]byte) (T, error)) (value T) {
	if s.expect(protowire.BytesType) {
		value, s.err = decode(s.payload)
	}
	return value
}

// peek returns a message's string field, as far as the message can be read.
func peek(message []byte, number protowire.Number) (text string) {
	for s := scan(message); s.next(); {
		if s.number == number {
			text = s.string()
		}
	}
	return text
}

// entry adds the current field, which is a StringStringEntryProto, to a map that may be nil.
func (s *scanner) entry(entries *map[string]string) {
	var key, value string
	pair := scan(s.bytes())
	for pair.next() {
		switch pair.number {
		case 1:
			key = pair.string()
		case 2:
			value = pair.string()
		}
	}
	s.fail(pair.err)
	if *entries == nil {
		*entries = map[string]string{}
	}
	(*entries)[key] = value
}

func appendInt(b []byte, number protowire.Number, value int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), uint64(value))
}

func appendBytes(b []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), value)
}

func appendName(b []byte, number protowire.Number, name string) []byte {
	if name == "" {
		return b
	}
	return appendBytes(b, number, []byte(name))
}
