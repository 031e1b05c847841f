// Package protoscan reads protobuf messages field by field, without copying them.
package protoscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Scanner's own errors wrap one of these.
var (
	ErrCutOff    = errors.New("the data is cut off: a field runs past the end")
	ErrMalformed = errors.New("the data is not valid protobuf")
)

// Scanner steps through the fields of a protobuf message without copying them. It stops at the first
// error, so a loop over the fields checks Err once, at its end.
type Scanner struct {
	Rest []byte
	Err  error

	// The current field. Numbers have their value in Word, all else in Payload.
	Number  protowire.Number
	Wire    protowire.Type
	Word    uint64
	Payload []byte
}

// Scan starts before a message's first field.
func Scan(message []byte) Scanner { return Scanner{Rest: message} }

// Next moves to the next field, and reports whether there is one.
func (s *Scanner) Next() bool {
	if s.Err != nil || len(s.Rest) == 0 {
		return false
	}
	// Most fields of a long list have a tag of one byte, and hold a small number or a float.
	if b := s.Rest; len(b) > 4 && b[0] >= 1<<3 && b[0] < 0x80 {
		s.Number, s.Wire = protowire.DecodeTag(uint64(b[0]))
		switch {
		case s.Wire == protowire.VarintType && b[1] < 0x80:
			s.Word, s.Rest = uint64(b[1]), b[2:]
			return true
		case s.Wire == protowire.Fixed32Type:
			s.Word, s.Rest = uint64(binary.LittleEndian.Uint32(b[1:])), b[5:]
			return true
		}
	}
	var n int
	s.Number, s.Wire, n = protowire.ConsumeTag(s.Rest)
	if !s.skip(n) {
		return false
	}
	if s.Wire != protowire.BytesType {
		s.Word, n = consumeWord(s.Rest, s.Wire)
		return s.skip(n)
	}
	s.Payload, n = protowire.ConsumeBytes(s.Rest)
	s.Payload = s.Payload[:len(s.Payload):len(s.Payload)]
	return s.skip(n)
}

// skip takes the result of one of protowire's Consume functions.
func (s *Scanner) skip(n int) bool {
	if n < 0 {
		s.Fail(wireError(n))
		return false
	}
	s.Rest = s.Rest[n:]
	return true
}

func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return ErrCutOff
	}
	return ErrMalformed
}

// consumeWord reads a number. Neither ONNX nor proto3 has groups, so those count as malformed.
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

// Fail stops the scan, unless it has failed already or err is nil.
func (s *Scanner) Fail(err error) {
	if s.Err == nil {
		s.Err = err
	}
}

// Expect fails unless the current field has the wire type.
func (s *Scanner) Expect(wire protowire.Type) bool {
	if s.Wire != wire {
		s.Fail(fmt.Errorf("%w: field %d has wire type %d, want %d", ErrMalformed, s.Number, s.Wire, wire))
	}
	return s.Err == nil
}

// Int64 returns the current field, which must be a varint.
func (s *Scanner) Int64() int64 {
	s.Expect(protowire.VarintType)
	return int64(s.Word)
}

// Bytes returns the current field, which must have a length.
func (s *Scanner) Bytes() []byte {
	if !s.Expect(protowire.BytesType) {
		return nil
	}
	return s.Payload
}

// Text returns a copy of Bytes.
func (s *Scanner) Text() string { return string(s.Bytes()) }

// Words visits the numbers of a repeated field, packed or not.
func (s *Scanner) Words(wire protowire.Type, visit func(uint64)) {
	if s.Wire != protowire.BytesType {
		if s.Expect(wire) {
			visit(s.Word)
		}
		return
	}
	for packed := s.Payload; len(packed) > 0 && s.Err == nil; {
		word, n := consumeWord(packed, wire)
		if n < 0 {
			s.Fail(wireError(n))
			return
		}
		visit(word)
		packed = packed[n:]
	}
}

// AppendInt64s appends the numbers of a repeated field.
func (s *Scanner) AppendInt64s(list []int64) []int64 {
	s.Words(protowire.VarintType, func(word uint64) { list = append(list, int64(word)) })
	return list
}
