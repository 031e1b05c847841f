package inputs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

const maxNesting = 64 // NumPy's highest rank

// jsonSource is one value, or an object of them.
type jsonSource struct{ document any }

// asTensorObject recognises {"dtype": ..., "shape": ..., "data": ...}, where dtype may be missing.
func asTensorObject(value any) (map[string]any, bool) {
	object, _ := value.(map[string]any)
	_, typed := object["dtype"].(string)
	return object, object["data"] != nil && object["shape"] != nil && (typed || len(object) == 2)
}

func (s jsonSource) parts(_ string, inputs []graph.ValueInfo) ([]string, error) {
	object, isTensor := asTensorObject(s.document)
	if isTensor && !slices.Contains(Names(inputs), "shape") {
		return nil, nil
	}
	return slices.Sorted(maps.Keys(object)), nil
}

func (s jsonSource) value(part string, input graph.ValueInfo) (tensor.Value, error) {
	object, isTensor := asTensorObject(s.document)
	_, nested := object[input.Name].(map[string]any)
	if part == "" && (object == nil || isTensor || present(input.Type).Kind == graph.MapKind && !nested) {
		return fromJSON(s.document, input.Type)
	}
	key, err := choose(slices.Sorted(maps.Keys(object)), part, input.Name)
	if err != nil {
		return nil, err
	}
	return fromJSON(object[key], input.Type)
}

func fromJSON(value any, declared graph.Type) (tensor.Value, error) {
	items, isArray := value.([]any)
	object, isObject := value.(map[string]any)
	switch {
	case declared.Kind == graph.TensorKind:
		t, err := jsonTensor(value, cmp.Or(declared.DType, tensor.Float32))
		if err != nil {
			return nil, err
		}
		return adapt(t, declared)
	case declared.Kind == graph.OptionalKind && value == nil:
		return tensor.Optional{}, nil
	case declared.Elem == nil:
	case declared.Kind == graph.OptionalKind:
		inner, err := fromJSON(value, *declared.Elem)
		return tensor.Optional{Value: inner}, err
	case declared.Kind == graph.MapKind && isObject:
		return jsonMap(object, declared)
	case declared.Kind == graph.SequenceKind && isArray:
		sequence := make(tensor.Sequence, len(items))
		for i, item := range items {
			var err error
			sequence[i], err = fromJSON(item, *declared.Elem)
			if err != nil {
				return nil, fmt.Errorf("item %d: %w", i, err)
			}
		}
		return sequence, nil
	}
	return nil, fmt.Errorf("the file holds %s, but the model takes %v", describe(value), declared)
}

func describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case []any:
		return fmt.Sprintf("an array of %d", len(v))
	case map[string]any:
		return "an object with the keys " + few(slices.Sorted(maps.Keys(v)))
	case string:
		return fmt.Sprintf("the string %.40q", v)
	}
	return fmt.Sprintf("%.40s", fmt.Sprint(value))
}

func jsonTensor(value any, dtype tensor.DType) (*tensor.Tensor, error) {
	object, isObject := asTensorObject(value)
	if isObject {
		value = object["data"]
	}
	shape, leaves, err := flatten(value)
	if err != nil {
		return nil, err
	}
	// In a tensor that is said to hold floats, 123456790 is the shortest way to write one, not an integer.
	name, rounded := object["dtype"].(string)
	if rounded {
		dtype = elements.Named(name)
		if dtype == tensor.Undefined {
			return nil, fmt.Errorf("the dtype %.40q is not one such as float32, int64, bool or string", name)
		}
	}
	if isObject {
		shape, err = jsonShape(object["shape"])
		if err != nil {
			return nil, err
		}
	}
	count, err := dims.Check(shape)
	if elements.ClassOf(dtype) == elements.Complex {
		count *= 2
	}
	if err != nil {
		return nil, err
	} else if count != len(leaves) {
		return nil, fmt.Errorf("%v%v needs %d values, but there are %d", dtype, shape, uint(count), len(leaves))
	}
	return build(dtype, shape, func(to *elements.List, i int) error { return putLeaf(to, i, leaves[i], rounded) })
}

