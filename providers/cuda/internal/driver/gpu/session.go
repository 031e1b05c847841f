package gpu

import (
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/header"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/tensor"
)

// Options are what a user chooses.
type Options struct {
	// TF32 lets products of float32 round their operands to 10 bits of mantissa.
	TF32 bool
	// Half, if set, is the type of 16 bits in which to store the large values of a float32 model.
	Half tensor.DType
	// DriverOnly leaves cuBLASLt and cuDNN alone, even if they are installed.
	DriverOnly bool
	// After is the stream whose work on wrapped memory comes before a run's. 0 is the default stream.
	After uintptr
}

// Session is what one model holds on a device.
type Session struct {
	*Context
	Options
	owned Resources
}

// Resources are things to release together, last first.
type Resources struct {
	mu      sync.Mutex
	release []func() error
	shared  map[any]any
}

// Add adds a function that will be called with the context current.
func (r *Resources) Add(release func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.release = append(r.release, release)
}

// Cached returns the value for a key, which create makes at the first call that succeeds.
// It is for a queue's resources, or a session's while it loads, which one goroutine has to itself.
func Cached[K comparable, T any](r *Resources, key K, create func() (T, error)) (T, error) {
	if value, ok := r.shared[key]; ok {
		return value.(T), nil
	}
	value, err := create()
	if err == nil {
		if r.shared == nil {
			r.shared = map[any]any{}
		}
		r.shared[key] = value
	}
	return value, err
}

func (r *Resources) close() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, release := range slices.Backward(r.release) {
		err = errors.Join(err, release())
	}
	r.release, r.shared = nil, nil
	return err
}

// Owned returns what is released when the session closes.
func (s *Session) Owned() *Resources { return &s.owned }

// Space implements device.Device.
func (s *Session) Space() header.Space { return s.Context }

// Keep copies a constant to memory that lasts until Close.
func (s *Session) Keep(data []byte) (unsafe.Pointer, error) {
	block, err := s.Alloc(len(data))
	if err != nil {
		return nil, err
	}
	s.owned.Add(block.Close)
	return block.Base, s.Copy(block.Base, unsafe.Pointer(unsafe.SliceData(data)), len(data))
}

// Close frees all that the session owns.
func (s *Session) Close() error {
	return s.WithCurrent(func(*driver.Caller) error { return s.owned.close() })
}
