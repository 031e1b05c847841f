package ir

import "github.com/ortgo/ortgo/tensor"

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
