package tensor

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/header"
)

// Permute returns a view whose axis i is the tensor's axis order[i].
func (t *Tensor) Permute(order ...int) (*Tensor, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	if len(order) != len(t.dims()) || !dims.IsPermutation(order) {
		return nil, fmt.Errorf("tensor: %v is not a permutation of the axes of %v", order, t)
	}
	return t.view(dims.Permute(nil, t.dims(), order), dims.Permute(nil, t.strides(), order), 0), nil
}

// Slice returns a view of the indices start, start+step, ... below end along one axis.
func (t *Tensor) Slice(axis, start, end, step int) (*Tensor, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	shape, strides := t.Shape().Dims(), t.strides()
	if axis < 0 || axis >= len(shape) || start < 0 || end < start || end > shape[axis] || step < 1 {
		return nil, fmt.Errorf("tensor: cannot take %d:%d:%d along axis %d of %v", start, end, step, axis, t)
	}
	step = min(step, max(end-start, 1))
	offset := start * strides[axis]
	shape[axis], strides[axis] = (end-start+step-1)/step, strides[axis]*step
	return t.view(shape, strides, offset), nil
}

// Broadcast returns a view that repeats the tensor to fill a shape, by NumPy's rules.
func (t *Tensor) Broadcast(dimensions ...int) (*Tensor, error) {
	if err := t.checkShape(dimensions); err != nil {
		return nil, err
	}
	if !dims.BroadcastsTo(t.dims(), dimensions) {
		return nil, fmt.Errorf("tensor: %v does not broadcast to %v", t, dimensions)
	}
	return t.view(dimensions, dims.BroadcastStrides(nil, t.dims(), t.strides(), len(dimensions)), 0), nil
}

// Reshape returns a view with the same elements in another shape. It fails if that would need a
// copy, which is never so for a dense tensor.
func (t *Tensor) Reshape(dimensions ...int) (*Tensor, error) {
	if err := t.checkShape(dimensions); err != nil {
		return nil, err
	}
	if dims.Count(dimensions) != dims.Count(t.dims()) {
		return nil, fmt.Errorf("tensor: cannot reshape %v to %v", t, dimensions)
	}
	strides, ok := dims.Restride(nil, t.dims(), t.strides(), dimensions)
	if !ok {
		return nil, errNotDense
	}
	return t.view(dimensions, strides, 0), nil
}

func (t *Tensor) checkShape(dimensions []int) error {
	if _, err := dims.Check(dimensions); err != nil {
		return fmt.Errorf("tensor: %w", err)
	}
	return t.check()
}

// strides returns a slice that the caller may change.
func (t *Tensor) strides() []int {
	if t.h.Strides == nil {
		return dims.Strides(nil, t.dims(), nil)
	}
	return append([]int(nil), t.h.Strides...)
}

func (t *Tensor) view(shape, strides []int, offset int) *Tensor {
	v := &Tensor{h: header.Tensor{Data: t.h.Data, Block: t.h.Block, DType: t.h.DType}}
	v.h.Shape.Set(shape)
	if dims.Count(shape) > 0 {
		v.h.Data = unsafe.Add(v.h.Data, offset*t.DType().Size())
	}
	if !dims.Packed(shape, strides, nil) {
		v.h.Strides = strides
	}
	return v
}
