package aligned

import (
	"os"
	"syscall"
	"unsafe"
)

// Discard gives the pages of memory that will never be read again back to the system, without waiting for the collector.
func Discard(memory []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) & uintptr(page-1))
	if whole := (len(memory) - skip) &^ (page - 1); whole > 0 {
		_ = syscall.Madvise(memory[skip:][:whole], syscall.MADV_DONTNEED) // only advice: a refusal changes nothing
	}
}
