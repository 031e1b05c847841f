package models

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/internal/base/protoscan"
)

type scanner = protoscan.Scanner

var errCutOff, errMalformed = protoscan.ErrCutOff, protoscan.ErrMalformed

func scan(message []byte) scanner { return protoscan.Scan(message) }

// nested decodes the current field, which is a message.
func nested[T any](s *scanner, decode func([]byte) (T, error)) (value T) {
	if s.Expect(protowire.BytesType) {
		value, s.Err = decode(s.Payload)
	}
	return value
}

// peek returns a message's string field, as far as the message can be read.
func peek(message []byte, number protowire.Number) (text string) {
	for s := scan(message); s.Next(); {
		if s.Number == number {
			text = s.Text()
		}
	}
	return text
}

// addEntry adds the current field, which is a StringStringEntryProto, to a map that may be nil.
func addEntry(s *scanner, entries *map[string]string) {
	var key, value string
	pair := scan(s.Bytes())
	for pair.Next() {
		switch pair.Number {
		case 1:
			key = pair.Text()
		case 2:
			value = pair.Text()
		}
	}
	s.Fail(pair.Err)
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
