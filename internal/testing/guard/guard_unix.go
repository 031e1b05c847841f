//go:build unix

package guard

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapPages returns whole pages between two unreadable ones.
func mapPages(bytes int) []byte {
	page := os.Getpagesize()
	base, err := unix.MmapPtr(-1, 0, nil, uintptr(bytes+2*page), unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic(err)
	}
	pages := unsafe.Slice((*byte)(unsafe.Add(base, page)), bytes)
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		panic(err)
	}
	return pages
}

func unmapPages(pages []byte) {
	page := os.Getpagesize()
	if err := unix.MunmapPtr(unsafe.Add(unsafe.Pointer(&pages[0]), -page), uintptr(len(pages)+2*page)); err != nil {
		panic(err)
	}
}
