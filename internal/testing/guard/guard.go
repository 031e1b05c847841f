// Package guard gives tests buffers that lie against an unreadable page, so that a kernel that reads or
// writes outside them faults at once. Main checks that no assembly kernel escapes such a test.
package guard

import (
	"os"
	"sync"
	"testing"
	"unsafe"
)

// atStart puts buffers behind a guard page instead of in front of one. Main sets it for its second pass.
var atStart bool

type origin int

const (
	unguarded origin = iota
	made
	moved
)

var (
	pageSize = os.Getpagesize()
	// pages gives the origin of every mapped page by its number, the guards included.
	pages     = map[uintptr]origin{}
	pagesLock sync.Mutex
)

func originOf(address uintptr) origin {
	pagesLock.Lock()
	defer pagesLock.Unlock()
	return pages[address/uintptr(pageSize)]
}

func record(memory []byte, o origin) {
	pagesLock.Lock()
	defer pagesLock.Unlock()
	first := uintptr(unsafe.Pointer(&memory[0])) / uintptr(pageSize)
	for page := first - 1; page <= first+uintptr(len(memory)/pageSize); page++ {
		pages[page] = o
	}
}

// Make returns n zeroed elements against a guard page. They are unmapped when the test ends.
func Make[T any](t testing.TB, n int) []T {
	t.Helper()
	var element T
	return unsafe.Slice((*T)(place(t, n*int(unsafe.Sizeof(element)), made)), n)
}

func place(t testing.TB, bytes int, o origin) unsafe.Pointer {
	t.Helper()
	memory := mapPages(max((bytes+pageSize-1)/pageSize, 1) * pageSize)
	record(memory, o)
	t.Cleanup(func() {
		record(memory, unguarded)
		unmapPages(memory)
	})
	return edge(memory, bytes, atStart)
}

// edge returns the first or the last bytes of some memory.
func edge(memory []byte, bytes int, first bool) unsafe.Pointer {
	if first {
		return unsafe.Pointer(&memory[0])
	}
	return unsafe.Add(unsafe.Pointer(&memory[0]), len(memory)-bytes)
}
