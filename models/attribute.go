package models

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

// attributeKind is one of AttributeProto's types, with the field that holds its value.
type attributeKind struct {
	name  string
	field protowire.Number
	list  bool
}

// attributeKinds is indexed by AttributeProto.AttributeType.
var attributeKinds = [...]attributeKind{
	1: {"float", 2, false}, 2: {"int", 3, false}, 3: {"string", 4, false}, 4: {"tensor", 5, false}, 5: {"graph", 6, false},
	6: {"floats", 7, true}, 7: {"ints", 8, true}, 8: {"strings", 9, true}, 9: {"tensors", 10, true}, 10: {"graphs", 11, true},
	11: {"sparse tensor", 22, false}, 12: {"sparse tensors", 23, true}, 13: {"type", 14, false}, 14: {"types", 15, true},
}

func (d *decoder) addAttribute(attributes *map[string]any, message []byte) error {
	head := outlineOf(message)
	name := head.name
	value, err := d.attribute(message, head)
	switch {
	case err != nil:
		return d.within(err, fmt.Sprintf("attribute %.200q", name))
	case (*attributes)[name] != nil:
		return fmt.Errorf("attribute %.200q is given twice", name)
	case *attributes == nil:
		*attributes = map[string]any{}
	}
	(*attributes)[name] = value
	return nil
}

// outline is all of an attribute but its value. It is read in one pass, since a list is often
// written as a field for each element, and a tree ensemble has millions.
type outline struct {
	name, reference string
	declared        int64
	present         uint32 // a bit for each field number
	fields          int
	payloads        int // their bytes
	err             error
}

func outlineOf(message []byte) (o outline) {
	s := scan(message)
	for ; s.Next(); o.fields++ {
		if s.Wire == protowire.BytesType {
			o.payloads += len(s.Payload)
		}
		o.present |= 1 << s.Number
		switch s.Number {
		case 1:
			o.name = s.Text()
		case 20:
			o.declared = s.Int64()
		case 21:
			o.reference = s.Text()
		}
	}
	o.err = s.Err
	return o
}

// listBytes is the most that a list of numbers or strings takes once it is decoded.
func (o outline) listBytes(kind attributeKind) int64 {
	fields, payloads := int64(o.fields), int64(o.payloads)
	switch kind.field {
	case 2, 7:
		return 4*fields + payloads
	case 3, 8:
		return 8 * (fields + payloads)
	case 4, 9:
		return 16*fields + payloads
	}
	return 0
}

func (d *decoder) attribute(message []byte, head outline) (any, error) {
	if head.reference != "" {
		return graph.Reference(head.reference), nil
	}
	kind, err := kindOf(head)
	if err == nil {
		err = d.budget.Take(head.listBytes(kind))
	}
	if err != nil {
		return nil, err
	}
	switch kind.field {
	case 2, 7:
		return collect(message, kind, head.fields, func(s *scanner, list []float32) []float32 {
			s.Words(protowire.Fixed32Type, func(word uint64) { list = append(list, math.Float32frombits(uint32(word))) })
			return list
		})
	case 3, 8:
		return collect(message, kind, head.fields, (*scanner).AppendInt64s)
	case 4, 9:
		return collect(message, kind, 0, func(s *scanner, list []string) []string { return append(list, s.Text()) })
	case 5, 10:
		return collect(message, kind, 0, func(s *scanner, list []*tensor.Tensor) []*tensor.Tensor {
			return append(list, nested(s, d.weight).Tensor)
		})
	case 22, 23:
		return collect(message, kind, 0, func(s *scanner, list []*tensor.Tensor) []*tensor.Tensor {
			return append(list, nested(s, d.sparseTensor).Tensor)
		})
	case 6, 11:
		return collect(message, kind, 0, func(s *scanner, list []*graph.Graph) []*graph.Graph {
			return append(list, nested(s, d.graph))
		})
	default:
		return collect(message, kind, 0, func(s *scanner, list []graph.Type) []graph.Type {
			return append(list, nested(s, d.valueType))
		})
	}
}

// kindOf returns the declared kind of an attribute. Files from before IR version 2 declare none, and
// there the field that is present decides.
func kindOf(head outline) (attributeKind, error) {
	if head.err != nil {
		return attributeKind{}, head.err
	}
	declared, present := head.declared, head.present
	if uint64(declared) >= uint64(len(attributeKinds)) {
		return attributeKind{}, fmt.Errorf("its type %d is unknown", declared)
	}
	kind := attributeKinds[declared]
	if present&(1<<kind.field) != 0 {
		return kind, nil
	}
	for _, held := range attributeKinds {
		if present&(1<<held.field) == 0 {
			continue
		}
		if declared != 0 {
			return kind, fmt.Errorf("it is declared as %s but holds %s", kind.name, held.name)
		}
		return held, nil
	}
	// Writers may leave out an empty list, a zero and an empty string, but not a message.
	if lastScalarField := protowire.Number(4); declared == 0 || !kind.list && kind.field > lastScalarField {
		return kind, errors.New("it has no value")
	}
	return kind, nil
}

// collect gathers the field of a kind into a []T, or into a T if the kind is not a list.
func collect[T any](message []byte, kind attributeKind, room int, add func(*scanner, []T) []T) (any, error) {
	list := make([]T, 0, room)
	s := scan(message)
	for s.Next() {
		if s.Number == kind.field {
			list = add(&s, list)
		}
	}
	if kind.list {
		return list, s.Err
	}
	var last T
	if len(list) > 0 {
		last = list[len(list)-1]
	}
	return last, s.Err
}
