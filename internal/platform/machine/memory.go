// Package machine knows how much memory the process can have.
package machine

import (
	"io/fs"
	"math"
	"math/bits"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// Memory is how large the process's heap may grow: seven eighths of what the machine or container has.
// GOMEMLIMIT has no say, since it is a target for the collector that a process may exceed.
func Memory() int64 { return memory() }

var memory = sync.OnceValue(func() int64 {
	bytes := systemMemory()
	switch {
	case runtime.GOARCH == "wasm":
		bytes = min(bytes, 2<<30)
	case bits.UintSize == 32:
		bytes = min(bytes, 1<<30) // a larger block is seldom free in one piece
	}
	return bytes - bytes/8
})

// unknownMemory is assumed of a system that does not tell.
const unknownMemory = 16 << 30

// cgroupMemory returns the lowest limit of the process's control groups and of their parents, in either version.
func cgroupMemory(root fs.FS) int64 {
	lowest := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // without it, there are none
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount, file := "sys/fs/cgroup", "memory.max"
		switch {
		case len(fields) < 3:
			continue
		case strings.Contains(","+fields[1]+",", ",memory,"):
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		case fields[1] != "":
			continue
		}
		// A container may see its own group at the top, under a name that only the host has.
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			if bytes := firstNumber(root, path.Join(mount, group, file)); bytes > 0 {
				lowest = min(lowest, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return lowest
}

// firstNumber returns 0 if the file is missing or says "max".
func firstNumber(root fs.FS, name string) int64 {
	text, _ := fs.ReadFile(root, name)
	first, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	number, _ := strconv.ParseInt(first, 10, 64)
	return number
}
