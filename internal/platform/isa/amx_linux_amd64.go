//go:build !noasm

package isa

import "golang.org/x/sys/unix"

// permitTiles asks Linux for the use of AMX's tile registers, for all the process's threads.
// It refuses if a signal stack is too small to save them, which Go's are not.
func permitTiles() bool {
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA
	_, _, errno := unix.RawSyscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
}
