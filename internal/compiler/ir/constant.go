package ir

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/base/packcache"
	"github.com/ortgo/ortgo/tensor"
)

// IsConst reports whether the value is given and constant.
func (v *Value) IsConst() bool { return v != nil && v.Const != nil }

// ConstDims returns the dimensions of a constant, or nil.
func (v *Value) ConstDims() []int {
	if !v.IsConst() {
		return nil
	}
	return v.Const.Shape().Dims()
}

// ConstData returns the elements of a constant of type T, or nil for any other value.
func ConstData[T tensor.Element](v *Value) []T {
	if !v.IsConst() {
		return nil
	}
	data, _ := tensor.Data[T](v.Const) // nil for another type
	return data
}

// ConstInts returns a copy of the elements of a constant.
func (v *Value) ConstInts() ([]int, bool) {
	if !v.IsConst() {
		return nil, false
	}
	return OperandOf(v.Const).Ints([]int{}), true
}

// Scalar returns the only element of a constant. Its rank may still be above 0, which matters in a broadcast.
func (v *Value) Scalar() (float64, bool) {
	if !v.IsConst() || v.Const.Shape().Len() != 1 {
		return 0, false
	}
	return OperandOf(v.Const).Float(0), true
}

// Memoize returns what derive makes of a constant, and makes it only once for each key.
func Memoize[K comparable, T any](v *Value, key K, derive func() T) T {
	derived, _ := Pack(v, key, 0, derive) // only bytes can be refused
	return derived
}

// Pack is Memoize for packed weights, whose bytes first count against the load's limit.
// Layers that share weights then share the packed memory too. With a cache so do processes, and the result is read-only.
// So the key must hold all that the result depends on besides v, with any other constant as its *Value.
func Pack[K comparable, T any](v *Value, key K, bytes int64, pack func() T) (T, error) {
	packed, ok := v.derived[key].(T)
	if ok {
		return packed, nil
	}
	if err := v.ReservePacked(bytes); err != nil {
		return packed, err
	}
	if v.derived == nil {
		v.derived = map[any]any{}
	}
	if v.Cache != nil && bytes >= packcache.Smallest {
		type reading struct {
			weights *Value
			how     K
		}
		packed, _ = packcache.Load(v.Cache, reading{v, key}, pack)
	} else {
		packed = pack()
	}
	v.derived[key] = packed
	return packed, nil
}

// Contents makes a constant a packcache.Source.
func (v *Value) Contents() (data []byte, description string) {
	data, _ = v.Const.Bytes() // strings are never packed
	return data, fmt.Sprint(v.DType(), v.ConstDims())
}

// ReservePacked counts bytes that are about to be derived from a constant against the load's limit.
func (v *Value) ReservePacked(bytes int64) error {
	if v.Budget == nil || bytes == 0 {
		return nil
	}
	return v.Budget.Take(bytes)
}

// ShareConst returns the constant as a value for another graph. The two share what Memoize and Pack derive.
func (v *Value) ShareConst() *Value {
	if v.derived == nil {
		v.derived = map[any]any{}
	}
	shared := NewConst(v.Name, v.Const)
	shared.derived, v.Owned = v.derived, false
	return shared
}
