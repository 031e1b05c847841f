// Package gorgoniacu passes gorgonia.org/cu's device memory into and out of models, with no copy.
// Like that package, it needs cgo and the headers of CUDA 12.
//
// # Contexts
//
// Models run in a GPU's primary context. CUDA gives each context an address space of its own, and no
// way to open one to another on the same GPU. So memory and streams must come from PrimaryContext, or
// be made while the context from cu.Device.RetainPrimaryCtx is current. Those of cu.NewContext and
// cu.Device.MakeContext are refused. A run leaves the calling thread's context as it found it.
//
// # Streams
//
// A run starts after the work that is queued on cu.NoStream, and so after that of all streams but
// the cu.NonBlocking ones. To wait for one of those instead, use WithWaitFor. A run has finished when
// it returns, so any stream may then read its outputs and overwrite its inputs.
package gorgoniacu

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/tensor"
)

var (
	contextsMu sync.Mutex
	contexts   = map[cu.Device]*cu.Ctx{}
)

// PrimaryContext takes the place of cu.NewContext. It returns the same Ctx to all callers, and that
// lasts as long as the process. Do not close it: Close would try to destroy the context that models run in.
func PrimaryContext(device cu.Device) (*cu.Ctx, error) {
	contextsMu.Lock()
	defer contextsMu.Unlock()
	if contexts[device] != nil {
		return contexts[device], nil
	}
	primary, err := device.RetainPrimaryCtx()
	if err != nil {
		return nil, fmt.Errorf("gorgoniacu: GPU %d cannot start: %w", int(device), err)
	}
	ctx, started := cu.CtxFromCUContext(device, primary, cu.SchedAuto), make(chan error)
	go func() { _ = ctx.Run(started) }() // it sends its error
	if err := <-started; err != nil {
		ctx.CUContext = cu.CUContext{} // or its finalizer would destroy that
		return nil, fmt.Errorf("gorgoniacu: GPU %d cannot start: %w", int(device), err)
	}
	contexts[device] = ctx
	return ctx, nil
}

// Wrap returns a tensor for row-major elements at a pointer, to bind to an input or an output.
// Close the tensor before freeing the memory, which stays the caller's.
func Wrap(device cu.Device, pointer cu.DevicePtr, dtype tensor.DType, dimensions ...int) (*tensor.Tensor, error) {
	t, err := cuda.Wrap(int(device), pointer.Uintptr(), dtype, dimensions...)
	if errors.Is(err, cuda.ErrContext) {
		return nil, fmt.Errorf("gorgoniacu: %v: %w; use gorgoniacu.PrimaryContext in place of cu.NewContext", pointer, cuda.ErrContext)
	}
	return t, err
}

// DevicePtr returns the address of a dense tensor on a GPU, such as one from cuda.NewTensor. The memory
// stays the tensor's, and must be used in the primary context.
func DevicePtr(t *tensor.Tensor) (cu.DevicePtr, error) {
	pointer, err := cuda.Pointer(t)
	return cu.DevicePtr(pointer), err
}

// WithWaitFor is cuda.WithWaitFor for a cu.Stream.
func WithWaitFor(stream cu.Stream) cuda.Option {
	return cuda.WithWaitFor(uintptr(unsafe.Pointer(stream.C())))
}