func jsonShape(value any) ([]int, error) {
	sizes, ok := value.([]any)
	if !ok || len(sizes) > maxNesting {
		return nil, fmt.Errorf("the shape is %s, not an array of up to %d sizes", describe(value), maxNesting)
	}
	shape := make([]int, len(sizes))
	for axis, size := range sizes {
		number, _ := size.(json.Number)
		var err error
		shape[axis], err = strconv.Atoi(string(number))
		if err != nil {
			return nil, fmt.Errorf("the shape holds %s, which is not a size", describe(size))
		}
	}
	return shape, nil
}

// flatten unpacks nested arrays one level at a time, so that it never allocates for a shape that they do not fill.
func flatten(value any) (shape []int, leaves []any, err error) {
	for leaves = []any{value}; len(leaves) > 0; {
		first, isArray := leaves[0].([]any)
		if !isArray {
			break
		} else if len(shape) == maxNesting {
			return nil, nil, fmt.Errorf("the arrays are nested more than %d deep", maxNesting)
		}
		var next []any
		for i, leaf := range leaves {
			items, ok := leaf.([]any)
			if !ok || len(items) != len(first) {
				return nil, nil, fmt.Errorf("the arrays are ragged: %v is %s, but %v is %s",
					elements.Index(i, shape), describe(leaf), elements.Index(0, shape), describe(first))
			}
			next = append(next, items...)
		}
		shape, leaves = append(shape, len(first)), next
	}
	return shape, leaves, nil
}

func putLeaf(to *elements.List, i int, leaf any, rounded bool) error {
	text, isString := leaf.(string)
	if to.Class == elements.String {
		to.Strings[i] = text
		if !isString {
			return errors.New(describe(leaf) + " is not a string")
		}
		return nil
	}
	floats := to.Class == elements.Float || to.Class == elements.Complex
	switch v := leaf.(type) {
	case json.Number:
		if x, err := v.Float64(); rounded && floats && err == nil {
			return to.PutFloat(i, x)
		}
		return to.PutText(i, string(v))
	case string, bool:
		return to.PutText(i, fmt.Sprint(v))
	case nil:
		if floats {
			return to.PutFloat(i, math.NaN()) // as pandas and JavaScript write it
		}
	}
	return errors.New(describe(leaf) + " is not a number")
}

func jsonMap(object map[string]any, declared graph.Type) (tensor.Value, error) {
	if declared.DType == tensor.String {
		return mapOf(object, declared.Elem.DType, func(key string) (string, error) { return key, nil })
	}
	return mapOf(object, declared.Elem.DType, func(key string) (int64, error) { return strconv.ParseInt(key, 10, 64) })
}

func mapOf[K int64 | string](object map[string]any, values tensor.DType, parse func(string) (K, error)) (tensor.Value, error) {
	switch values {
	case tensor.Int64:
		return entries[K, int64](object, parse)
	case tensor.Float64:
		return entries[K, float64](object, parse)
	case tensor.String:
		return entries[K, string](object, parse)
	}
	return entries[K, float32](object, parse)
}

func entries[K int64 | string, V int64 | float32 | float64 | string](object map[string]any, parse func(string) (K, error)) (tensor.Value, error) {
	m, slot := tensor.Map[K, V]{}, make([]V, 1)
	scalar, err := tensor.Of(slot)
	if err != nil {
		return nil, err
	}
	list, err := elements.Of(scalar)
	if err != nil {
		return nil, err
	}
	for _, text := range slices.Sorted(maps.Keys(object)) {
		key, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("the key %.40q is not an integer", text)
		}
		if err := putLeaf(list, 0, object[text], false); err != nil {
			return nil, fmt.Errorf("key %.40q: %w", text, err)
		}
		m[key] = slot[0]
	}
	return m, nil
}
