package elements

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/tensor"
)

// Columns returns a map's keys in rising order, and its values in the same order.
func Columns(v tensor.Value) (keys, values *tensor.Tensor, err error) {
	switch m := v.(type) {
	case tensor.Map[int64, int64]:
		return columns(m)
	case tensor.Map[int64, float32]:
		return columns(m)
	case tensor.Map[int64, float64]:
		return columns(m)
	case tensor.Map[int64, string]:
		return columns(m)
	case tensor.Map[string, int64]:
		return columns(m)
	case tensor.Map[string, float32]:
		return columns(m)
	case tensor.Map[string, float64]:
		return columns(m)
	case tensor.Map[string, string]:
		return columns(m)
	}
	return nil, nil, fmt.Errorf("a %T is not a map", v)
}

func columns[K int64 | string, V int64 | float32 | float64 | string](m tensor.Map[K, V]) (*tensor.Tensor, *tensor.Tensor, error) {
	keys, values := slices.Sorted(maps.Keys(m)), make([]V, len(m))
	for i, key := range keys {
		values[i] = m[key]
	}
	keyColumn, keyErr := tensor.Of(keys, len(m))
	valueColumn, valueErr := tensor.Of(values, len(m))
	return keyColumn, valueColumn, errors.Join(keyErr, valueErr)
}
