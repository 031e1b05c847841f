package fuzz

import (
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

func isFloat(dtype tensor.DType) bool {
	return slices.Contains([]tensor.DType{tensor.Float32, tensor.Float64, tensor.Float16, tensor.BFloat16}, dtype)
}

// set stores whichever of the two numbers suits the type of a dense tensor.
func set(t *tensor.Tensor, index int, whole int64, fraction float64) {
	p := unsafe.Add(tensor.Header(t).Data, index*t.DType().Size())
	switch t.DType() {
	case tensor.Float32, tensor.Complex64:
		*(*float32)(p) = float32(fraction)
	case tensor.Float64, tensor.Complex128:
		*(*float64)(p) = fraction
	case tensor.Float16:
		*(*tensor.F16)(p) = tensor.NewF16(float32(fraction))
	case tensor.BFloat16:
		*(*tensor.BF16)(p) = tensor.NewBF16(float32(fraction))
	case tensor.String:
		*(*string)(p) = words[uint64(whole)%uint64(len(words))]
	case tensor.Int64, tensor.Uint64:
		*(*int64)(p) = whole
	case tensor.Int32, tensor.Uint32:
		*(*int32)(p) = int32(whole)
	case tensor.Int16, tensor.Uint16:
		*(*int16)(p) = int16(whole)
	case tensor.Bool, tensor.Int2, tensor.Uint2:
		*(*int8)(p) = int8(whole & 1)
	case tensor.Int4, tensor.Uint4, tensor.Float4E2M1, tensor.Float6E2M3, tensor.Float6E3M2:
		*(*int8)(p) = int8(whole & 7)
	default:
		*(*int8)(p) = int8(whole)
	}
}

var words = []string{"a", "b a", "", "\xff(", "1e999", "-7"}

// filled returns a tensor whose integers are valid as indices and whose floats are valid as scales.
func filled(dtype tensor.DType, shape []int) *tensor.Tensor {
	t := mt.Must(tensor.New(dtype, shape...))
	for i := range t.Shape().Len() {
		set(t, i, int64(i%2), float64(i*5%7+1)/8)
	}
	return t
}

// mostElements keeps each trial quick.
func mostElements() int {
	if *large {
		return 1 << 20
	}
	return 1 << 16
}

// remade returns a tensor that repeats the elements of another, or that one if the shape is impossible or large.
func remade(from *tensor.Tensor, dtype tensor.DType, shape []int) *tensor.Tensor {
	if s, err := tensor.NewShape(shape...); err != nil || s.Len() > mostElements() {
		return from
	}
	old := ir.OperandOf(from)
	count := old.Count()
	if count == 0 {
		return filled(dtype, shape)
	}
	t := mt.Must(tensor.New(dtype, shape...))
	for i := range t.Shape().Len() {
		set(t, i, old.Int64(i%count), old.Float(i%count))
	}
	return t
}

// viewed returns a view with the same shape as a tensor. A broadcast one may be as large as it likes.
func viewed(t *tensor.Tensor, axis, kind int) *tensor.Tensor {
	shape := t.Shape().Dims()
	other := slices.Clone(shape)
	var view *tensor.Tensor
	var err error
	switch kind {
	case 0:
		order := make([]int, len(shape))
		for i := range order {
			order[i] = i
		}
		last := len(shape) - 1
		order[axis], order[last], other[axis], other[last] = last, axis, shape[last], shape[axis]
		view, err = remade(t, t.DType(), other).Permute(order...)
	case 1:
		other[axis] *= 2
		view, err = remade(t, t.DType(), other).Slice(axis, 1, other[axis], 2)
	default:
		other[axis], shape[axis] = 1, []int{shape[axis], hugeSizes[0], hugeSizes[1]}[kind-2]
		view, err = remade(t, t.DType(), other).Broadcast(shape...)
	}
	if err != nil {
		return t
	}
	return view
}

const kindsOfView = 5
