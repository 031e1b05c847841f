package tensor

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/strided"
)

// Clone returns a dense copy, on the host.
func (t *Tensor) Clone() (*Tensor, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	clone, err := New(t.DType(), t.dims()...)
	if err != nil {
		return nil, err
	}
	return clone, clone.CopyFrom(t)
}

// CopyFrom overwrites the elements with those of src, which has the same type and shape and does
// not overlap them. Either may be a view, or on a device.
func (t *Tensor) CopyFrom(src *Tensor) error {
	if err := errors.Join(t.check(), src.check()); err != nil {
		return err
	}
	if t.DType() != src.DType() || !slices.Equal(t.dims(), src.dims()) {
		return fmt.Errorf("tensor: cannot copy %v into %v", src, t)
	}
	if !t.h.Block.Acquire() {
		return ErrMoved
	}
	defer t.h.Block.Release()
	if !src.h.Block.Acquire() {
		return ErrMoved
	}
	defer src.h.Block.Release()
	if t.h.Block.OnDevice() || src.h.Block.OnDevice() {
		return t.copyAcross(src)
	}
	src.copyTo(t.h.Data, t.h.Strides)
	return nil
}

// Stack copies samples of one type and shape into a new batch, whose first axis counts them.
func Stack(samples ...*Tensor) (*Tensor, error) {
	if len(samples) == 0 {
		return nil, errors.New("tensor: there are no samples to stack")
	}
	if err := samples[0].check(); err != nil {
		return nil, err
	}
	batch, err := New(samples[0].DType(), append([]int{len(samples)}, samples[0].dims()...)...)
	if err != nil {
		return nil, err
	}
	if err := StackInto(batch, samples...); err != nil {
		return nil, err
	}
	return batch, nil
}

// StackInto is Stack for a dense batch that is reused. With dense samples it does not allocate.
func StackInto(batch *Tensor, samples ...*Tensor) error {
	if err := batch.checkReadable(); err != nil {
		return err
	}
	shape := batch.dims()
	if len(shape) == 0 || shape[0] != len(samples) {
		return fmt.Errorf("tensor: %v cannot hold %d samples", batch, len(samples))
	}
	for i, sample := range samples {
		if sample.DType() != batch.DType() || !slices.Equal(sample.dims(), shape[1:]) {
			return fmt.Errorf("tensor: sample %d is %v, but the batch is %v", i, sample, batch)
		}
		if err := sample.checkHost(); err != nil {
			return err
		}
	}
	bytes := dims.Count(shape[1:]) * batch.DType().Size()
	for i, sample := range samples {
		sample.copyTo(unsafe.Add(batch.h.Data, i*bytes), nil)
	}
	return nil
}

// copyTo writes the elements to memory with the given strides, or densely if they are nil.
func (t *Tensor) copyTo(dst unsafe.Pointer, strides []int) {
	count, size := dims.Count(t.dims()), t.DType().Size()
	if t.DType() == String {
		size = strided.String
	} else if strides == nil && t.h.Strides == nil {
		copy(unsafe.Slice((*byte)(dst), count*size), unsafe.Slice((*byte)(t.h.Data), count*size))
		return
	}
	if strides == nil {
		strides = dims.Strides(nil, t.dims(), nil)
	}
	var mover strided.Copy
	mover.Plan(nil, size, t.dims(), strides, t.strides())
	mover.Run(nil, dst, t.h.Data)
}
