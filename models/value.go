package models

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// SequenceProto and OptionalProto number their fields alike. The field that holds the items has the
// number of their elem_type plus itemFieldBase.
const (
	containerNameField = 1
	elemTypeField      = 2
	itemFieldBase      = 2

	tensorItem   = 1
	sparseItem   = 2
	sequenceItem = 3
	mapItem      = 4
	optionalItem = 5
)

// DecodeValue reads a TensorProto, SequenceProto, MapProto or OptionalProto, as in the .pb files of
// ONNX's test data. Such a file does not say which it is, so the declared type's Kind decides, and the
// zero Type reads a tensor. Tensors may share memory with data.
func DecodeValue(data []byte, declared graph.Type) (tensor.Value, error) {
	var d decoder
	_ = d.limitTo(nil) // the defaults are valid
	value, err := d.value(data, declared)
	if err != nil {
		return nil, diagnoseValue(data, err)
	}
	return value, nil
}

func (d *decoder) value(message []byte, declared graph.Type) (tensor.Value, error) {
	switch declared.Kind {
	case graph.SequenceKind:
		return d.items(message, elemOf(declared))
	case graph.OptionalKind:
		items, err := d.items(message, elemOf(declared))
		if len(items) == 0 {
			return tensor.Optional{}, err
		}
		return tensor.Optional{Value: items[len(items)-1]}, err
	case graph.MapKind:
		return d.mapValue(message, declared)
	}
	t, err := d.tensor(message)
	return t.Tensor, err
}

func elemOf(t graph.Type) graph.Type {
	if t.Elem == nil {
		return graph.Type{}
	}
	return *t.Elem
}

var itemKinds = map[protowire.Number]graph.Kind{
	tensorItem: graph.TensorKind, sequenceItem: graph.SequenceKind, mapItem: graph.MapKind, optionalItem: graph.OptionalKind,
}

func (d *decoder) items(message []byte, declared graph.Type) (tensor.Sequence, error) {
	items := tensor.Sequence{}
	s := d.descend(message)
	defer d.ascend()
	for s.Next() {
		item := s.Number - itemFieldBase
		if kind, ok := itemKinds[item]; ok {
			declared.Kind = kind
			items = append(items, nested(&s, func(b []byte) (tensor.Value, error) { return d.value(b, declared) }))
		} else if item == sparseItem {
			s.Fail(errSparseValue)
		} else if item > optionalItem {
			s.Fail(errors.New("this is not a sequence or an optional"))
		}
		if last := len(items) - 1; last > 0 && itemType(items[last]) != itemType(items[0]) {
			s.Fail(fmt.Errorf("item %d is of another kind than the first", last))
		}
	}
	return items, s.Err
}

func (d *decoder) mapValue(message []byte, declared graph.Type) (tensor.Value, error) {
	var (
		intKeys    []int64
		stringKeys []string
		values     tensor.Sequence
	)
	keyType, valueType := declared.DType, elemOf(declared).DType
	s := d.part(message)
	for s.Next() {
		switch s.Number {
		case 2:
			keyType = tensor.DType(s.Int64())
		case 3:
			intKeys = s.AppendInt64s(intKeys)
		case 4:
			stringKeys = append(stringKeys, s.Text())
		case 5:
			values = nested(&s, func(b []byte) (tensor.Sequence, error) { return d.items(b, graph.Type{}) })
		}
	}
	if s.Err != nil {
		return nil, s.Err
	}
	if len(values) > 0 {
		first, _ := values[0].(*tensor.Tensor)
		valueType = first.DType()
	}
	if keyType == tensor.String {
		return mapWithKeys(stringKeys, values, valueType)
	}
	return mapWithKeys(intKeys, values, valueType)
}

func mapWithKeys[K int64 | string](keys []K, values tensor.Sequence, valueType tensor.DType) (tensor.Value, error) {
	switch valueType {
	case tensor.Int64:
		return zip[K, int64](keys, values)
	case tensor.Float32:
		return zip[K, float32](keys, values)
	case tensor.Float64:
		return zip[K, float64](keys, values)
	case tensor.String:
		return zip[K, string](keys, values)
	}
	return nil, fmt.Errorf("a map cannot hold values of type %v", valueType)
}

func zip[K int64 | string, V int64 | float32 | float64 | string](keys []K, values tensor.Sequence) (tensor.Value, error) {
	var all []V
	for _, value := range values {
		data, err := tensor.Data[V](value)
		if err != nil {
			return nil, fmt.Errorf("a map's value: %w", err)
		}
		all = append(all, data...)
	}
	if len(all) != len(keys) {
		return nil, fmt.Errorf("a map has %d keys but %d values", len(keys), len(all))
	}
	m := make(tensor.Map[K, V], len(keys))
	for i, key := range keys {
		m[key] = all[i]
	}
	return m, nil
}

// EncodeValue writes a value as DecodeValue reads it. The name may be empty.
func EncodeValue(name string, value tensor.Value) ([]byte, error) { return encodeValue(name, value, 0) }

func encodeValue(name string, value tensor.Value, depth int) ([]byte, error) {
	const deepest = 100 // which also stops a sequence that contains itself
	if depth > deepest {
		return nil, fmt.Errorf("values are nested more than %d deep", deepest)
	}
	switch v := value.(type) {
	case *tensor.Tensor:
		return encodeTensor(name, v)
	case tensor.Sequence:
		return encodeItems(name, v, depth)
	case tensor.Optional:
		if v.Value == nil {
			return appendInt(appendName(nil, containerNameField, name), elemTypeField, 0), nil
		}
		return encodeItems(name, tensor.Sequence{v.Value}, depth)
	}
	return encodeMap(name, value)
}

func itemType(value tensor.Value) protowire.Number {
	switch value.(type) {
	case *tensor.Tensor:
		return tensorItem
	case tensor.Sequence:
		return sequenceItem
	case tensor.Optional:
		return optionalItem
	}
	return mapItem
}

func encodeItems(name string, items tensor.Sequence, depth int) ([]byte, error) {
	kind := protowire.Number(tensorItem)
	if len(items) > 0 {
		kind = itemType(items[0])
	}
	message := appendInt(appendName(nil, containerNameField, name), elemTypeField, int64(kind))
	for i, item := range items {
		encoded, err := encodeValue("", item, depth+1)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		if itemType(item) != kind {
			return nil, fmt.Errorf("item %d is a %T, but the first is a %T", i, item, items[0])
		}
		message = appendBytes(message, itemFieldBase+kind, encoded)
	}
	return message, nil
}

func encodeMap(name string, value tensor.Value) ([]byte, error) {
	keyColumn, valueColumn, err := elements.Columns(value)
	if err != nil {
		return nil, err
	}
	keys, err := elements.Of(keyColumn)
	if err != nil {
		return nil, err
	}
	message := appendInt(appendName(nil, containerNameField, name), 2, int64(keyColumn.DType()))
	scalars := make(tensor.Sequence, keys.Len)
	for i := range scalars {
		if keys.Class == elements.String {
			message = appendBytes(message, 4, []byte(keys.Strings[i]))
		} else {
			message = appendInt(message, 3, keys.Int(i))
		}
		one, err := valueColumn.Slice(0, i, i+1, 1)
		if err != nil {
			return nil, err
		}
		scalars[i], err = one.Reshape()
		if err != nil {
			return nil, err
		}
	}
	values, err := encodeItems("", scalars, 0)
	if err != nil {
		return nil, err
	}
	return appendBytes(message, 5, values), nil
}
