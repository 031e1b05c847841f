// Package native loads shared libraries and calls their C functions, without cgo.
package native

import (
	"errors"
	"fmt"
	"unsafe"
)

// Library is a shared library that stays loaded.
type Library struct {
	// Name is the name under which it was found.
	Name   string
	handle uintptr
}

// Open loads the first of the named libraries that the system can find.
func Open(names ...string) (*Library, error) {
	var failures error
	for _, name := range names {
		handle, err := open(name)
		if err == nil {
			return &Library{name, handle}, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// Function is a C function whose arguments are integers or pointers, and that returns an int.
type Function struct {
	Name    string
	address uintptr
}

// Resolve finds each function by its name.
func (l *Library) Resolve(functions ...*Function) error {
	for _, f := range functions {
		address, err := lookUp(l.handle, f.Name)
		if err != nil {
			return fmt.Errorf("%s lacks %s, so it is too old: %w", l.Name, f.Name, err)
		}
		f.address = address
	}
	return nil
}

// Caller holds the arguments of one call at a time, so that calling does not allocate.
type Caller struct {
	args [20]uintptr
	// Out is room for results that come through pointers.
	Out [4]uint64
}

// Call returns the function's status. A pointer among the arguments must come from Address, and what
// it points to must stay reachable until Call returns, as it does if it is a field of something in use.
func (c *Caller) Call(f *Function, args ...uintptr) int32 {
	return int32(call(f.address, c.args[:copy(c.args[:], args)]))
}

// Result calls a function whose first argument receives a value, such as a new handle.
func (c *Caller) Result(f *Function, args ...uintptr) (value uint64, status int32) {
	c.Out[0], c.args[0] = 0, Address(&c.Out[0])
	status = int32(call(f.address, c.args[:1+copy(c.args[1:], args)]))
	return c.Out[0], status
}

var escape struct {
	never bool
	sink  unsafe.Pointer
}

// Address makes an argument of a pointer. It forces the memory onto the heap, since a stack may move.
func Address[T any](p *T) uintptr {
	if escape.never {
		escape.sink = unsafe.Pointer(p)
	}
	return uintptr(unsafe.Pointer(p))
}

// Pointer converts an address that is not in Go's heap.
func Pointer(address uint64) unsafe.Pointer {
	word := uintptr(address)
	return *(*unsafe.Pointer)(unsafe.Pointer(&word))
}

// String copies a C string.
func String(p unsafe.Pointer) string {
	length := 0
	for p != nil && *(*byte)(unsafe.Add(p, length)) != 0 {
		length++
	}
	return string(unsafe.Slice((*byte)(p), length))
}
