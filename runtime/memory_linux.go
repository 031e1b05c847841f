package runtime

import (
	"math"

	"golang.org/x/sys/unix"
)

var machineMemory = func() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt / 2
	}
	return min((uint64(info.Totalram)+uint64(info.Totalswap))*uint64(info.Unit), math.MaxInt/2) //nolint:unconvert // narrower on 32-bit systems
}()
