package oip

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/base/protoscan"
)

// field is a value in a protobuf message: a number's bits, or bytes.
type field struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64
	bytes  []byte
}

// text returns an id, a name or a key.
func (f field) text() (string, error) {
	if len(f.bytes) > maxWord {
		return "", fmt.Errorf("field %d is a string of %d bytes, but the most is %d", f.number, len(f.bytes), maxWord)
	}
	return string(f.bytes), nil
}

func eachField(message []byte, visit func(field) error) error {
	s := protoscan.Scan(message)
	for s.Next() {
		f := field{number: s.Number, kind: s.Wire, bits: s.Word}
		if s.Wire == protowire.BytesType {
			f.bits, f.bytes = 0, s.Payload
		}
		if err := visit(f); err != nil {
			return err
		}
	}
	return s.Err
}

// each visits the elements of a repeated field, packed or not.
func (f field) each(kind protowire.Type, visit func(field) error) error {
	if f.kind == kind {
		return visit(f)
	}
	s := protoscan.Scanner{Number: f.number, Wire: f.kind, Payload: f.bytes}
	s.Words(kind, func(bits uint64) { s.Fail(visit(field{kind: kind, bits: bits})) })
	return s.Err
}

// appendHead starts a field whose bytes follow.
func appendHead(message []byte, number protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(message, number, protowire.BytesType), uint64(size))
}

func appendField[T string | []byte](message []byte, number protowire.Number, values ...T) []byte {
	for _, value := range values {
		message = append(appendHead(message, number, len(value)), value...)
	}
	return message
}
