// Package aligned allocates Go memory that starts on a cache line.
package aligned

import (
	"sync/atomic"
	"unsafe"
)

// Line is the size of a cache line in bytes.
const Line = 64

// Fence is set by tests, to supply all memory from between guard pages. While it is set, each buffer of a
// run has an allocation of its own instead of a place in an arena.
var Fence atomic.Pointer[func(bytes, align int) unsafe.Pointer]

// Up rounds a size in bytes up to whole cache lines.
func Up(bytes int) int { return (bytes + Line - 1) &^ (Line - 1) }

// Make returns n zeroed elements, the first on a cache line. T must hold no pointers.
func Make[T any](n int) []T {
	var element T
	if fence := Fence.Load(); fence != nil {
		return unsafe.Slice((*T)((*fence)(n*int(unsafe.Sizeof(element)), Line)), n)
	}
	// The spare line at the end keeps a pointer just past the last element inside the allocation.
	raw := make([]byte, n*int(unsafe.Sizeof(element))+2*Line)
	preferHugePages(raw)
	skip := -uintptr(unsafe.Pointer(&raw[0])) & (Line - 1)
	return unsafe.Slice((*T)(unsafe.Pointer(&raw[skip])), n)
}

// Alloc returns zeroed memory for any elements without pointers. Small blocks are aligned only to a
// word, because padding them would cost more than it gains.
func Alloc(bytes int) unsafe.Pointer {
	if bytes < 16*Line {
		if fence := Fence.Load(); fence != nil {
			return (*fence)(bytes, 8)
		}
		return unsafe.Pointer(unsafe.SliceData(make([]uint64, bytes/8+1)))
	}
	return unsafe.Pointer(unsafe.SliceData(Make[byte](bytes)))
}
