//go:build unix

package mapped

import (
	"os"

	"golang.org/x/sys/unix"
)

// OpenFlags open a file for reading, without waiting if it has become a named pipe.
const OpenFlags = os.O_RDONLY | unix.O_NONBLOCK

func mapFile(f *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_PRIVATE)
}

func unmap(data []byte) error { return unix.Munmap(data) }

func dropPages(pages []byte) {
	_ = unix.Madvise(pages, unix.MADV_DONTNEED) // only advice: a refusal changes nothing
}

func stampOf(f *os.File) (Stamp, error) {
	var s unix.Stat_t
	err := unix.Fstat(int(f.Fd()), &s)
	return Stamp{uint64(s.Dev), uint64(s.Ino), s.Size, s.Mtim.Nano(), s.Ctim.Nano()}, err //nolint:unconvert // the types differ by system
}
