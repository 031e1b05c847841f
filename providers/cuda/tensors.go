package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/tensor"
)

// NewTensor returns zeros on a GPU. Bound to a Runner's input or output, the tensor spares the run a
// copy across the bus. CopyFrom fills it, Clone brings it to the host, and only Close frees it.
func NewTensor(device int, dtype tensor.DType, dimensions ...int) (*tensor.Tensor, error) {
	return build(device, dtype, dimensions, func(x *gpu.Context, bytes int) (*header.Block, error) {
		block, err := x.Alloc(bytes)
		if err != nil {
			return nil, err
		}
		if err := x.Zero(block.Base, bytes); err != nil {
			return nil, errors.Join(err, block.Close())
		}
		return block, nil
	})
}

// Upload returns a dense copy on a GPU, which is otherwise like the result of NewTensor.
func Upload(device int, src *tensor.Tensor) (*tensor.Tensor, error) {
	if src.DType() == tensor.Undefined {
		return nil, tensor.ErrMoved
	}
	t, err := build(device, src.DType(), tensor.Header(src).Shape.Dims(), (*gpu.Context).Alloc)
	if err != nil {
		return nil, err
	}
	if err := t.CopyFrom(src); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// NewPinned returns zeros in host memory that any GPU reads and writes directly, where Go's memory takes
// one more copy. Refill it between runs through tensor.Data. Pinning is slow, so keep the tensor. Only
// Close frees it, after which its slices must not be used. The device is the one that is started for this.
func NewPinned(device int, dtype tensor.DType, dimensions ...int) (*tensor.Tensor, error) {
	return build(device, dtype, dimensions, func(x *gpu.Context, bytes int) (*header.Block, error) {
		block, err := x.AllocPinned(bytes)
		if err == nil {
			clear(unsafe.Slice((*byte)(block.Base), bytes))
		}
		return block, err
	})
}

// Wrap returns a tensor for row-major elements that other code keeps on a GPU, without copying them.
// They must lie in one allocation, made in the GPU's primary context, which is the one that the CUDA
// runtime uses, or taken from a memory pool. The memory must outlive the tensor, and Close does not free it.
//
// While the tensor is open, runs on that GPU start after the work that is queued on the default stream;
// see WithWaitFor. A run has finished with the memory when it returns.
func Wrap(device int, pointer uintptr, dtype tensor.DType, dimensions ...int) (*tensor.Tensor, error) {
	return build(device, dtype, dimensions, func(x *gpu.Context, bytes int) (block *header.Block, err error) {
		if pointer%uintptr(dtype.Size()) != 0 {
			err = fmt.Errorf("the address is not a multiple of %d", dtype.Size())
		} else {
			block, err = x.Wrap(pointer, bytes)
		}
		if err != nil {
			return nil, fmt.Errorf("%#x cannot hold %v%v on %s: %w", pointer, dtype, dimensions, x.Name(), err)
		}
		return block, nil
	})
}

// Pointer returns the address, in the primary context, of a dense tensor on a GPU. It is valid for as
// long as the tensor is, and meanwhile runs are ordered as for Wrap.
func Pointer(t *tensor.Tensor) (uintptr, error) {
	if t.DType() == tensor.Undefined || !tensor.Header(t).Block.Acquire() {
		return 0, tensor.ErrMoved
	}
	h := tensor.Header(t)
	defer h.Block.Release()
	if !h.Block.OnDevice() {
		return 0, fmt.Errorf("cuda: %v is on the host; Upload copies it to a GPU", t)
	}
	x, ours := h.Block.Space.(*gpu.Context)
	switch {
	case !ours:
		return 0, fmt.Errorf("cuda: %v is on %s", t, t.Device())
	case !t.IsDense():
		return 0, fmt.Errorf("cuda: this view of %v is not in row-major order; Upload makes a copy that is", t)
	case h.Block.Free != nil:
		x.Share(h.Block)
	}
	return uintptr(h.Data), nil
}

func build(device int, dtype tensor.DType, dimensions []int, memory func(*gpu.Context, int) (*header.Block, error)) (*tensor.Tensor, error) {
	if dtype == tensor.String || dtype.Size() == 0 {
		return nil, fmt.Errorf("cuda: a GPU cannot hold %v", dtype)
	}
	count, err := dims.Check(dimensions)
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	x, err := gpu.Open(device)
	if err != nil {
		return nil, err
	}
	block, err := memory(x, count*dtype.Size())
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	t := new(tensor.Tensor)
	h := tensor.Header(t)
	h.Data, h.Block, h.DType = block.Base, block, int32(dtype)
	h.Shape.Set(dimensions)
	return t, nil
}
