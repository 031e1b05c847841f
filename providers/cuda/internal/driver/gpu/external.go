package gpu

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
)

// ErrContext is behind the error for memory that belongs to another context than the primary one.
var ErrContext = errors.New("the memory belongs to a context other than the GPU's primary one")

// Share notes that other code knows a block's address, so that runs wait for its stream until the block is freed.
func (x *Context) Share(block *header.Block) {
	if _, known := x.shared.LoadOrStore(block, nil); !known {
		x.external.Add(1)
	}
}

func (x *Context) unshare(block *header.Block) {
	if _, known := x.shared.LoadAndDelete(block); known {
		x.external.Add(-1)
	}
}

// Wrap returns a block for other code's memory, which closing it does not free. It asks the driver
// first, since a kernel that faults ruins the context for the whole process.
func (x *Context) Wrap(address uintptr, bytes int) (*header.Block, error) {
	block := &header.Block{Space: x}
	if bytes == 0 {
		return block, nil
	}
	err := x.WithCurrent(func(c *driver.Caller) error {
		if err := x.reaches(c, address, uintptr(bytes)); err != nil {
			return err
		}
		allocation, err := c.Get(driver.PointerGetAttribute, driver.PointerBufferID, address)
		block.Allocation = int64(allocation)
		return err
	})
	if err != nil {
		return nil, err
	}
	block.Base = native.Pointer(uint64(address))
	block.Free = func() error { x.unshare(block); return nil }
	x.Share(block)
	return block, nil
}

func (x *Context) reaches(c *driver.Caller, address, bytes uintptr) (err error) {
	attribute := func(which uintptr) (value uintptr) {
		if err == nil {
			value, err = c.Get(driver.PointerGetAttribute, which, address)
		}
		return value
	}
	kind := attribute(driver.PointerMemoryType)
	if driver.HasStatus(err, driver.StatusInvalidValue) {
		return errors.New("the driver knows no memory at this address")
	} else if err == nil && kind != driver.MemoryTypeDevice {
		return errors.New("the memory is the host's; tensor.FromPointer wraps that")
	}
	ordinal, context := attribute(driver.PointerDeviceOrdinal), attribute(driver.PointerContext)
	left := attribute(driver.PointerRangeStart) + attribute(driver.PointerRangeSize) - address
	switch {
	case err != nil:
		return err
	case int(ordinal) != x.Ordinal:
		return fmt.Errorf("the memory is on GPU %d", ordinal)
	// Memory from a pool or from cuMemMap has no context, and is the whole device's.
	case context != 0 && context != x.handle:
		return fmt.Errorf("%w; allocate it while the one from cuDevicePrimaryCtxRetain is current", ErrContext)
	case bytes > left:
		return fmt.Errorf("%d bytes are needed, but the allocation ends after %d", bytes, left)
	}
	return nil
}
