package machine

import (
	"os"

	"golang.org/x/sys/unix"
)

func systemMemory() int64 {
	root, bytes := os.DirFS("/"), int64(unknownMemory)
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		bytes = int64(info.Totalram) * int64(info.Unit)
	}
	var space unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &space) == nil && space.Cur < 1<<53 {
		// Go never gives addresses back, so a buffer that has grown takes up its old sizes too.
		const least = 32 << 20
		mapped := firstNumber(root, "proc/self/statm") * int64(os.Getpagesize())
		bytes = min(bytes, max((int64(space.Cur)-mapped)/2, least))
	}
	return min(bytes, cgroupMemory(root))
}
