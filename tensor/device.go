package tensor

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/header"
)

// Device names the accelerator that holds the elements, as in "cuda:0". It is empty if the host can read them.
func (t *Tensor) Device() string {
	if t == nil || !t.h.Block.OnDevice() {
		return ""
	}
	return t.h.Block.Space.Name()
}

// Close frees the memory of a tensor that is on a device or pinned, once no run is using it. The tensor
// and its views are then like moved ones, and slices of their elements must not be used. For any
// other tensor it does nothing.
func (t *Tensor) Close() error {
	if t == nil {
		return nil
	}
	return t.h.Block.Close()
}

func (t *Tensor) checkHost() error {
	if device := t.Device(); device != "" && t.check() == nil {
		return fmt.Errorf("tensor: the elements are on %s; Clone copies them to the host", device)
	}
	return t.check()
}

// copyAcross is CopyFrom where either side is on a device.
func (t *Tensor) copyAcross(src *Tensor) error {
	bytes := dims.Count(t.dims()) * t.DType().Size()
	switch {
	case bytes == 0:
		return nil
	case t.h.Block.OnDevice() && t.h.Strides != nil:
		return fmt.Errorf("tensor: cannot copy into a view on %s that is not dense", t.Device())
	case t.h.Block.OnDevice() && src.h.Strides == nil:
		return t.h.Block.Space.Copy(t.h.Data, src.h.Data, bytes)
	case t.h.Block.OnDevice():
		dense, err := src.Clone()
		if err != nil {
			return err
		}
		return t.copyAcross(dense)
	case t.h.Strides == nil && src.h.Strides == nil:
		return src.h.Block.Space.Copy(t.h.Data, src.h.Data, bytes)
	}
	fetched, err := src.fetch()
	if err == nil {
		fetched.copyTo(t.h.Data, t.h.Strides)
	}
	return err
}

// fetch copies all that a view on a device spans, and returns the same view of the copy.
func (t *Tensor) fetch() (*Tensor, error) {
	size := t.DType().Size()
	low, high := dims.Extent(t.dims(), t.strides())
	memory := aligned.Alloc((high - low) * size)
	view := &Tensor{h: header.Tensor{Data: unsafe.Add(memory, -low*size), Strides: t.h.Strides, Shape: t.h.Shape, DType: t.h.DType}}
	return view, t.h.Block.Space.Copy(memory, unsafe.Add(t.h.Data, low*size), (high-low)*size)
}
