//go:build !linux

package runtime

import "math"

// machineMemory is only an upper bound on these systems.
var machineMemory uint64 = min(math.MaxInt/2, 1<<40)
