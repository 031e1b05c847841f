package models

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

func (d *decoder) sparseTensor(message []byte) (namedTensor, error) {
	var values, indices namedTensor
	var sizes []int64
	s := scan(message)
	for s.Next() {
		switch s.Number {
		case 1:
			values = nested(&s, d.tensor)
		case 2:
			indices = nested(&s, d.tensor)
		case 3:
			sizes = s.AppendInt64s(sizes)
		}
	}
	if s.Err == nil {
		values.Tensor, s.Err = d.densify(values.Tensor, indices.Tensor, sizes)
	}
	if s.Err != nil {
		return values, fmt.Errorf("sparse tensor %.200q: %w", values.name, s.Err)
	}
	return values, nil
}

func (d *decoder) densify(values, indices *tensor.Tensor, sizes []int64) (*tensor.Tensor, error) {
	shape, count, err := d.shape(sizes)
	if err != nil {
		return nil, err
	}
	if values == nil {
		return nil, errors.New("it has no values")
	}
	size := values.DType().Size()
	if err := d.budget.Take(limit.Product(count, size)); err != nil {
		return nil, fmt.Errorf("making it dense, with the shape %v: %w", shape, err)
	}
	positions, err := sparsePositions(indices, values.Shape().Len(), shape, count)
	if err != nil {
		return nil, err
	}
	dense, err := tensor.New(values.DType(), shape...)
	if err != nil {
		return nil, err
	}
	from, fromErr := elements.Of(values)
	to, toErr := elements.Of(dense)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	for i, position := range positions {
		if to.Class == elements.String {
			to.Strings[position] = from.Strings[i]
		} else {
			copy(to.Bytes[position*size:], from.Bytes[i*size:][:size])
		}
	}
	return dense, nil
}

// sparsePositions turns n indices, which are either positions or rows of coordinates, into positions.
func sparsePositions(indices *tensor.Tensor, n int, shape []int, count int) ([]int, error) {
	switch got := indices.Shape().Dims(); {
	case n == 0:
		return nil, nil
	case indices == nil:
		return nil, errors.New("it has no indices")
	case elements.ClassOf(indices.DType()) != elements.Signed:
		return nil, fmt.Errorf("its indices are %v, not signed integers", indices.DType())
	case slices.Equal(got, []int{n}):
		shape = []int{count}
	case !slices.Equal(got, []int{n, len(shape)}):
		return nil, fmt.Errorf("its indices have shape %v, but %d values need [%d] or [%d %d]", got, n, n, n, len(shape))
	}
	list, err := elements.Of(indices)
	if err != nil {
		return nil, err
	}
	positions := make([]int, n)
	for i := range positions {
		for axis, size := range shape {
			index := list.Int(i*len(shape) + axis)
			if index < 0 || index >= int64(size) {
				return nil, fmt.Errorf("index %d is out of range for size %d", index, size)
			}
			positions[i] = positions[i]*size + int(index)
		}
	}
	return positions, nil
}
