package machine

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func systemMemory() int64 {
	var status struct { // MEMORYSTATUSEX
		length, load  uint32
		totalPhysical uint64
		_             [6]uint64
	}
	status.length = uint32(unsafe.Sizeof(status))
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")
	if ok, _, _ := query.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return unknownMemory
	}
	return int64(status.totalPhysical)
}
