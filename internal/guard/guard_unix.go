//go:build unix

// Package guard gives tests buffers that end at an unreadable page, so that a kernel that reads or
// writes past the end faults at once.
package guard

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Make returns n zeroed elements that end at a guard page. They are unmapped when the test ends.
func Make[T any](t testing.TB, n int) []T {
	t.Helper()
	var element T
	bytes, page := n*int(unsafe.Sizeof(element)), os.Getpagesize()
	usable := max((bytes+page-1)/page, 1) * page
	mapped, err := unix.Mmap(-1, 0, usable+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Munmap(mapped); err != nil {
			t.Error(err)
		}
	})
	if err := unix.Mprotect(mapped[page:page+usable], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&mapped[page+usable-bytes])), n)
}
