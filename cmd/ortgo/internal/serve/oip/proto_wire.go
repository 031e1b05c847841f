package oip

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is a value in a protobuf message: a number's bits, or bytes.
type field struct {
	number protowire.Number
	kind   protowire.Type
	bits   uint64
	bytes  []byte
}

func malformed(code int) error {
	return fmt.Errorf("the message is not valid protobuf: %w", protowire.ParseError(code))
}

// consume reads the value and returns its size, which is negative for an error.
func (f *field) consume(data []byte) (size int) {
	switch f.kind {
	case protowire.VarintType:
		f.bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		f.bits = uint64(bits)
	case protowire.Fixed64Type:
		f.bits, size = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		f.bytes, size = protowire.ConsumeBytes(data)
	default:
		size = protowire.ConsumeFieldValue(f.number, f.kind, data)
	}
	return size
}

// text returns an id, a name or a key.
func (f field) text() (string, error) {
	if len(f.bytes) > maxWord {
		return "", fmt.Errorf("field %d is a string of %d bytes, but the most is %d", f.number, len(f.bytes), maxWord)
	}
	return string(f.bytes), nil
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(message)
		if tagSize < 0 {
			return malformed(tagSize)
		}
		f := field{number: number, kind: kind}
		size := f.consume(message[tagSize:])
		if size < 0 {
			return malformed(size)
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[tagSize+size:]
	}
	return nil
}

// each visits the elements of a repeated field, packed or not.
func (f field) each(kind protowire.Type, visit func(field) error) error {
	switch {
	case f.kind == kind:
		return visit(f)
	case f.kind != protowire.BytesType:
		return fmt.Errorf("field %d has the wire type %d, not %d", f.number, f.kind, kind)
	}
	for packed := f.bytes; len(packed) > 0; {
		element := field{kind: kind}
		size := element.consume(packed)
		if size < 0 {
			return malformed(size)
		}
		if err := visit(element); err != nil {
			return err
		}
		packed = packed[size:]
	}
	return nil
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
