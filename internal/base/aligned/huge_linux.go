package aligned

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// preferHugePages spares large buffers most of their page faults and TLB misses.
func preferHugePages(buffer []byte) {
	if len(buffer) < hugePage {
		return
	}
	page := uintptr(os.Getpagesize())
	skip := -uintptr(unsafe.Pointer(&buffer[0])) & (page - 1)
	_ = unix.Madvise(buffer[skip:], unix.MADV_HUGEPAGE) // only advice: a refusal changes nothing
}
