package inputs

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

// present is the type of an optional's value, or else t.
func present(t graph.Type) graph.Type {
	if t.Kind == graph.OptionalKind && t.Elem != nil {
		return *t.Elem
	}
	return t
}

// adapt gives a tensor the declared element type and rank, where that loses nothing but a float's last digits.
func adapt(value tensor.Value, declared graph.Type) (tensor.Value, error) {
	t, ok := value.(*tensor.Tensor)
	switch {
	case !ok:
		return value, nil
	case declared.Kind == graph.OptionalKind && declared.Elem != nil:
		value, err := adapt(t, *declared.Elem)
		return tensor.Optional{Value: value}, err
	case declared.Kind != graph.TensorKind:
		return nil, fmt.Errorf("the file holds %v, but the model takes %v: use JSON or .pb", t, declared)
	}
	have := t.Shape().Dims()
	shape, ok := fitted(have, declared)
	if !ok {
		hint := ""
		if last := len(have) - 1; last > 0 {
			if _, ok := fitted(slices.Insert(slices.Clone(have[:last]), max(last-2, 0), have[last]), declared); ok {
				hint = ": its axes seem to be in another order"
			}
		}
		return nil, fmt.Errorf("the file holds %v, but the model takes %v%s", t, declared, hint)
	}
	t, err := convert(t, declared.DType)
	if err != nil {
		return nil, err
	}
	return t.Reshape(shape...)
}

func fits(shape []int, declared graph.Type) bool {
	return !declared.Ranked || slices.EqualFunc(shape, declared.Dims, func(size int, dim graph.Dim) bool {
		return dim.Size == graph.Dynamic || dim.Size == size
	})
}

// fitted adds or drops leading axes of size 1, such as the batch, or else adds one that the model fixes at 1.
func fitted(shape []int, declared graph.Type) ([]int, bool) {
	if !declared.Ranked {
		return shape, true
	}
	rank := len(declared.Dims)
	for len(shape) > rank && shape[0] == 1 {
		shape = shape[1:]
	}
	padded := func(shape []int) []int { return append(slices.Repeat([]int{1}, max(rank-len(shape), 0)), shape...) }
	candidates := [][]int{padded(shape)}
	for back := 0; back <= len(shape) && len(shape) < rank; back++ {
		if declared.Dims[rank-1-back].Size == 1 {
			candidates = append(candidates, padded(slices.Insert(slices.Clone(shape), len(shape)-back, 1)))
		}
	}
	for _, candidate := range candidates {
		if fits(candidate, declared) {
			return candidate, true
		}
	}
	return nil, false
}

func isFloat(dtype tensor.DType) bool {
	return dtype != tensor.Undefined && elements.ClassOf(dtype) == elements.Float
}

func convert(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if dtype == t.DType() || dtype == tensor.Undefined {
		return t, nil
	}
	have, want := elements.ClassOf(t.DType()), elements.ClassOf(dtype)
	if have == elements.String || want == elements.String || (have == elements.Complex) != (want == elements.Complex) {
		return nil, fmt.Errorf("the file holds %v, but the model takes %v", t.DType(), dtype)
	}
	from, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	return build(dtype, t.Shape().Dims(), func(to *elements.List, i int) error { return to.PutFrom(i, from) })
}

// newTensor is tensor.New, which knows the process's limit but not what it holds already.
func newTensor(dtype tensor.DType, shape ...int) (*tensor.Tensor, error) {
	if err := disk.Reserve(limit.Product(append(slices.Clone(shape), dtype.Size())...)); err != nil {
		return nil, err
	}
	return tensor.New(dtype, shape...)
}

// build makes a tensor with a function that stores each element, and names the first that fails.
func build(dtype tensor.DType, shape []int, put func(to *elements.List, i int) error) (*tensor.Tensor, error) {
	t, err := newTensor(dtype, shape...)
	if err != nil {
		return nil, err
	}
	list, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	for i := range list.Len {
		if err := put(list, i); err != nil {
			return nil, fmt.Errorf("element %v: %w", elements.Index(i/(list.Len/t.Shape().Len()), shape), err)
		}
	}
	return t, nil
}
