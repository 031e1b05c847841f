package onnxgo

import (
	"errors"
	"fmt"
	"slices"

	gorgonia "gorgonia.org/tensor"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

// kind is as much of an input's type as a session depends on. The declared sizes cannot be trusted,
// because the decoder leaves the symbolic ones out.
type kind struct {
	dtype tensor.DType
	rank  int
}

func (k kind) open() graph.Type {
	return graph.TensorType(k.dtype, slices.Repeat([]int{graph.Dynamic}, k.rank)...)
}

// elementType converts tensors of a type that both sides have.
type elementType struct {
	ours   tensor.DType
	theirs gorgonia.Dtype
	from   func(*gorgonia.Dense) (*tensor.Tensor, error)
	data   func(tensor.Value) (any, error)
}

func typeOf[T tensor.Element](theirs gorgonia.Dtype) elementType {
	return elementType{tensor.DTypeOf[T](), theirs, fromDense[T], func(v tensor.Value) (any, error) { return tensor.Data[T](v) }}
}

var elementTypes = []elementType{
	typeOf[float32](gorgonia.Float32), typeOf[float64](gorgonia.Float64),
	typeOf[int8](gorgonia.Int8), typeOf[int16](gorgonia.Int16), typeOf[int32](gorgonia.Int32), typeOf[int64](gorgonia.Int64),
	typeOf[uint8](gorgonia.Uint8), typeOf[uint16](gorgonia.Uint16), typeOf[uint32](gorgonia.Uint32), typeOf[uint64](gorgonia.Uint64),
	typeOf[complex64](gorgonia.Complex64), typeOf[complex128](gorgonia.Complex128),
	typeOf[bool](gorgonia.Bool), typeOf[string](gorgonia.String),
}

// asDeclared is fromGorgonia for an input. Sizes and indices often come as another type than the model's,
// such as Go's int, so whole numbers are converted.
func asDeclared(t gorgonia.Tensor, declared gorgonia.Dtype) (*tensor.Tensor, error) {
	dense, _ := t.(*gorgonia.Dense)
	switch {
	case dense == nil || declared.Type == nil || dense.Dtype() == declared || !dense.IsNativelyAccessible():
		return fromGorgonia(t)
	case declared == gorgonia.Int64:
		return asIntegers[int64](dense)
	case declared == gorgonia.Int32:
		return asIntegers[int32](dense)
	}
	return nil, fmt.Errorf("it is %v, and the model takes %v", dense.Dtype(), declared)
}

func asIntegers[To int32 | int64](t *gorgonia.Dense) (*tensor.Tensor, error) {
	switch t.Dtype() {
	case gorgonia.Int:
		return convert[int, To](t)
	case gorgonia.Int32:
		return convert[int32, To](t)
	case gorgonia.Int64:
		return convert[int64, To](t)
	case gorgonia.Float32:
		return convert[float32, To](t)
	case gorgonia.Float64:
		return convert[float64, To](t)
	}
	return nil, fmt.Errorf("it is %v, and the model takes %T", t.Dtype(), To(0))
}

func convert[From int | int32 | int64 | float32 | float64, To int32 | int64](t *gorgonia.Dense) (*tensor.Tensor, error) {
	from, err := elements[From](t)
	if err != nil {
		return nil, err
	}
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = To(x)
		if From(to[i]) != x {
			return nil, fmt.Errorf("element %d is the %T %v, and the model takes %T", i, x, x, to[i])
		}
	}
	return tensor.Of(to, t.Shape()...)
}

// fromGorgonia shares the elements if they are in row-major order, and copies them if not.
func fromGorgonia(t gorgonia.Tensor) (*tensor.Tensor, error) {
	dense, ok := t.(*gorgonia.Dense)
	switch {
	case t == nil || ok && dense == nil:
		return nil, errors.New("it has no tensor")
	case !ok:
		return nil, fmt.Errorf("it is a %T, and must be a *tensor.Dense", t)
	case !dense.IsNativelyAccessible():
		return nil, errors.New("it is not in the host's memory")
	}
	for _, element := range elementTypes {
		if element.theirs == dense.Dtype() {
			return element.from(dense)
		}
	}
	return nil, fmt.Errorf("ONNX has no element type %v", dense.Dtype())
}

func fromDense[T tensor.Element](t *gorgonia.Dense) (*tensor.Tensor, error) {
	data, err := elements[T](t)
	if err != nil {
		return nil, err
	}
	return tensor.Of(data, t.Shape()...)
}

// elements returns them in row-major order.
func elements[T any](t *gorgonia.Dense) ([]T, error) {
	shape := []int(t.Shape())
	if slices.Contains(shape, 0) {
		return []T{}, nil
	}
	data, ok := t.Data().([]T)
	if !ok { // gorgonia hands a lone element over as it is
		element, _ := t.Data().(T)
		return []T{element}, nil
	}
	size, strides, rowMajor := 1, t.Strides(), len(t.Strides()) == len(shape)
	for axis, n := range slices.Backward(shape) {
		rowMajor = rowMajor && (n == 1 || strides[axis] == size)
		size *= n
	}
	// gorgonia does not keep the strides of a vector right when it transposes one.
	if rowMajor && len(data) >= size || len(data) == size && slices.Contains(shape, size) {
		return data[:size], nil
	}
	if !within(len(data), shape, strides) {
		return nil, fmt.Errorf("the strides %v do not fit the shape %v and %d elements", strides, shape, len(data))
	}
	return gather(make([]T, 0, size), data, shape, strides), nil
}

func within(length int, shape, strides []int) bool {
	if len(shape) == 0 || len(strides) != len(shape) || slices.Min(strides) < 0 {
		return false
	}
	last := 0
	for axis, n := range shape {
		last += (n - 1) * strides[axis]
	}
	return last < length
}

// gather appends the elements of a view, in row-major order.
func gather[T any](to, from []T, shape, strides []int) []T {
	for i := range shape[0] {
		if len(shape) == 1 {
			to = append(to, from[i*strides[0]])
		} else {
			to = gather(to, from[i*strides[0]:], shape[1:], strides[1:])
		}
	}
	return to
}

// toGorgonia wraps the elements of an output.
func toGorgonia(v tensor.Value) (gorgonia.Tensor, error) {
	t, ok := v.(*tensor.Tensor)
	if !ok {
		return nil, fmt.Errorf("it is a %T, and onnx-go has only tensors", v)
	}
	for _, element := range elementTypes {
		if element.ours == t.DType() {
			data, err := element.data(t)
			if err != nil {
				return nil, err
			}
			return gorgonia.New(gorgonia.WithShape(t.Shape().Dims()...), gorgonia.WithBacking(data)), nil
		}
	}
	return nil, fmt.Errorf("gorgonia has no element type %v", t.DType())
}
