// Package gpu holds what kernels run on: the devices, their memory, and the queues of work.
package gpu

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
)

// Properties describes a device.
type Properties struct {
	Ordinal int
	Model   string
	// Arch is the compute capability, as in 80 for 8.0.
	Arch            int
	Multiprocessors int
	// SharedBytes is the most shared memory that a block can ask for.
	SharedBytes int
	MemoryBytes uint64
	device      uintptr
}

// oldestArch is the lowest compute capability that there is PTX for.
const oldestArch = 50

// Count returns the number of devices.
func Count() (int, error) {
	if _, err := driver.Load(); err != nil {
		return 0, err
	}
	count, err := new(driver.Caller).Get(driver.DeviceGetCount)
	return int(count), err
}

// Describe does not start the device.
func Describe(ordinal int) (p Properties, err error) {
	count, err := Count()
	if err != nil {
		return p, err
	}
	if ordinal < 0 || ordinal >= count {
		return p, fmt.Errorf("%w: there is no GPU %d, since the driver finds %d", driver.ErrUnavailable, ordinal, count)
	}
	c := new(driver.Caller)
	get := func(f *native.Function, args ...uintptr) uintptr {
		value, failure := c.Get(f, args...)
		err = errors.Join(err, failure)
		return value
	}
	device, name := get(driver.DeviceGet, uintptr(ordinal)), new([256]byte)
	attribute := func(which uintptr) int { return int(get(driver.DeviceGetAttribute, which, device)) }
	err = errors.Join(err, c.Do(driver.DeviceGetName, native.Address(name), uintptr(len(name)-1), device))
	p = Properties{
		Ordinal: ordinal, Model: native.String(unsafe.Pointer(name)), device: device,
		Arch:            10*attribute(driver.AttributeMajor) + attribute(driver.AttributeMinor),
		Multiprocessors: attribute(driver.AttributeMultiprocessors),
		SharedBytes:     max(attribute(driver.AttributeSharedOptIn), defaultSharedBytes),
		MemoryBytes:     uint64(get(driver.DeviceTotalMem, device)),
	}
	if attribute(driver.AttributeUnifiedAddressing) == 0 && err == nil {
		err = fmt.Errorf("%w: GPU %d (%s) lacks unified addressing", driver.ErrUnavailable, ordinal, p.Model)
	}
	return p, err
}

// Context is a device's primary context, with the kernels loaded in it. Starting one takes a good part
// of a second, so it lasts as long as the process.
type Context struct {
	Properties
	handle uintptr
	// shared is the set of open blocks whose addresses other code knows, and external counts them.
	shared   sync.Map
	external atomic.Int64

	allocations atomic.Int64

	// captures is held for reading while a queue captures.
	captures sync.RWMutex

	mu      sync.Mutex
	modules map[*Module]uintptr
	kernels sync.Map // from *Kernel to *function
}

var (
	contextsMu sync.Mutex
	contexts   = map[int]*Context{}
)

// Open returns a device's context.
func Open(ordinal int) (*Context, error) {
	contextsMu.Lock()
	defer contextsMu.Unlock()
	if contexts[ordinal] != nil {
		return contexts[ordinal], nil
	}
	p, err := Describe(ordinal)
	if err != nil {
		return nil, err
	}
	if p.Arch < oldestArch {
		return nil, fmt.Errorf("%w: GPU %d (%s) has compute capability %d.%d, but 5.0 is needed", driver.ErrUnavailable, ordinal, p.Model, p.Arch/10, p.Arch%10)
	}
	handle, err := new(driver.Caller).Get(driver.DevicePrimaryCtxRetain, p.device)
	if err != nil {
		return nil, fmt.Errorf("%w: GPU %d (%s) cannot start: %w", driver.ErrUnavailable, ordinal, p.Model, err)
	}
	contexts[ordinal] = &Context{Properties: p, handle: handle, modules: map[*Module]uintptr{}}
	return contexts[ordinal], nil
}

// Name is as in "cuda:0".
func (x *Context) Name() string { return fmt.Sprint("cuda:", x.Ordinal) }

// push makes the context current, which it is for a thread and not for a goroutine.
func (x *Context) push(c *driver.Caller) error {
	runtime.LockOSThread()
	err := c.Do(driver.CtxPushCurrent, x.handle)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// pop gives the thread back the context that it had, which may be the caller's own.
func (x *Context) pop(c *driver.Caller) error {
	defer runtime.UnlockOSThread()
	_, err := c.Get(driver.CtxPopCurrent)
	return err
}

var callers = sync.Pool{New: func() any { return new(driver.Caller) }}

// WithCurrent calls work with the context current.
func (x *Context) WithCurrent(work func(c *driver.Caller) error) (err error) {
	c := callers.Get().(*driver.Caller)
	defer callers.Put(c)
	if err := x.push(c); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.pop(c)) }()
	return work(c)
}
