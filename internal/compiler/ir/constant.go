package ir

import (
	"github.com/ortgo/ortgo/internal/base/limit"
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

// Form returns what derive makes of a constant, such as its packed weights, and makes it only once for
// each key. Layers that share weights then share the memory too.
func Form[K comparable, T any](v *Value, key K, derive func() T) T {
	if v.forms == nil {
		v.forms = map[any]any{}
	}
	form, ok := v.forms[key].(T)
	if !ok {
		form = derive()
		v.forms[key] = form
	}
	return form
}

// ReservePacked asks leave to derive so many bytes from a constant, as by packing it. It raises a limit.Refusal.
func (v *Value) ReservePacked(bytes int64) {
	if v.Budget != nil {
		limit.Must(v.Budget.Take(bytes))
	}
}

// Twin returns the constant as a value for another graph, with the same forms.
func (v *Value) Twin() *Value {
	if v.forms == nil {
		v.forms = map[any]any{}
	}
	twin := NewConst(v.Name, v.Const)
	twin.forms = v.forms
	return twin
}
